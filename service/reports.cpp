#include "service/reports.h"

#include <nlohmann/json.hpp>

#include "quota/ledger/budget_view.h"
#include "quota/ledger/pairings.h"

namespace fedquota::service {

template <typename Visit>
void Reports::ForEachNamespace(Visit visit) const {
  std::optional<std::string> after;
  core_.InSteps([&] {
    const auto& namespaces = core_.ledger.namespaces();
    const auto next = after ? namespaces.upper_bound(*after) : namespaces.begin();
    if (next == namespaces.end()) return true;
    visit(next->first, next->second);
    after = next->first;
    return false;
  });
}

template <typename Visit>
void Reports::ForEachBudget(size_t per_step, Visit visit) const {
  std::string last;
  core_.InSteps([&] {
    const quota::Budgets& budgets = core_.ledger.budgets();
    const auto& nodes = budgets.stored().nodes();
    auto next = nodes.upper_bound(last);
    for (size_t seen = 0; next != nodes.end() && seen < per_step; ++next, ++seen) {
      last = next->first;
      visit(budgets, next->second);
    }
    return next == nodes.end();
  });
}

std::string Reports::WhyNotReady() const {
  return core_.Locked([&] { return core_.sources.WhyNotReady(); });
}

bool Reports::Decides(const std::string& cluster, Instant now) const {
  return core_.Locked([&] { return core_.Unavailable(cluster, "", now).empty(); });
}

std::vector<std::string> Reports::TakeChanged(bool all) {
  std::set<std::string> changed = core_.Locked([&] { return std::exchange(core_.ledger.changed(), {}); });
  if (all) {
    ForEachNamespace([&](const std::string& ns, const quota::NamespaceAccounts& accounts) {
      if (!accounts.quotas().empty()) changed.insert(ns);
    });
  }
  return {changed.begin(), changed.end()};
}

void Reports::MarkChanged(const std::string& ns) {
  core_.Locked([&] { core_.ledger.changed().insert(ns); });
}

std::vector<quota::StatusUpdate> Reports::StatusUpdates(const std::string& ns) const {
  std::vector<quota::StatusUpdate> updates;
  core_.InSteps([&] {
    AddStatusUpdates(core_.ledger, ns, updates);
    return true;
  });
  return updates;
}

std::vector<quota::QuotaUsage> Reports::Usage() const {
  std::vector<quota::QuotaUsage> usage;
  ForEachNamespace(
      [&](const std::string& ns, const quota::NamespaceAccounts& accounts) { AddUsage(ns, accounts, usage); });
  return usage;
}

void Reports::ForEachUsage(const std::function<void(const quota::NamespaceUsage&)>& visit) const {
  std::string last;
  for (bool done = false; !done;) {
    std::vector<quota::NamespaceUsage> some;
    core_.InSteps([&] {
      const auto& used = core_.ledger.namespaces();
      const quota::Budgets& budgets = core_.ledger.budgets();
      for (size_t seen = 0; seen < Core::kStep; ++seen) {
        const auto first = used.upper_bound(last);
        const auto known = budgets.namespaces().upper_bound(last);
        done = first == used.end() && known == budgets.namespaces().end();
        if (done) break;
        const bool uses = known == budgets.namespaces().end() || (first != used.end() && first->first <= known->first);
        last = uses ? first->first : known->first;
        if (uses || budgets.Selects(last)) some.push_back(UsageOf(core_.ledger, last));
      }
      return true;
    });
    std::ranges::for_each(some, visit);
  }
}

std::map<quota::NamespaceAndCluster, quota::Charge> Reports::Unpaid() const {
  std::map<quota::NamespaceAndCluster, quota::Charge> copy;
  core_.InSteps([&] {
    const auto& unpaid = core_.ledger.unpaid();
    auto next = copy.empty() ? unpaid.begin() : unpaid.upper_bound(copy.rbegin()->first);
    for (size_t seen = 0; next != unpaid.end() && seen < Core::kStep; ++next, ++seen) copy.insert(copy.end(), *next);
    return next == unpaid.end();
  });
  return copy;
}

std::optional<quota::PodMode> Reports::StrongestPodMode() const {
  return core_.Locked([&] {
    const quota::PodModes& modes = core_.ledger.pod_modes();
    const bool known = modes.Strongest() == quota::PodMode::kEnforce || modes.Settled();
    return core_.sources.Ready() && known ? std::optional(modes.Strongest()) : std::nullopt;
  });
}

bool Reports::AsksToReviewPods() const {
  return core_.Locked([&] { return core_.ledger.pod_modes().Strongest() >= quota::PodMode::kReview; });
}

bool Reports::FollowsPods(const std::string& member) const {
  return core_.Locked([&] {
    const quota::SourceSync* pods = core_.sources.Find(quota::SourceOf(quota::Role::kMemberPod, member));
    return pods != nullptr && pods->Live();
  });
}

std::map<std::string, int64_t> Reports::WaitingByBudget() const {
  std::map<std::string, int64_t> waiting;
  std::string last;
  core_.InSteps([&] {
    const quota::Lines& lines = core_.queue.lines();
    auto ns = lines.waiting().upper_bound(last);
    for (size_t seen = 0; ns != lines.waiting().end() && seen < Core::kStep; ++ns, ++seen) {
      last = *ns;
      const size_t count = lines.Find(last)->waiting - lines.Find(last)->arrivals.size();
      for (const auto* node = LineOf(core_.ledger, last); node != nullptr; node = node->parent)
        waiting[node->budget.name] += static_cast<int64_t>(count);
    }
    return ns == lines.waiting().end();
  });
  return waiting;
}

std::vector<quota::BudgetUsage> Reports::Budgets() const {
  std::map<std::string, int64_t> waiting = WaitingByBudget();
  std::vector<quota::BudgetUsage> usage;
  ForEachBudget(Core::kStep, [&](const quota::Budgets& budgets, const quota::BudgetForest::Node& node) {
    usage.emplace_back(UsageOf(budgets, node)).status.waiting = waiting[node.budget.name];
  });
  return usage;
}

std::optional<quota::BudgetUsage> Reports::Budget(const std::string& name) const {
  std::optional<quota::BudgetUsage> usage;
  core_.InSteps([&] {
    const quota::Budgets& budgets = core_.ledger.budgets();
    if (const auto* node = budgets.stored().Find(name)) usage = UsageOf(budgets, *node);
    return true;
  });
  return usage;
}

std::map<std::string, quota::StatusMark> Reports::BudgetMarks() const {
  std::map<std::string, int64_t> waiting = WaitingByBudget();
  std::map<std::string, quota::StatusMark> marks;
  ForEachBudget(Core::kScanStep, [&](const quota::Budgets& budgets, const quota::BudgetForest::Node& node) {
    marks.emplace_hint(marks.end(), node.budget.name, MarkOf(budgets, node))->second.own.waiting =
        waiting[node.budget.name];
  });
  return marks;
}

std::set<std::pair<std::string, std::string>> Reports::BudgetViewers() const {
  std::set<std::pair<std::string, std::string>> viewers;
  ForEachBudget(Core::kStep, [&](const quota::Budgets& /*budgets*/, const quota::BudgetForest::Node& node) {
    for (const std::string& ns : node.namespaces) viewers.emplace(ns, node.budget.name);
  });
  return viewers;
}

Json Reports::BudgetView(const std::string& name) const {
  Json view;
  core_.InSteps([&] {
    const quota::Budgets& budgets = core_.ledger.budgets();
    if (const auto* node = budgets.stored().Find(name)) view = ViewOf(budgets, *node);
    return true;
  });
  return view;
}

std::optional<std::vector<std::string>> Reports::LimitedNamespaces(size_t most) const {
  std::set<std::string> limited;
  const auto gather = [&](const auto& all) {
    std::string last;
    core_.InSteps([&] {
      const auto& namespaces = all();
      auto ns = namespaces.upper_bound(last);
      for (size_t seen = 0; ns != namespaces.end() && seen < Core::kScanStep; ++ns, ++seen) {
        last = ns->first;
        if (!core_.ledger.AccountsOf(last).quotas().empty() || core_.ledger.budgets().Selects(last))
          limited.insert(last);
      }
      return ns == namespaces.end() || limited.size() > most;
    });
  };
  gather([&]() -> const auto& { return core_.ledger.namespaces(); });
  gather([&]() -> const auto& { return core_.ledger.budgets().namespaces(); });
  if (limited.size() > most) return std::nullopt;
  return std::vector(limited.begin(), limited.end());
}

uint64_t Reports::BudgetChanges() const {
  return core_.Locked([&] { return core_.ledger.budgets().changes() + core_.queue.lines().changes(); });
}

std::optional<std::string> Reports::QuotaUid(const std::string& ns, const std::string& name) const {
  return core_.Locked([&]() -> std::optional<std::string> {
    if (name.starts_with(quota::kBudgetPrefix)) {
      const auto& budgets = core_.ledger.budgets().budgets();
      const auto budget = budgets.find(name.substr(quota::kBudgetPrefix.size()));
      return budget == budgets.end() ? std::nullopt : std::optional(budget->second.all.front().uid);
    }
    const auto& quotas = core_.ledger.AccountsOf(ns).quotas();
    const auto found = quotas.find(name);
    return found == quotas.end() ? std::nullopt : std::optional(found->second.stored.uid);
  });
}

size_t Reports::HoldCount() const {
  return core_.Locked([&] { return core_.ledger.hold_space().count(); });
}

size_t Reports::HandoverBytes() const {
  return core_.Locked([&] { return core_.ledger.hold_space().handover_bytes(); });
}

quota::Entry Reports::EntryOf(const quota::EntryKey& key) const {
  return core_.Locked([&] { return core_.ledger.Get(key); });
}

bool Reports::Places(const quota::EntryKey& key, const std::string& cluster) const {
  const quota::Entry entry = EntryOf(key);
  return StoredPairing(entry).With({}).StoredPlan().replicas.contains(cluster);
}

std::vector<quota::DeviceState> Reports::Devices() const {
  std::vector<quota::DeviceState> devices;
  std::optional<quota::PoolKey> cursor;
  core_.InSteps([&] {
    const auto states = core_.ledger.catalog().inventory().NextStates(cursor);
    if (states) devices.insert(devices.end(), states->begin(), states->end());
    return !states;
  });
  return devices;
}

std::vector<quota::Taint> Reports::PlanTaints(const std::string& cluster, Instant now) {
  if (core_.options.audit) return {};
  return core_.Locked([&] { return core_.ledger.steering().Plan(cluster, core_.ledger.catalog().inventory(), now); });
}

}  // namespace fedquota::service
