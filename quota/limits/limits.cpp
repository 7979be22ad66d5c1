#include "quota/limits/limits.h"

#include <algorithm>
#include <utility>

namespace fedquota::quota {

const NamespaceState& Limits::StateOf(const std::string& ns) const {
  static const NamespaceState kUnknown;
  const auto found = namespaces_.find(ns);
  return found == namespaces_.end() ? kUnknown : found->second;
}

const std::list<Meter>& Limits::MetersOf(const std::string& ns) const {
  const NamespaceState& state = StateOf(ns);
  if (!state.candidates.empty()) Forests();
  return state.meters;
}

void Limits::ForgetIfUnused(const std::string& ns) {
  if (const NamespaceState& state = StateOf(ns); !state.InUse() && state.labels.empty()) namespaces_.erase(ns);
}

bool Limits::Post(const std::string& ns, const Charge& before, const Charge& after) {
  NamespaceState& state = namespaces_[ns];
  const bool in_totals = state.totals.confirmed.Subtract(before);
  state.totals.confirmed.Add(after);
  bool covered = in_totals;
  for (Meter& meter : state.meters) {
    // The meters must follow totals that have drifted, so that a recount which repairs the one repairs the other.
    if (!in_totals) meter.Recount(flavors_, state.totals);
    if (in_totals) covered &= meter.Post(before, after);
    for (const Membership& membership : meter.memberships()) {
      if (membership.node->terms.id.Shared()) feed_->budgets.Publish(membership.node->terms.id.name);
    }
  }
  feed_->usage.Publish(ns);
  ForgetIfUnused(ns);
  return covered;
}

bool Limits::Expose(const EntryKey& key, Outcomes exposure) {
  NamespaceState& state = namespaces_[key.ns];
  Outcomes& current = state.totals.exposures[key];
  bool covered = true;
  for (Meter& meter : state.meters) covered &= meter.Expose(current, exposure);
  current = std::move(exposure);
  if (current.empty()) state.totals.exposures.erase(key);
  ForgetIfUnused(key.ns);
  return covered;
}

std::vector<Shortfall> Limits::Compare(const EntryKey& key, const Charge& charge, const Demand& demand) const {
  std::vector<Shortfall> shortfalls;
  const std::map<EntryKey, Outcomes>& exposures = StateOf(key.ns).totals.exposures;
  const auto held = exposures.find(key);
  const Outcomes alone = held == exposures.end() ? Outcomes{charge} : Outcomes();
  std::optional<Demand> classed;
  if (flavors_->measures_firm()) {
    classed = demand;
    classed->granted = Classed(demand.granted, demand.granted_as);
    classed->wanted = Classed(demand.wanted, demand.wanted_as);
    classed->turns_firm = Classed(demand.turns_firm, demand.wanted_as);
  }
  for (const Meter& meter : MetersOf(key.ns))
    meter.Compare(alone.empty() ? held->second : alone, classed ? *classed : demand, shortfalls);
  return shortfalls;
}

std::vector<Membership> Limits::MembershipsOf(const std::string& ns) const {
  std::vector<Membership> all;
  for (const Meter& meter : MetersOf(ns)) all.insert(all.end(), meter.memberships().begin(), meter.memberships().end());
  return all;
}

std::vector<const Node*> Limits::BudgetsOf(const std::string& ns) const {
  std::vector<const Node*> nodes;
  for (const Membership& membership : MembershipsOf(ns)) {
    if (membership.node->terms.id.Shared()) nodes.push_back(membership.node);
  }
  return nodes;
}

const Node* Limits::Find(const std::string& ns, const LimitId& id) const {
  for (const Membership& membership : MembershipsOf(ns)) {
    for (const Node* node = membership.node; node != nullptr; node = node->parent) {
      if (node->terms.id == id) return node;
    }
  }
  return nullptr;
}

std::vector<const Terms*> Limits::TermsOf(const std::string& ns) const {
  std::vector<const Terms*> terms;
  for (const Membership& membership : MembershipsOf(ns)) terms.push_back(&membership.node->terms);
  return terms;
}

bool Limits::Denies(const std::string& ns) const {
  const auto denies = [](const Membership& membership) { return membership.node->terms.Denies(); };
  return std::ranges::any_of(MetersOf(ns),
                             [&](const Meter& meter) { return std::ranges::any_of(meter.memberships(), denies); });
}

bool Limits::Protects(const std::string& ns) const { return !StateOf(ns).candidates.empty() || Denies(ns); }

bool Limits::Reclaims(const std::string& ns) const {
  return flavors_->measures_firm() && std::ranges::any_of(BudgetsOf(ns), [](const Node* node) {
           return node->tree->reclaims && node->tree->Denies();
         });
}

bool Limits::TakesBack(const std::string& ns) const {
  return Reclaims(ns) || (has_hours() && std::ranges::any_of(BudgetsOf(ns), [](const Node* node) {
                            return node->terms.ends_for_hours;
                          }));
}

std::optional<int64_t> Limits::MaxRunTimeOf(const std::string& ns) const {
  std::optional<int64_t> shortest;
  for (const Meter& meter : MetersOf(ns)) {
    for (const Membership& membership : meter.memberships()) {
      const Terms& terms = membership.node->terms;
      if (membership.stored() && terms.enforcement == Enforcement::kDeny)
        shortest = Shorter(shortest, terms.timing.max_run_time);
    }
  }
  return shortest;
}

const PastUse& Limits::PastOf(const std::string& budget) const {
  static const PastUse kNone;
  if (const auto shown = shown_.find(budget); shown != shown_.end()) return shown->second;
  const auto found = budgets_.find(budget);
  return found != budgets_.end() ? found->second.current()->status.past : kNone;
}

void Limits::SetRun(const EntryKey& key, std::optional<ActiveRun> run) {
  if (!run && StateOf(key.ns).runs.Find(key.name) == nullptr) return;
  Runs& runs = namespaces_[key.ns].runs;
  runs.Set(key.name, std::move(run));
  if (!runs.all().empty()) return void(running_.insert(key.ns));
  running_.erase(key.ns);
  ForgetIfUnused(key.ns);
}

bool Limits::Awaits(const std::string& ns) const {
  return !budgets_.empty() && StateOf(ns).labels.empty() && std::ranges::any_of(Forests(), &BudgetForest::denies);
}

bool Limits::ShareTree(const std::string& ns, const std::string& other) const {
  const std::vector<const Node*> theirs = BudgetsOf(other);
  return std::ranges::any_of(BudgetsOf(ns), [&](const Node* node) {
    return node->tree->Denies() && std::ranges::count(theirs, node->tree, &Node::tree) > 0;
  });
}

Amounts Limits::LimitedPart(const std::string& ns, const Charge& charge) const {
  Amounts part;
  for (const Meter& meter : MetersOf(ns)) {
    const Amounts all = meter.Measure(charge);
    for (const Membership& membership : meter.memberships()) {
      if (!membership.node->tree->Denies()) continue;
      for (size_t key = 0; key < membership.node->tree->keys.size(); ++key)
        part.Raise(membership.node->Measured(key), all[membership.node->Measured(key)]);
    }
  }
  return part;
}

Limits::Room Limits::RoomOf(const std::string& ns, const std::string& measured) const {
  Room room;
  for (const Membership& membership : MembershipsOf(ns)) {
    const Node& node = *membership.node;
    Quantity& least = node.terms.id.Shared() ? room.shared : room.own;
    for (size_t key = 0; node.tree->Denies() && key < node.tree->keys.size(); ++key) {
      if (node.Measured(key) == measured) least = std::min(least, node.Room(key));
    }
  }
  return room;
}

PodMode Limits::PodModeOf(const std::string& ns, bool with_admitted) const {
  PodMode most = PodMode::kOff;
  bool passes_pods = false;
  for (const Membership& membership : MembershipsOf(ns)) {
    if (!with_admitted && !membership.stored()) continue;
    const Terms& terms = membership.node->terms;
    most = std::max(most, terms.member_pods);
    passes_pods |= terms.when_full.admits_pods && terms.Denies() && !terms.limits.empty();
  }
  return most == PodMode::kEnforce && passes_pods ? PodMode::kReview : most;
}

std::vector<Account> Limits::Preview(const Object& quota) const {
  std::vector<Account> accounts;
  for (const Meter& meter : OpenQuota(quota, false)) accounts.push_back(meter.memberships().front().node->ToAccount());
  return accounts;
}

const Versions* Limits::VersionsOf(const LimitId& id) const {
  const auto find = [&](const auto& all) -> const Versions* {
    return all.contains(id.name) ? &all.at(id.name) : nullptr;
  };
  return id.OfBudget() ? find(budgets_) : find(StateOf(id.ns).quotas);
}

const MemberReport* Limits::ReportFor(const LimitId& slice) const {
  const auto found = reports_.find(slice);
  return found == reports_.end() ? nullptr : &found->second;
}

std::optional<std::string> Limits::BrokenInvariant() const {
  Limits fresh(std::make_shared<Feed>());
  fresh.flavors_ = flavors_;
  fresh.unseen_ = unseen_;
  fresh.reclaiming_ = reclaiming_;
  fresh.grants_ = grants_;
  fresh.seconds_ = seconds_;
  for (const auto& [name, versions] : budgets_) fresh.SetBudget(name, versions);
  for (const auto& [ns, state] : namespaces_) {
    fresh.namespaces_[ns].totals = state.totals;
    fresh.SetNamespace(ns, state.labels);
    for (const auto& [name, versions] : state.quotas) fresh.SetQuota(ns, name, versions);
  }
  fresh.SetUnknownWrites(unknown_);
  if (!forests_.empty()) fresh.Forests();

  const auto same_place = [](const Membership& a, const Membership& b) {
    return a.node->terms.id == b.node->terms.id && a.stored() == b.stored() && a.node->SameFigures(*b.node);
  };
  const auto same_meter = [&](const Meter& a, const Meter& b) {
    return a.SameFigures(b) && std::ranges::equal(a.memberships(), b.memberships(), same_place);
  };
  for (const auto& [ns, state] : namespaces_) {
    if (state.candidates != fresh.StateOf(ns).candidates)
      return "namespace " + ns + " is not under the Budgets that select it";
    if (!std::ranges::equal(state.meters, fresh.StateOf(ns).meters, same_meter))
      return "the limits of " + ns + " do not follow its totals and its holds";
  }
  if (forests_.size() != fresh.forests_.size()) return "a version of a Budget is in no tree";
  for (size_t i = 0; i < forests_.size(); ++i) {
    for (const auto& [name, node] : fresh.forests_[i]->nodes()) {
      const BudgetNode* kept = forests_[i]->Find(name);
      if (kept == nullptr || !kept->SameFigures(node) || kept->namespaces_below != node.namespaces_below ||
          kept->overlaps.size() != node.overlaps.size())
        return "Budget " + name + " is not the sum of its namespaces";
    }
  }
  return std::nullopt;
}

}  // namespace fedquota::quota
