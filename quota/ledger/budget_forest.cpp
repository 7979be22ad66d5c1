#include "quota/ledger/budget_forest.h"

#include <algorithm>

#include "quota/model/resource_names.h"

namespace fedquota::quota {
namespace {

using Cell = BudgetForest::Cell;
using Node = BudgetForest::Node;
using Sums = BudgetForest::Sums;

std::optional<Quantity> AmountIn(const std::vector<Limit>& limits, const std::string& resource) {
  const auto found = std::ranges::find(limits, resource, &Limit::resource);
  return found == limits.end() ? std::nullopt : std::optional(found->amount);
}

// One that is still in a file is younger than any that is stored.
bool Older(const Node* a, const Node* b) {
  const auto age = [](const Node* node) {
    return std::tuple<bool, const std::string&, const std::string&>(node->spec().created.empty(), node->spec().created,
                                                                    node->budget.name);
  };
  return age(a) < age(b);
}

// Its children's totals must be known.
void SetTotals(Node& node) {
  const BudgetSpec& spec = node.spec();
  for (size_t i = 0; i < node.tree->keys.size(); ++i) {
    const std::string& resource = node.tree->keys[i].limit.resource;
    Cell& cell = node.cells.emplace_back();
    cell.total = cell.nominal = AmountIn(spec.nominal, resource).value_or(Quantity());
    for (const Node* child : node.children) cell.idle_below += child->cells[i].Idle();
    cell.total += cell.idle_below;  // nothing is used yet
    if (node.parent == nullptr) {
      cell.ceiling = cell.total;
      continue;
    }
    cell.kept = cell.total.Beyond(AmountIn(spec.lending_limit, resource).value_or(cell.total));
    if (const auto borrowing = AmountIn(spec.borrowing_limit, resource)) cell.ceiling = cell.total + *borrowing;
  }
}

// Replaces a part of a Budget's own usage.
void Shift(Node& first, Sums Cell::*which, const Amounts& before, const Amounts& after) {
  for (size_t i = 0; i < first.cells.size(); ++i) {
    const Quantity gone = before[first.tree->keys[i].measured];
    const Quantity come = after[first.tree->keys[i].measured];
    if (gone == come) continue;
    Quantity was = gone;
    Quantity is = come;
    for (Node* node = &first; node != nullptr; node = node->parent) {
      Cell& cell = node->cells[i];
      Sums& sums = cell.*which;
      const Quantity was_idle = cell.Idle();
      if (which == &Cell::confirmed) ++node->usage_changes;
      sums.subtree = (sums.subtree + come).Beyond(gone);
      const Quantity usage = (sums.usage + is).Beyond(was);
      was = std::exchange(sums.usage, usage).Beyond(cell.kept);
      is = usage.Beyond(cell.kept);
      if (node->parent == nullptr) continue;
      Quantity& idle = node->parent->cells[i].idle_below;
      idle = (idle + cell.Idle()).Beyond(was_idle);
    }
  }
}

void AddFigures(Shortfall heading, Shortfall::Figures figures, std::vector<Shortfall>& shortfalls) {
  const auto same = [&](const Shortfall& other) {
    return other.quota == heading.quota && other.bound == heading.bound;
  };
  const auto known = std::ranges::find_if(shortfalls, same);
  std::vector<Shortfall::Figures>& exceeded =
      (known != shortfalls.end() ? *known : shortfalls.emplace_back(std::move(heading))).exceeded;
  // Another version of the forest or of the namespace may have said so.
  const auto listed = [&](const Shortfall::Figures& other) { return other.limit.resource == figures.limit.resource; };
  if (std::ranges::none_of(exceeded, listed)) exceeded.push_back(std::move(figures));
}

// Follows a request up the tree, as far as it goes beyond what each Budget keeps.
void Climb(const Node& first, size_t index, const Request::Part& part, std::vector<Shortfall>& shortfalls) {
  Quantity now = part.counted;
  Quantity without = part.granted;
  Quantity with = part.granted + part.requested;
  for (const Node* node = &first; node != nullptr && with > without; node = node->parent) {
    const Cell& cell = node->cells[index];
    without = (cell.counted.usage + without).Beyond(now);
    with = (cell.counted.usage + with).Beyond(now);
    if (cell.ceiling && with > *cell.ceiling) {
      using Bound = Shortfall::Bound;
      const Bound whole = node == &first ? Bound::kBudget : Bound::kAncestor;
      Limit limit = first.tree->keys[index].limit;
      // The Budgets below have kept some room for it.
      limit.amount = *cell.ceiling + part.requested.Beyond(with.Beyond(without));
      AddFigures({node->terms.quota,
                  "",
                  node->enforcement,
                  {},
                  cell.ceiling == cell.total ? whole : Bound::kBorrowing,
                  node == &first ? "" : first.budget.name,
                  first.terms.when_full},
                 part.Against(std::move(limit), without, cell.counted.usage.Beyond(cell.confirmed.usage + part.held),
                              first.Free(index, nullptr)),
                 shortfalls);
    }
    now = cell.counted.usage.Beyond(cell.kept);
    without = without.Beyond(cell.kept);
    with = with.Beyond(cell.kept);
  }
}

}  // namespace

Quantity BudgetForest::Node::Free(size_t index, Sums Cell::*which) const {
  Quantity kept;
  Quantity free = Quantity::Max();
  for (const Node* node = this; node != nullptr; node = node->parent) {
    const Cell& cell = node->cells[index];
    const Quantity usage = which != nullptr ? (cell.*which).usage : Quantity();
    if (cell.ceiling) free = std::min(free, kept + cell.ceiling->Beyond(usage));
    kept += cell.kept.Beyond(usage);
  }
  return free;
}

BudgetForest::BudgetForest(const std::vector<Object>& budgets, const std::shared_ptr<const Flavors>& flavors)
    : flavors_(flavors) {
  for (const Object& budget : budgets) {
    nodes_.emplace_hint(nodes_.end(), budget.name, Node{budget});
    const std::map<std::string, std::string>& remembered = budget.As<Budget>()->status.flavors;
    last_counted_.insert(remembered.begin(), remembered.end());
  }
  Link();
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
      Plant(node, node.spec().parent.empty() ? Tree::Break::kNone : Tree::Break::kMissingParent);
  }
  // What no root has reached hangs on a cycle, which was never reviewed. Its oldest Budget becomes a root.
  for (auto& [name, node] : nodes_) {
    if (node.tree != nullptr) continue;
    Node* on_cycle = &node;
    for (std::set<Node*> seen; seen.insert(on_cycle).second;) on_cycle = on_cycle->parent;
    Node* oldest = on_cycle;
    for (Node* other = on_cycle->parent; other != on_cycle; other = other->parent)
      oldest = std::min(oldest, other, Older);
    std::erase(std::exchange(oldest->parent, nullptr)->children, oldest);
    Plant(*oldest, Tree::Break::kCycle);
  }
}

void BudgetForest::Plant(Node& root, Tree::Break broken) {
  Tree& tree = trees_.emplace_back(Tree{{}, broken, false, &root});
  std::vector<Node*> members = {&root};  // parents first
  for (size_t i = 0; i < members.size(); ++i)
    members.insert(members.end(), members[i]->children.begin(), members[i]->children.end());
  ChooseKeys(tree, members);
  for (Node* node : members) {
    node->tree = &tree;
    Describe(*node);
  }
  for (auto node = members.rbegin(); node != members.rend(); ++node) SetTotals(**node);
}

BudgetForest::Key BudgetForest::KeyOf(const Limit& limit) {
  if (!IsFlavorKey(limit.resource) || flavors_->Find(limit.resource) != nullptr) return {limit, limit.resource};
  remembers_ = true;
  const auto last = last_counted_.find(std::string(FlavorName(limit.resource)));
  return {limit, last != last_counted_.end() ? last->second : kExtendedResources};
}

void BudgetForest::ChooseKeys(Tree& tree, const std::vector<Node*>& members) {
  std::map<std::string, Limit> limits;
  const auto add = [&](const std::vector<Limit>& named) {
    for (const Limit& limit : named) limits.try_emplace(limit.resource, limit);
  };
  for (const Node* node : members) add(node->spec().nominal);
  if (tree.broken != Tree::Break::kNone) {
    remembers_ = true;
    add(tree.root->spec().borrowing_limit);
    for (const auto& [key, resource] : tree.root->budget.As<Budget>()->status.limited) add({{key, resource, {}}});
    tree.closed = limits.empty();
    if (tree.closed) add({{kPods, kPods, {}}});
  }
  for (const auto& [resource, limit] : limits) tree.keys.push_back(KeyOf(limit));
}

// Its parent must have been described.
void BudgetForest::Describe(Node& node) {
  const BudgetSpec& spec = node.spec();
  const Node* parent = node.parent;
  node.depth = parent != nullptr ? parent->depth + 1 : 1;
  node.enforcement = spec.audit || (parent != nullptr && parent->enforcement == Enforcement::kAudit)
                         ? Enforcement::kAudit
                         : Enforcement::kDeny;
  Account& terms = node.terms;
  terms.quota = std::string(kBudgetPrefix) + node.budget.name;
  // What gets past one Budget uncounted gets past all above it.
  terms.enforcement = node.tree->root->enforcement;
  terms.refuses_uncounted = spec.refuses_uncounted.value_or(parent == nullptr || parent->terms.refuses_uncounted);
  const WhenFull inherited = parent != nullptr ? parent->terms.when_full : WhenFull();
  terms.when_full = {spec.queues, spec.scales_partly.value_or(inherited.scales_partly),
                     spec.warns_of_dry_runs.value_or(inherited.warns_of_dry_runs)};
  terms.member_pods =
      spec.member_pods.value_or(parent != nullptr ? parent->terms.member_pods : spec.default_member_pods);
  terms.when_full.admits_pods = terms.member_pods != PodMode::kEnforce;
  node.tree->reclaims |= spec.reclaims && spec.queues;
  terms.flavors = flavors_;
  if (!spec.selector) return;
  denies_ |= node.enforcement == Enforcement::kDeny || node.tree->Limits();
  for (const Key& key : node.tree->keys) terms.limits.push_back(key.limit);
  for (const Limit& limit : spec.namespace_limit) {
    node.namespace_limits.push_back(KeyOf(limit));
    if (node.enforcement == terms.enforcement && !AmountIn(terms.limits, limit.resource)) terms.limits.push_back(limit);
  }
}

// In each tree, the oldest Budget that selects this version of the namespace.
std::vector<BudgetForest::Node*> BudgetForest::Owners(const std::string& ns, const Tenant& tenant,
                                                      const Object& version) {
  std::vector<Node*> selecting;
  for (const std::string& name : tenant.candidates) {
    const auto found = nodes_.find(name);
    if (found == nodes_.end()) continue;
    const std::optional<LabelSelector>& selector = found->second.spec().selector;
    if (selector && Selects(*selector, version.As<Namespace>()->labels)) selecting.push_back(&found->second);
  }
  std::ranges::sort(selecting, Older);
  std::vector<Node*> owners;
  for (Node* node : selecting) {
    const auto older = std::ranges::find(owners, node->tree, &Node::tree);
    if (older == owners.end()) {
      owners.push_back(node);
    } else {
      node->overlaps.emplace(ns, *older);
    }
  }
  return owners;
}

void BudgetForest::Join(const std::string& ns, const Tenant& tenant) {
  std::vector<Seat> seats;
  for (const Object& version : tenant.versions) {
    for (Node* node : Owners(ns, tenant, version)) {
      if (std::ranges::count(seats, node, &Seat::node) == 0)
        seats.push_back({node, tenant.stored && &version == tenant.versions.data()});
    }
  }
  for (const Seat& seat : seats) {
    seat.node->namespaces.insert(seat.node->namespaces.end(), ns);
    for (Node* node = seat.node; node != nullptr && seat.stored; node = node->parent) ++node->namespaces_below;
  }
  if (!seats.empty()) seats_[ns] = std::move(seats);
  Move(ns, {}, tenant.meter.confirmed, true);
  Move(ns, {}, tenant.meter.held, false);
}

void BudgetForest::Leave(const std::string& ns, const Tenant& tenant) {
  Move(ns, tenant.meter.held, {}, false);
  Move(ns, tenant.meter.confirmed, {}, true);
  for (const Seat& seat : SeatsOf(ns)) {
    seat.node->namespaces.erase(ns);
    for (Node* node = seat.node; node != nullptr && seat.stored; node = node->parent) --node->namespaces_below;
  }
  for (const std::string& name : tenant.candidates) {
    if (const auto found = nodes_.find(name); found != nodes_.end()) found->second.overlaps.erase(ns);
  }
  seats_.erase(ns);
}

void BudgetForest::Move(const std::string& ns, const Amounts& before, const Amounts& after, bool confirmed) {
  if (before.empty() && after.empty()) return;
  for (const Seat& seat : SeatsOf(ns)) {
    Shift(*seat.node, &Cell::counted, before, after);
    if (confirmed && seat.stored) Shift(*seat.node, &Cell::confirmed, before, after);
  }
}

void BudgetForest::HoldFor(const std::vector<std::string>& namespaces, const Amounts& before, const Amounts& after) {
  std::set<Node*> nodes;
  for (const std::string& ns : namespaces) {
    for (const Seat& seat : SeatsOf(ns)) nodes.insert(seat.node);
  }
  for (Node* node : nodes) Shift(*node, &Cell::counted, before, after);
}

std::map<std::string, Amounts> BudgetForest::Unseen() const {
  const auto reported = [](const Node& node, const Key& key) {
    const ResourceList& used = node.budget.As<Budget>()->status.used;
    if (const auto same = used.find(key.limit.key); same != used.end()) return same->second;
    const auto found = std::ranges::find_if(
        used, [&](const auto& item) { return ClassifyQuotaKey(item.first).resource == key.limit.resource; });
    return found == used.end() ? Quantity() : found->second;
  };
  std::map<std::string, Amounts> unseen;
  for (const auto& [name, node] : nodes_) {
    for (size_t i = 0; i < node.cells.size(); ++i) {
      const Key& key = node.tree->keys[i];
      Quantity own = node.cells[i].confirmed.subtree;
      Quantity said = reported(node, key);
      for (const Node* child : node.children) {
        own = own.Beyond(child->cells[i].confirmed.subtree);
        said = said.Beyond(reported(*child, key));
      }
      unseen[name].Raise(key.measured, said.Beyond(own));
    }
  }
  return unseen;
}

void BudgetForest::AddUnseen(const std::map<std::string, Amounts>& unseen) {
  for (const auto& [name, amounts] : unseen) {
    const auto node = nodes_.find(name);
    if (node == nodes_.end()) continue;
    for (Sums Cell::*which : {&Cell::confirmed, &Cell::counted}) Shift(node->second, which, {}, amounts);
  }
}

void BudgetForest::Compare(const std::string& ns, const Account& meter, const Amounts& unknown, const Request& request,
                           std::vector<Shortfall>& shortfalls) const {
  for (const Seat& seat : SeatsOf(ns)) {
    const Node& node = *seat.node;
    for (const Key& key : node.namespace_limits) {
      const Quantity held = meter.held[key.measured] + unknown[key.measured];
      if (auto figures = request.Exceeds(key.limit, key.measured, meter.confirmed[key.measured] + held, held)) {
        AddFigures({node.terms.quota, "", node.enforcement, {}, Shortfall::Bound::kNamespace, "", node.terms.when_full},
                   std::move(*figures), shortfalls);
      }
    }
    for (size_t i = 0; i < node.cells.size(); ++i) {
      const std::string& measured = node.tree->keys[i].measured;
      if (!request.Asks(measured)) continue;
      Climb(node, i, request.Of(measured, meter.confirmed[measured] + meter.held[measured]), shortfalls);
    }
  }
}

const std::vector<BudgetForest::Seat>& BudgetForest::SeatsOf(const std::string& ns) const {
  static const std::vector<Seat> kNone;
  const auto found = seats_.find(ns);
  return found == seats_.end() ? kNone : found->second;
}

const BudgetForest::Node* BudgetForest::Find(const std::string& name) const {
  const auto found = nodes_.find(name);
  return found == nodes_.end() ? nullptr : &found->second;
}

}  // namespace fedquota::quota
