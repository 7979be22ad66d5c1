#include "quota/limits/budget_forest.h"

#include <algorithm>
#include <utility>

#include "quota/model/resource_names.h"

namespace fedquota::quota {

namespace {

// A Budget that is still in a file is younger than any that is stored.
bool Older(const Node* a, const Node* b) {
  const auto age = [](const Node* node) {
    const std::string& created = AsBudget(*node).spec().created;
    return std::tuple<bool, const std::string&, const std::string&>(created.empty(), created, node->terms.id.name);
  };
  return age(a) < age(b);
}

void SetTermsOfTime(BudgetNode& node) {
  const BudgetSpec& spec = node.spec();
  Terms& terms = node.terms;
  if (node.parent != nullptr) {
    terms.timing = node.parent->terms.timing;
    terms.ends_for_hours = node.parent->terms.ends_for_hours;
  }
  if (spec.timing.start_timeout) terms.timing.start_timeout = spec.timing.start_timeout;
  if (spec.timing.min_run_time) terms.timing.min_run_time = spec.timing.min_run_time;
  if (node.enforcement != Enforcement::kDeny) return;
  terms.timing.max_run_time = Shorter(terms.timing.max_run_time, spec.timing.max_run_time);
  terms.ends_for_hours |= spec.hours && spec.hours->when_spent == WhenSpent::kTakeBack;
}

}  // namespace

BudgetForest::BudgetForest(const std::vector<Object>& budgets, const std::vector<Object>& grants, int64_t seconds,
                           bool stored, std::shared_ptr<const Flavors> flavors)
    : stored_(stored), flavors_(std::move(flavors)) {
  for (const Object& budget : budgets) {
    BudgetNode& node = nodes_.try_emplace(nodes_.end(), budget.name)->second;
    node.budget = budget;
    node.nominal = node.spec().nominal;
    if (node.spec().hours) node.hours = node.spec().hours->limit;
    node.terms.id = {LimitId::Kind::kBudget, budget.name};
    const std::map<std::string, std::string>& remembered = budget.As<Budget>()->status.flavors;
    last_counted_.insert(remembered.begin(), remembered.end());
  }
  Link();
  ApplyGrants(grants, seconds);
  for (const Tree& tree : trees_) AddRooms(nodes_.at(tree.root->terms.id.name));
}

void BudgetForest::Link() {
  for (auto& [name, node] : nodes_) {
    const auto parent = nodes_.find(node.spec().parent);
    if (parent == nodes_.end()) continue;
    node.parent = &parent->second;
    node.parent->children.push_back(&node);
  }
  for (auto& [name, node] : nodes_) {
    if (node.parent == nullptr)
      AddTree(node, node.spec().parent.empty() ? Tree::Break::kNone : Tree::Break::kMissingParent);
  }
  // What no root has reached hangs on a cycle, which was never reviewed. The cycle's oldest Budget becomes a root.
  for (auto& [name, node] : nodes_) {
    if (node.tree != nullptr) continue;
    Node* on_cycle = &node;
    for (std::set<Node*> seen; seen.insert(on_cycle).second;) on_cycle = on_cycle->parent;
    Node* oldest = on_cycle;
    for (Node* other = on_cycle->parent; other != on_cycle; other = other->parent)
      oldest = std::min(oldest, other, Older);
    std::erase(std::exchange(oldest->parent, nullptr)->children, oldest);
    AddTree(AsBudget(*oldest), Tree::Break::kCycle);
  }
}

void BudgetForest::AddTree(BudgetNode& root, Tree::Break broken) {
  Tree& tree = trees_.emplace_back(Tree{{}, &root, broken});
  std::vector<BudgetNode*> members = {&root};  // parents first
  for (size_t i = 0; i < members.size(); ++i) {
    for (Node* child : members[i]->children) members.push_back(&AsBudget(*child));
  }
  ChooseKeys(tree, members);
  for (BudgetNode* node : members) {
    node->tree = &tree;
    SetTerms(*node);
  }
  if (tree.reclaims || root.spec().firm_nominal) {
    for (Tree::Key key : std::vector(tree.keys)) {
      key.firm_names = {FirmName(key.measured, false), FirmName(key.measured, true)};
      tree.keys.push_back(std::move(key));
    }
  }
}

void BudgetForest::AddRooms(BudgetNode& node) {
  for (Node* child : node.children) AddRooms(AsBudget(*child));
  const BudgetSpec& spec = node.spec();
  for (const Tree::Key& key : node.tree->keys) {
    const std::string& resource = key.limit.resource;
    const std::vector<KeyLimit>& nominal = key.firm() && spec.firm_nominal ? *spec.firm_nominal : node.nominal;
    node.AddRoom(AmountIn(nominal, resource).value_or(Quantity()), AmountIn(spec.borrowing_limit, resource),
                 key.firm() && spec.Reclaims() ? Quantity() : AmountIn(spec.lending_limit, resource));
  }
}

Tree::Key BudgetForest::KeyOf(const KeyLimit& limit) {
  if (!IsFlavorKey(limit.resource) || flavors_->Find(limit.resource) != nullptr) return {limit, limit.resource};
  remembers_ = true;
  const auto last = last_counted_.find(std::string(FlavorName(limit.resource)));
  return {limit, last != last_counted_.end() ? last->second : kExtendedResources};
}

void BudgetForest::ChooseKeys(Tree& tree, const std::vector<BudgetNode*>& members) {
  std::map<std::string, KeyLimit> limits;
  const auto add = [&](const std::vector<KeyLimit>& named) {
    for (const KeyLimit& limit : named) limits.try_emplace(limit.resource, limit);
  };
  for (const BudgetNode* node : members) add(node->spec().nominal);
  if (tree.broken != Tree::Break::kNone) {
    const Budget& root = *members.front()->budget.As<Budget>();
    remembers_ = true;
    add(root.spec.borrowing_limit);
    for (const auto& [key, resource] : root.status.limited) add({{key, resource, {}}});
    tree.closed = limits.empty();
    if (tree.closed) add({{kPods, kPods, {}}});
  }
  for (const auto& [resource, limit] : limits) tree.keys.push_back(KeyOf(limit));
}

// The node's parent must have its terms.
void BudgetForest::SetTerms(BudgetNode& node) {
  const BudgetSpec& spec = node.spec();
  const Node* parent = node.parent;
  node.depth = parent != nullptr ? parent->depth + 1 : 1;
  node.enforcement = spec.audit || (parent != nullptr && parent->enforcement == Enforcement::kAudit)
                         ? Enforcement::kAudit
                         : Enforcement::kDeny;
  Terms& terms = node.terms;
  terms.enforcement = node.tree->root->enforcement;
  terms.refuses_uncounted = spec.refuses_uncounted.value_or(parent == nullptr || parent->terms.refuses_uncounted);
  const WhenFull inherited = parent != nullptr ? parent->terms.when_full : WhenFull();
  terms.member_pods =
      spec.member_pods.value_or(parent != nullptr ? parent->terms.member_pods : spec.default_member_pods);
  terms.when_full = {spec.queues, spec.scales_partly.value_or(inherited.scales_partly),
                     spec.warns_of_dry_runs.value_or(inherited.warns_of_dry_runs),
                     terms.member_pods != PodMode::kEnforce};
  terms.reclaims = spec.Reclaims();
  terms.preemptible = spec.preemptible || (parent != nullptr && parent->terms.preemptible);
  SetTermsOfTime(node);
  node.tree->limits_hours |= spec.hours && spec.hours->when_spent != WhenSpent::kWarn;
  terms.weight = spec.weight;
  terms.flavors = flavors_;
  node.tree->reclaims |= terms.reclaims;
  if (!spec.selector) return;
  denies_ |= node.enforcement == Enforcement::kDeny || node.tree->Denies();
  for (const Tree::Key& key : node.tree->keys) terms.limits.push_back(key.limit);
  for (const Node* above = &node; above != nullptr; above = above->parent) {
    const std::optional<HoursSpec>& hours = AsBudget(*above).spec().hours;
    if (!hours || hours->when_spent == WhenSpent::kWarn || above->enforcement != terms.enforcement) continue;
    for (const KeyLimit& limit : hours->limit) {
      if (!AmountIn(terms.limits, limit.resource)) terms.limits.push_back(limit);
    }
  }
  for (const KeyLimit& limit : spec.namespace_limit) {
    node.namespace_limits.push_back(KeyOf(limit));
    if (node.enforcement == terms.enforcement && !AmountIn(terms.limits, limit.resource)) terms.limits.push_back(limit);
  }
}

// In each tree, the oldest Budget that selects this version of the namespace.
std::vector<BudgetNode*> BudgetForest::Owners(const Object& ns, const std::set<std::string>& candidates) {
  std::vector<BudgetNode*> selecting;
  for (const std::string& name : candidates) {
    const auto found = nodes_.find(name);
    if (found != nodes_.end() && found->second.spec().Selects(ns.As<Namespace>()->labels))
      selecting.push_back(&found->second);
  }
  std::ranges::sort(selecting, Older);
  std::vector<BudgetNode*> owners;
  for (BudgetNode* node : selecting) {
    const auto older = std::ranges::find(owners, node->tree, &Node::tree);
    if (older == owners.end()) {
      owners.push_back(node);
    } else {
      node->overlaps.emplace(ns.name, *older);
    }
  }
  return owners;
}

void BudgetForest::Join(const Versioned<Namespace>& ns, const std::set<std::string>& candidates, Meter& meter) {
  for (const Object& version : ns.all) {
    for (BudgetNode* node : Owners(version, candidates)) {
      if (std::ranges::count(meter.memberships(), node, &Membership::node) > 0) continue;
      const Membership membership{node, stored_, ns.IsStored(version)};
      node->namespaces.insert(node->namespaces.end(), version.name);
      for (Node* above = node; above != nullptr && membership.labels_stored; above = above->parent)
        ++AsBudget(*above).namespaces_below;
      // The Budget's terms speak for the keys of its namespaceLimit, so that limit's own terms list none.
      if (!node->namespace_limits.empty()) {
        const LimitId id{LimitId::Kind::kNamespaceLimit, node->budget.name, version.name};
        meter.JoinOwn({id, {}, node->enforcement, flavors_, node->terms.when_full}, node->namespace_limits, membership);
      }
      meter.Join(membership);
    }
  }
}

void BudgetForest::Leave(const Versioned<Namespace>& ns, const std::set<std::string>& candidates, const Meter& meter) {
  for (const std::string& name : candidates) {
    const auto found = nodes_.find(name);
    if (found == nodes_.end()) continue;
    BudgetNode& node = found->second;
    node.overlaps.erase(ns.all.front().name);
    node.namespaces.erase(ns.all.front().name);
    const auto membership = std::ranges::find(meter.memberships(), &node, &Membership::node);
    if (membership == meter.memberships().end() || !membership->labels_stored) continue;
    for (Node* above = &node; above != nullptr; above = above->parent) --AsBudget(*above).namespaces_below;
  }
}

std::map<std::string, Amounts> BudgetForest::Unseen() const {
  const auto reported = [](const Node& node, const Tree::Key& key) {
    const KeyLimit& limit = key.limit;
    const BudgetStatus& status = AsBudget(node).budget.As<Budget>()->status;
    const ResourceList& used = key.firm() ? status.firm : status.used;
    if (const auto same = used.find(limit.key); same != used.end()) return same->second;
    const auto found = std::ranges::find_if(
        used, [&](const auto& item) { return ClassifyQuotaKey(item.first).resource == limit.resource; });
    return found == used.end() ? Quantity() : found->second;
  };
  std::map<std::string, Amounts> unseen;
  for (const auto& [name, node] : nodes_) {
    for (size_t i = 0; i < node.tree->keys.size(); ++i) {
      const Tree::Key& key = node.tree->keys[i];
      Quantity own = node.UsageOf(i).used;
      Quantity said = reported(node, key);
      for (const Node* child : node.children) {
        own = own.Beyond(child->UsageOf(i).used);
        said = said.Beyond(reported(*child, key));
      }
      unseen[name].Raise(node.Measured(i), said.Beyond(own));
    }
  }
  return unseen;
}

void BudgetForest::AddUnseen(const std::map<std::string, Amounts>& unseen) {
  for (const auto& [name, amounts] : unseen) {
    if (const auto node = nodes_.find(name); node != nodes_.end())
      node->second.Replace(Posting::kConfirmed, {}, amounts);
  }
}

void BudgetForest::SetPastBorrowing(const std::string& name, const ResourceList& borrowing) {
  if (const auto node = nodes_.find(name); node != nodes_.end()) node->second.past_borrowing = borrowing;
}

const BudgetNode* BudgetForest::Find(const std::string& name) const {
  const auto found = nodes_.find(name);
  return found == nodes_.end() ? nullptr : &found->second;
}

}  // namespace fedquota::quota
