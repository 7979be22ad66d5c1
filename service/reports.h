#pragma once

#include <optional>
#include <string>
#include <vector>

#include "quota/ledger/budget_usage.h"
#include "quota/ledger/usage.h"
#include "service/core.h"

namespace fedquota::service {

// What status, metrics, Events and taints are made from.
class Reports {
 public:
  explicit Reports(Core& core) : core_(core) {}

  // Why this replica cannot follow the control plane. Empty if it can.
  std::string WhyNotReady() const;
  bool Ready() const { return WhyNotReady().empty(); }
  // Whether growth on a cluster can be decided now.
  bool Decides(const std::string& cluster, Instant now) const;

  // The namespaces whose usage has changed since the last call, or all with quotas.
  std::vector<std::string> TakeChanged(bool all);
  void MarkChanged(const std::string& ns);
  // The quotas there whose stored status is out of date.
  std::vector<quota::StatusUpdate> StatusUpdates(const std::string& ns) const;

  std::vector<quota::QuotaUsage> Usage() const;
  // Shows each namespace that uses anything or has a quota, in the order of their names and without the lock.
  void ForEachUsage(const std::function<void(const quota::NamespaceUsage&)>& visit) const;
  // What pods add to what is paid for.
  std::map<quota::NamespaceAndCluster, quota::Charge> Unpaid() const;
  // The most that any quota or Budget asks of the members' pods. Nothing while that may be about to rise.
  std::optional<quota::PodMode> StrongestPodMode() const;
  // Whether some limit is known to have `enforce`.
  bool AsksToReviewPods() const;
  // Whether a member's pods are followed as they change.
  bool FollowsPods(const std::string& member) const;
  // The stored Budgets, by name.
  std::vector<quota::BudgetUsage> Budgets() const;
  // One of them, with no count of what waits, or nothing if it has gone.
  std::optional<quota::BudgetUsage> Budget(const std::string& name) const;
  std::map<std::string, quota::StatusMark> BudgetMarks() const;
  // Each namespace that is under a Budget, with that Budget.
  std::set<std::pair<std::string, std::string>> BudgetViewers() const;
  // A Budget as its namespaces may see it, or null if it has gone.
  Json BudgetView(const std::string& name) const;
  // The namespaces that have a quota or a Budget, sorted. Nothing if they are more than `most`.
  std::optional<std::vector<std::string>> LimitedNamespaces(size_t most) const;
  // Differs after every change that a Budget's status may show.
  uint64_t BudgetChanges() const;
  // Empty for a quota that is admitted but not yet seen. A Budget goes by its prefixed name, in no namespace.
  std::optional<std::string> QuotaUid(const std::string& ns, const std::string& name) const;
  size_t HoldCount() const;
  size_t HandoverBytes() const;
  quota::Entry EntryOf(const quota::EntryKey& key) const;
  // Whether an entry's stored binding has a cluster.
  bool Places(const quota::EntryKey& key, const std::string& cluster) const;
  std::vector<quota::DeviceState> Devices() const;
  std::vector<quota::Taint> PlanTaints(const std::string& cluster, Instant now);

 private:
  template <typename Visit>
  void ForEachNamespace(Visit visit) const;
  template <typename Visit>
  void ForEachBudget(size_t per_step, Visit visit) const;
  // In each Budget's subtree.
  std::map<std::string, int64_t> WaitingByBudget() const;

  Core& core_;
};

}  // namespace fedquota::service
