#include "quota/ledger/budgets.h"

#include <algorithm>

#include "quota/model/resource_names.h"

namespace fedquota::quota {
namespace {

using Cell = BudgetForest::Cell;
using Node = BudgetForest::Node;

Budgets::Versions VersionsOf(const Entry& entry) {
  Budgets::Versions versions{{}, !entry.stored.empty()};
  for (const Object* version : entry.Candidates()) versions.all.push_back(*version);
  return versions;
}

template <typename Part>
bool SameIn(const Budgets::Versions& a, const Budgets::Versions& b, Part part) {
  return a.stored == b.stored && std::ranges::equal(a.all, b.all, [&](const Object& x, const Object& y) {
           return part(*x.As<Budget>()) == part(*y.As<Budget>());
         });
}

bool SameFigures(const Node& a, const Node& b) {
  const auto figures = [](const Cell& cell) {
    return std::tie(cell.total, cell.confirmed.subtree, cell.confirmed.usage, cell.counted.subtree, cell.counted.usage,
                    cell.idle_below);
  };
  return a.namespaces == b.namespaces && a.namespaces_below == b.namespaces_below &&
         a.overlaps.size() == b.overlaps.size() && std::ranges::equal(a.cells, b.cells, {}, figures, figures);
}

}  // namespace

bool Selects(const Budgets::Versions& budget, const Budgets::Versions& ns) {
  for (const Object& version : budget.all) {
    const std::optional<LabelSelector>& selector = version.As<Budget>()->spec.selector;
    const auto selected = [&](const Object& one) { return Selects(*selector, one.As<Namespace>()->labels); };
    if (selector && std::ranges::any_of(ns.all, selected)) return true;
  }
  return false;
}

void Budgets::Outdate() {
  forests_.clear();
  ++changes_;
  ++reshapings_;
}

Account Budgets::MeterOf(const std::string& ns, const AllAccounts& accounts) const {
  Account meter;
  meter.flavors = flavors_;
  meter.meter = true;
  if (const auto found = accounts.find(ns); found != accounts.end())
    meter.Count(found->second.totals(), found->second.exposures());
  return meter;
}

std::vector<std::string> Budgets::SetBudget(const std::string& name, const Entry& entry, const AllAccounts& accounts) {
  const Versions after = VersionsOf(entry);
  const Versions before = std::exchange(budgets_[name], after);
  if (after.all.empty()) budgets_.erase(name);
  ++changes_;
  // Most changes are our own status writes, which leave the forests as they are.
  const bool remembers = std::ranges::any_of(forests_, &BudgetForest::remembers);
  if (!SameIn(before, after, [](const Budget& budget) -> const BudgetSpec& { return budget.spec; }) ||
      (remembers && !SameIn(before, after, [](const Budget& budget) {
         return std::tie(budget.status.limited, budget.status.flavors);
       }))) {
    Outdate();
  }
  std::vector<std::string> switched;
  if (SameIn(
          before, after, [](const Budget& budget) -> const auto& { return budget.spec.selector; }))
    return switched;
  for (auto tenant = tenants_.begin(); tenant != tenants_.end() && !before.all.empty(); ++tenant)
    tenant->second.candidates.erase(name);
  for (const auto& [ns, versions] : namespaces_) {
    if (!quota::Selects(after, versions)) continue;
    if (!tenants_.contains(ns)) {
      tenants_[ns] = {versions.all, versions.stored, {}, MeterOf(ns, accounts)};
      switched.push_back(ns);
    }
    tenants_[ns].candidates.insert(name);
  }
  if (before.all.empty()) return switched;
  std::erase_if(tenants_, [&](const auto& tenant) {
    if (tenant.second.candidates.empty()) switched.push_back(tenant.first);
    return tenant.second.candidates.empty();
  });
  return switched;
}

std::vector<std::string> Budgets::SetNamespace(const std::string& name, const Entry& entry,
                                               const AllAccounts& accounts) {
  const Versions versions = VersionsOf(entry);
  const Versions before = std::exchange(namespaces_[name], versions);
  if (versions.all.empty()) namespaces_.erase(name);
  const auto same_labels = [](const Object& a, const Object& b) { return a.SameContent(b); };
  if (before.stored == versions.stored && std::ranges::equal(before.all, versions.all, same_labels)) return {};
  std::set<std::string> candidates;
  for (const auto& [budget, selectors] : budgets_) {
    if (quota::Selects(selectors, versions)) candidates.insert(budget);
  }
  auto old = tenants_.extract(name);
  if (!old && candidates.empty()) return {};
  ++changes_;
  ++reshapings_;
  const bool switched = !old || candidates.empty();
  HoldUnknownWrites(name, false);
  for (const auto& forest : forests_) {
    if (old) forest->Leave(name, old.mapped());
  }
  if (!candidates.empty()) {
    const Tenant& tenant = tenants_[name] = {versions.all, versions.stored, std::move(candidates),
                                             old ? std::move(old.mapped().meter) : MeterOf(name, accounts)};
    for (const auto& forest : forests_) forest->Join(name, tenant);
  }
  HoldUnknownWrites(name, true);
  return switched ? std::vector{name} : std::vector<std::string>();
}

// Unknown writes are held where their namespaces are, so they are taken out while one of those moves.
void Budgets::HoldUnknownWrites(const std::string& ns, bool held) {
  for (const UnknownWrites& writes : unknown_) {
    if (std::ranges::find(writes.namespaces, ns) == writes.namespaces.end()) continue;
    for (const auto& forest : forests_)
      forest->HoldFor(writes.namespaces, held ? Amounts() : writes.amounts, held ? writes.amounts : Amounts());
  }
}

// One that is admitted but not yet seen is already in force, unless it replaces a stored one.
bool Budgets::SetFlavor(const std::string& name, const Entry& entry, const AllAccounts& accounts) {
  const std::vector<const Object*> versions = entry.Candidates();
  const Flavor* after = versions.empty() ? nullptr : versions.front()->As<Flavor>();
  const Flavor* before = flavors_->Find(FlavorKey(name));
  if (before != nullptr && after != nullptr ? *before == *after : before == after) return false;
  Flavors flavors = *flavors_;
  flavors.Set(name, after);
  UseFlavors(std::move(flavors), accounts);
  return true;
}

bool Budgets::SetClassNames(Flavors::ClassNames names, const AllAccounts& accounts) {
  if (names == flavors_->class_names()) return false;
  Flavors flavors = *flavors_;
  flavors.SetClassNames(std::move(names));
  UseFlavors(std::move(flavors), accounts);
  return true;
}

void Budgets::UseFlavors(Flavors flavors, const AllAccounts& accounts) {
  flavors_ = std::make_shared<const Flavors>(std::move(flavors));
  for (auto& [ns, tenant] : tenants_) tenant.meter = MeterOf(ns, accounts);
  Outdate();
}

void Budgets::Post(const std::string& ns, const Charge& before, const Charge& after) {
  const auto tenant = tenants_.find(ns);
  if (tenant == tenants_.end()) return;
  Account& meter = tenant->second.meter;
  const Amounts gone = meter.Share(before);
  const Amounts come = meter.Share(after);
  meter.confirmed.Add(come);
  static_cast<void>(meter.confirmed.Subtract(gone));  // the namespace's totals have found any drift
  for (const auto& forest : forests_) forest->Move(ns, gone, come, true);
  ++changes_;
}

void Budgets::Expose(const std::string& ns, const Outcomes& before, const Outcomes& after) {
  const auto tenant = tenants_.find(ns);
  if (tenant == tenants_.end()) return;
  Account& meter = tenant->second.meter;
  const Amounts gone = meter.HeldBy(before);
  const Amounts come = meter.HeldBy(after);
  meter.held.Add(come);
  static_cast<void>(meter.held.Subtract(gone));  // it was added from the same outcomes
  for (const auto& forest : forests_) forest->Move(ns, gone, come, false);
}

void Budgets::Recount(const std::string& ns, const AllAccounts& accounts) {
  if (!Selects(ns)) return;
  tenants_.at(ns).meter = MeterOf(ns, accounts);
  Outdate();
}

void Budgets::SetUnknownWrites(std::vector<UnknownWrites> writes) {
  if (writes != unknown_) Outdate();
  unknown_ = std::move(writes);
}

void Budgets::CountOnFrom(const Budgets& earlier) {
  changes_ += earlier.changes_ + 1;
  reshapings_ += earlier.reshapings_ + 1;
}

void Budgets::SetUnseen(std::map<std::string, Amounts> unseen) {
  unseen_ = std::move(unseen);
  Outdate();
}

std::unique_ptr<BudgetForest> Budgets::Grow(bool admitted) const {
  std::vector<Object> chosen;
  for (const auto& [name, versions] : budgets_) {
    if (admitted || versions.stored) chosen.push_back(admitted ? versions.all.back() : versions.all.front());
  }
  auto forest = std::make_unique<BudgetForest>(chosen, flavors_);
  for (const auto& [ns, tenant] : tenants_) forest->Join(ns, tenant);
  for (const UnknownWrites& writes : unknown_) forest->HoldFor(writes.namespaces, {}, writes.amounts);
  forest->AddUnseen(unseen_);
  return forest;
}

const std::vector<std::unique_ptr<BudgetForest>>& Budgets::Forests() const {
  if (!forests_.empty()) return forests_;
  forests_.push_back(Grow(false));
  const auto edited = [](const auto& budget) { return !budget.second.stored || budget.second.all.size() > 1; };
  if (std::ranges::any_of(budgets_, edited)) forests_.push_back(Grow(true));
  return forests_;
}

const Tenant* Budgets::TenantOf(const std::string& ns) const {
  const auto found = tenants_.find(ns);
  return found == tenants_.end() ? nullptr : &found->second;
}

std::vector<const Node*> Budgets::NodesOf(const std::string& ns) const {
  std::vector<const Node*> nodes;
  if (tenants_.empty()) return nodes;
  for (const auto& forest : Forests()) {
    for (const BudgetForest::Seat& seat : forest->SeatsOf(ns)) nodes.push_back(seat.node);
  }
  return nodes;
}

bool Budgets::Limits(const std::string& ns) const {
  return std::ranges::any_of(NodesOf(ns), [](const Node* node) {
    return node->terms.enforcement == Enforcement::kDeny && !node->terms.limits.empty();
  });
}

bool Budgets::Awaits(const std::string& ns) const {
  return !budgets_.empty() && !namespaces_.contains(ns) && std::ranges::any_of(Forests(), &BudgetForest::denies);
}

bool Budgets::ShareTree(const std::string& ns, const std::string& other) const {
  const std::vector<const Node*> theirs = NodesOf(other);
  return std::ranges::any_of(NodesOf(ns), [&](const Node* node) {
    return node->tree->Limits() && std::ranges::count(theirs, node->tree, &Node::tree) > 0;
  });
}

void Budgets::Compare(const std::string& ns, const Outcomes& exposure, const Demand& demand,
                      const ClaimForecast& claims, const Amounts& unknown, std::vector<Shortfall>& shortfalls) const {
  const Tenant* tenant = TenantOf(ns);
  if (tenant == nullptr) return;
  const Request request = tenant->meter.RequestOf(exposure, demand, claims);
  for (const auto& forest : Forests()) forest->Compare(ns, tenant->meter, unknown, request, shortfalls);
}

Amounts Budgets::LimitedPart(const std::string& ns, const Charge& charge) const {
  Amounts part;
  if (charge.empty() || !Selects(ns)) return part;
  const Amounts all = flavors_->Measure(charge, Unplaced::kCounted);
  for (const Node* node : NodesOf(ns)) {
    if (node->terms.enforcement != Enforcement::kDeny) continue;
    for (const auto* keys : {&std::as_const(node->tree->keys), &node->namespace_limits}) {
      for (const BudgetForest::Key& key : *keys) part.Raise(key.measured, all[key.measured]);
    }
  }
  return part;
}

Quantity Budgets::SharedRoom(const std::string& ns, const std::string& measured) const {
  Quantity room = Quantity::MaxLimit();
  for (const Node* node : NodesOf(ns)) {
    for (size_t i = 0; i < node->cells.size() && node->terms.enforcement == Enforcement::kDeny; ++i) {
      if (node->tree->keys[i].measured == measured) room = std::min(room, node->Free(i, &Cell::counted));
    }
  }
  return room;
}

Quantity Budgets::OwnRoom(const std::string& ns, const std::string& measured) const {
  Quantity room = Quantity::MaxLimit();
  for (const Node* node : NodesOf(ns)) {
    for (const BudgetForest::Key& key : node->namespace_limits) {
      if (key.measured == measured && node->enforcement == Enforcement::kDeny)
        room = std::min(room, TenantOf(ns)->meter.Room({"", measured, key.limit.amount}));
    }
  }
  return room;
}

std::optional<std::string> Budgets::BrokenInvariant(const AllAccounts& accounts) const {
  size_t selected = 0;
  for (const auto& [ns, versions] : namespaces_) {
    std::set<std::string> candidates;
    for (const auto& [name, budget] : budgets_) {
      if (quota::Selects(budget, versions)) candidates.insert(name);
    }
    if (candidates.empty()) continue;
    ++selected;
    const Tenant* tenant = TenantOf(ns);
    if (tenant == nullptr || tenant->candidates != candidates)
      return "namespace " + ns + " is not under the Budgets that select it";
    const Account meter = MeterOf(ns, accounts);
    if (meter.confirmed != tenant->meter.confirmed || meter.held != tenant->meter.held)
      return "the meter of " + ns + " does not follow its accounts";
  }
  if (selected != tenants_.size()) return "a namespace that no Budget selects has a meter";
  for (size_t i = 0; i < forests_.size(); ++i) {
    const std::unique_ptr<BudgetForest> fresh = Grow(i > 0);
    for (const auto& [name, node] : fresh->nodes()) {
      const Node* kept = forests_[i]->Find(name);
      if (kept == nullptr || !SameFigures(*kept, node)) return "Budget " + name + " is not the sum of its namespaces";
    }
  }
  return std::nullopt;
}

}  // namespace fedquota::quota
