#pragma once

#include <map>
#include <string>
#include <vector>

#include "quota/ledger/ledger.h"

namespace fedquota::quota {

struct StatusUpdate {
  Object quota;
  QuotaStatus status;
};

// One stored quota as it stands.
struct QuotaUsage {
  std::string ns;
  std::vector<Account> accounts;              // the overall one, then its slices
  std::map<std::string, Amounts> by_cluster;  // confirmed usage of the overall account
};

// All that one namespace uses, whether or not anything limits it.
struct NamespaceUsage {
  std::string ns;
  std::vector<std::string> budgets;  // that it belongs to, sorted; one in each tree
  Labels labels;
  std::map<std::string, Amounts> by_cluster;  // by resource and by Flavor; "" has what is on no cluster
  Amounts limits;                             // the least of its own, from quotas with no scope and from Budgets
};

NamespaceUsage UsageOf(const Ledger& ledger, const std::string& ns);

// Adds an update for each quota in the namespace whose stored status is not what it should be.
void AddStatusUpdates(const Ledger& ledger, const std::string& ns, std::vector<StatusUpdate>& updates);
void AddUsage(const std::string& ns, const NamespaceAccounts& accounts, std::vector<QuotaUsage>& usage);

}  // namespace fedquota::quota
