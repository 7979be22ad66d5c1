// How the limits follow the objects that set them.

#include <algorithm>
#include <utility>

#include "quota/limits/limits.h"

namespace fedquota::quota {

namespace {

QuotaSpec WithoutStatus(QuotaSpec spec) {
  spec.status = {};
  return spec;
}

// A namespace is one thing on all clusters. Where members give it different labels, it is under the Budgets of each.
Versioned<Namespace> LabelsInForce(const NamespaceState& state) {
  if (state.OnHub()) return {state.by_cluster.at("")};
  Versioned<Namespace> labels;
  for (const bool stored : {true, false}) {
    for (const auto& [cluster, versions] : state.by_cluster) {
      for (const Object& version : versions.all) {
        const auto same = [&](const Object& other) { return other.SameContent(version); };
        if (versions.IsStored(version) == stored && std::ranges::none_of(labels.all, same))
          labels.all.push_back(version);
      }
    }
    if (!stored || labels.empty()) continue;
    labels.stored = true;
    labels.namesakes = labels.all.size() - 1;
  }
  return labels;
}

LimitId SliceOf(const MemberReport& report) {
  return {LimitId::Kind::kQuota, report.quota_name, report.quota_namespace, report.cluster};
}

}  // namespace

bool Selects(const Versioned<Budget>& budget, const Versioned<Namespace>& ns) {
  return budget.Any([&](const Budget& version) {
    return ns.Any([&](const Namespace& labelled) { return version.spec.Selects(labelled.labels); });
  });
}

std::vector<std::string> Limits::Observe(const Object& object, Versions versions) {
  switch (object.source.role()) {
    case Role::kQuota:
      SetQuota(object.ns, object.name, {std::move(versions)});
      return {object.ns};
    case Role::kBudget:
      return SetBudget(object.name, {std::move(versions)});
    case Role::kNamespace: {
      NamespaceState& state = namespaces_[object.name];
      state.by_cluster.erase(object.source.cluster);
      if (!versions.all.empty()) state.by_cluster[object.source.cluster] = std::move(versions);
      SetNamespace(object.name, LabelsInForce(state));
      return {object.name};
    }
    case Role::kGrant:
      SetGrant(object.name, {std::move(versions)});
      return {};
    case Role::kFlavor: {
      Flavors flavors = *flavors_;
      flavors.Set(object.name, Versioned<Flavor>{std::move(versions)}.current());
      SetFlavors(std::move(flavors));
      return {};
    }
    default:
      return {};
  }
}

// Unknown writes are held once in each node that any of their namespaces belongs to.
void Limits::HoldUnknownWrites(const UnknownWrites& writes, bool held, bool only_budgets) const {
  std::set<Node*> nodes;
  for (const std::string& ns : writes.namespaces) {
    for (const Meter& meter : StateOf(ns).meters) {
      if (only_budgets && meter.scope() != nullptr) continue;
      for (const Membership& membership : meter.memberships()) nodes.insert(membership.node);
    }
  }
  for (Node* node : nodes)
    node->Replace(Posting::kHeld, held ? Amounts() : writes.amounts, held ? writes.amounts : Amounts());
}

// The unknown writes of a namespace are taken out while its memberships change.
template <typename Change>
void Limits::ChangeMemberships(const std::string& ns, Change change) {
  const auto hold = [&](bool held) {
    for (const UnknownWrites& writes : unknown_) {
      if (std::ranges::count(writes.namespaces, ns) > 0) HoldUnknownWrites(writes, held);
    }
  };
  hold(false);
  change();
  hold(true);
}

void Limits::SetUnknownWrites(std::vector<UnknownWrites> writes) {
  if (writes == unknown_) return;
  for (const UnknownWrites& earlier : unknown_) {
    HoldUnknownWrites(earlier, false);
    for (const std::string& ns : earlier.namespaces) feed_->freed.Publish(ns);
  }
  unknown_ = std::move(writes);
  for (const UnknownWrites& one : unknown_) HoldUnknownWrites(one, true);
}

std::list<Meter> Limits::OpenQuota(const Object& quota, bool stored) const {
  const QuotaSpec& spec = *quota.As<QuotaSpec>();
  const Totals& totals = StateOf(quota.ns).totals;
  Terms terms{{LimitId::Kind::kQuota, quota.name, quota.ns},
              spec.overall,
              spec.audit ? Enforcement::kAudit : Enforcement::kDeny,
              flavors_,
              spec.when_full,
              spec.selector,
              spec.member_pods,
              spec.refuses_uncounted};
  terms.timing = spec.timing;
  std::list<Meter> meters;
  meters.emplace_back(terms, stored, totals);
  if (!spec.enforce_assignments) terms.enforcement = Enforcement::kWarn;
  for (const auto& [cluster, limits] : spec.assignments) {
    terms.id.cluster = cluster;
    terms.limits = limits;
    meters.emplace_back(terms, stored, totals);
  }
  return meters;
}

void Limits::SetQuota(const std::string& ns, const std::string& name, Versioned<QuotaSpec> versions) {
  NamespaceState& state = namespaces_[ns];
  // Most changes are fedquota's own status writes, which leave the limits as they are.
  if (!state.quotas[name].SameIn(versions, WithoutStatus)) {
    ChangeMemberships(ns, [&] {
      state.meters.remove_if(
          [&](const Meter& meter) { return meter.scope() != nullptr && meter.scope()->id.name == name; });
      const auto place = std::ranges::find_if(
          state.meters, [&](const Meter& meter) { return meter.scope() == nullptr || meter.scope()->id.name > name; });
      for (const Object& version : versions.all)
        state.meters.splice(place, OpenQuota(version, versions.stored && &version == versions.all.data()));
    });
    feed_->quotas.Publish(ns);
    feed_->freed.Publish(ns);
  }
  if ((state.quotas[name] = std::move(versions)).empty()) state.quotas.erase(name);
  feed_->usage.Publish(ns);
  ForgetIfUnused(ns);
}

std::vector<std::string> Limits::SetBudget(const std::string& name, Versioned<Budget> versions) {
  const Versioned<Budget> before = std::exchange(budgets_[name], versions);
  if (versions.empty()) budgets_.erase(name);
  feed_->budgets.Publish(name);
  const auto asked = [](const Budget& budget) {
    return budget.spec.member_pods.value_or(budget.spec.default_member_pods);
  };
  if (const Budget* stored = before.stored_version()) pod_modes_.erase(pod_modes_.find(asked(*stored)));
  if (const Budget* stored = versions.stored_version()) pod_modes_.insert(asked(*stored));

  if (versions.empty()) shown_.erase(name);
  with_hours_.erase(name);
  if (versions.Any([](const Budget& budget) { return budget.spec.hours.has_value(); })) with_hours_.insert(name);
  reclaiming_.erase(name);
  if (versions.Any([](const Budget& budget) { return budget.spec.Reclaims() || budget.spec.firm_nominal; }))
    reclaiming_.insert(name);
  if (reclaiming_.empty() == flavors_->measures_firm()) {
    Flavors flavors = *flavors_;
    flavors.SetMeasuresFirm(!reclaiming_.empty());
    SetFlavors(std::move(flavors));
  }

  // Most changes are fedquota's own status writes, which leave the trees as they are.
  const auto remembered = [](const Budget& budget) { return std::tie(budget.status.limited, budget.status.flavors); };
  const bool remembers = std::ranges::any_of(forests_, &BudgetForest::remembers);
  if (!before.SameIn(versions, &Budget::spec) || (remembers && !before.SameIn(versions, remembered))) DropForests();

  std::vector<std::string> switched;
  if (before.SameIn(versions, [](const Budget& budget) { return std::tie(budget.spec.selector); })) return switched;
  for (auto& [ns, state] : namespaces_) {
    const bool was_selected = !state.candidates.empty();
    if (!before.empty()) state.candidates.erase(name);
    if (Selects(versions, state.labels)) state.candidates.insert(name);
    if (was_selected == !state.candidates.empty()) continue;
    if (was_selected) state.meters.pop_back();
    if (!was_selected) state.meters.emplace_back(flavors_, state.totals);
    switched.push_back(ns);
  }
  return switched;
}

void Limits::SetGrant(const std::string& name, Versioned<Grant> versions) {
  if (!grants_[name].SameIn(versions, &Grant::spec)) DropForests();
  if ((grants_[name] = std::move(versions)).empty()) grants_.erase(name);
  feed_->grants.Publish(name);
}

void Limits::SetTime(int64_t seconds) {
  seconds_ = seconds;
  if (std::ranges::any_of(forests_, [&](const auto& forest) { return !forest->valid().Has(seconds); })) DropForests();
}

void Limits::SetTimesheet(const Timesheet* timesheet) {
  if (std::exchange(timesheet_, timesheet) == timesheet) return;
  if (timesheet == nullptr) shown_.clear();
  if (has_hours()) feed_->shapes.Publish(kEverything);
}

void Limits::ShowPast(const std::string& budget, PastUse past) {
  if (past == PastOf(budget)) return;
  // Work may have to go or may start when the period turns, and when a key runs out or returns.
  const auto standing = [](const std::optional<HoursStatus>& hours) {
    std::pair<int64_t, std::set<std::string>> spent;
    if (!hours) return spent;
    spent.first = hours->period.from;
    for (const auto& [key, limit] : hours->limit) {
      if (hours->Left(key).IsZero()) spent.second.insert(key);
    }
    return spent;
  };
  if (standing(past.hours) != standing(PastOf(budget).hours)) feed_->shapes.Publish(kEverything);
  for (const auto& forest : forests_) forest->SetPastBorrowing(budget, past.borrowing);
  shown_[budget] = std::move(past);
  feed_->budgets.Publish(budget);
}

void Limits::SetNamespace(const std::string& name, Versioned<Namespace> labels) {
  NamespaceState& state = namespaces_[name];
  if (!state.labels.SameIn(labels, &Namespace::labels)) {
    std::set<std::string> candidates;
    for (const auto& [budget, versions] : budgets_) {
      if (Selects(versions, labels)) candidates.insert(budget);
    }
    if (!state.candidates.empty() || !candidates.empty()) {
      ChangeMemberships(name, [&] {
        Meter& meter =
            state.candidates.empty() ? state.meters.emplace_back(flavors_, state.totals) : state.meters.back();
        for (const auto& forest : forests_) forest->Leave(state.labels, state.candidates, meter);
        meter.Leave();
        for (const auto& forest : forests_) forest->Join(labels, candidates, meter);
        if (candidates.empty()) state.meters.pop_back();
      });
      feed_->shapes.Publish(name);
    }
    state.candidates = std::move(candidates);
  }
  state.labels = std::move(labels);
  ForgetIfUnused(name);
}

void Limits::SetClassNames(Flavors::ClassNames names) {
  Flavors flavors = *flavors_;
  flavors.SetClassNames(std::move(names));
  SetFlavors(std::move(flavors));
}

void Limits::SetFlavors(Flavors flavors) {
  if (flavors == *flavors_) return;
  flavors_ = std::make_shared<const Flavors>(std::move(flavors));
  DropForests();
  for (auto& [ns, state] : namespaces_) {
    for (Meter& meter : state.meters) meter.Recount(flavors_, state.totals);
    if (!state.quotas.empty()) feed_->usage.Publish(ns);
  }
}

void Limits::SetReport(const MemberReport* before, const MemberReport* after) {
  if (before != nullptr) reports_.erase(SliceOf(*before));
  if (after != nullptr) reports_[SliceOf(*after)] = *after;
  for (const MemberReport* report : {before, after}) {
    if (report != nullptr) feed_->usage.Publish(report->quota_namespace);
  }
}

void Limits::SetUnseen(std::map<std::string, Amounts> unseen) {
  unseen_ = std::move(unseen);
  DropForests();
}

void Limits::TrustQuotaStatus() {
  for (const auto& [ns, state] : namespaces_) {
    for (const Meter& meter : state.meters) {
      const QuotaSpec* quota =
          meter.scope() != nullptr ? state.quotas.at(meter.scope()->id.name).stored_version() : nullptr;
      if (quota == nullptr || !meter.scope()->id.cluster.empty()) continue;
      Node& node = *meter.memberships().front().node;
      const Account account = node.ToAccount();
      Amounts said = account.confirmed;
      for (const KeyLimit& limit : account.limits) {
        const auto used = quota->status.overall.used.find(limit.key);
        // A status rounds some amounts up.
        if (used != quota->status.overall.used.end() && used->second != ForStatus(limit.key, said[limit.resource]))
          said.Set(limit.resource, used->second);
      }
      node.Replace(Posting::kConfirmed, account.confirmed, said);
    }
  }
}

void Limits::DropForests() {
  feed_->shapes.Publish(kEverything);
  if (forests_.empty()) return;
  for (auto& [ns, state] : namespaces_) {
    if (!state.candidates.empty()) state.meters.back().Forget();
  }
  forests_.clear();
}

const std::vector<std::unique_ptr<BudgetForest>>& Limits::Forests() const {
  if (!forests_.empty()) return forests_;
  // Each forest has up to `edits` admitted versions of each Budget applied.
  for (size_t edits = 0, most_edits = 0; edits <= most_edits; ++edits) {
    const auto choose = [&](const auto& all) {
      std::vector<Object> chosen;
      for (const auto& [name, versions] : all) {
        const size_t stored = versions.stored ? 1 : 0;
        most_edits = std::max(most_edits, versions.all.size() - stored);
        if (stored + edits > 0) chosen.push_back(versions.all[std::min(stored + edits, versions.all.size()) - 1]);
      }
      return chosen;
    };
    BudgetForest& forest = *forests_.emplace_back(
        std::make_unique<BudgetForest>(choose(budgets_), choose(grants_), seconds_, edits == 0, flavors_));
    for (const auto& [name, node] : forest.nodes()) forest.SetPastBorrowing(name, PastOf(name).borrowing);
    for (const auto& [ns, state] : namespaces_) {
      if (!state.candidates.empty()) forest.Join(state.labels, state.candidates, state.meters.back());
    }
    forest.AddUnseen(unseen_);
  }
  for (const UnknownWrites& writes : unknown_) HoldUnknownWrites(writes, true, true);
  return forests_;
}

}  // namespace fedquota::quota
