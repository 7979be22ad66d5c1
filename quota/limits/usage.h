#pragma once

#include <map>
#include <string>
#include <vector>

#include "quota/limits/limits.h"

namespace fedquota::quota {

struct StatusUpdate {
  Object quota;
  QuotaStatus status;
};

// A QuotaUsage shows a stored quota as it stands.
struct QuotaUsage {
  std::string ns;
  std::vector<Account> accounts;              // the overall one, then its slices
  std::map<std::string, Amounts> by_cluster;  // confirmed usage of the overall account
};

// All that one namespace uses, whether or not anything limits it.
struct NamespaceUsage {
  std::string ns;
  std::vector<std::string> budgets;  // as StoredBudgetsOf gives them
  Labels labels;
  std::map<std::string, Amounts> by_cluster;  // by resource and by Flavor; "" has what is on no cluster
  std::map<std::string, Amounts> in_use{};    // the same, of its use in place of its charge
  Amounts limits{};                           // the least of its own, from quotas with no scope and from Budgets
};

// The stored Budgets that a namespace belongs to. A team's come before those that select namespaces with no labels, and
// the first is the one that is billed.
std::vector<const BudgetNode*> StoredBudgetsOf(const Limits& limits, const std::string& ns);
NamespaceUsage UsageOf(const Limits& limits, const std::string& ns, const Charge& use);

// The stored limits on a namespace: its quotas with their slices, and what its Budgets allow it alone. With `shared`,
// also each Budget above it that has a bound of its own.
std::vector<Account> AccountsOf(const Limits& limits, const std::string& ns, bool shared);
// Adds each stored quota of the namespace.
void AddUsage(const Limits& limits, const std::string& ns, std::vector<QuotaUsage>& usage);
// Nothing if the quota's stored status is what it should be, or the quota is not stored.
std::optional<StatusUpdate> StatusUpdateOf(const Limits& limits, const LimitId& quota);

}  // namespace fedquota::quota
