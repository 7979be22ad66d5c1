#include "quota/limits/usage.h"

#include <algorithm>

#include "quota/model/resource_names.h"

namespace fedquota::quota {

namespace {

HardAndUsed StatusOf(const Account& account, const MemberReport* report) {
  HardAndUsed status;
  for (const KeyLimit& limit : account.limits) {
    status.hard[limit.key] = limit.amount;
    // The member's own figure is what Karmada shows here. Until there is one, what was placed there stands in.
    const bool reported = report != nullptr && report->used.contains(limit.key);
    status.used[limit.key] =
        ForStatus(limit.key, reported ? report->used.at(limit.key) : account.confirmed[limit.resource]);
  }
  return status;
}

std::map<std::string, Charge> ByCluster(const Charge& totals) {
  std::map<std::string, Charge> clusters;
  for (const auto& [bucket, amount] : totals) clusters[bucket.cluster].Add(bucket, amount);
  return clusters;
}

}  // namespace

std::vector<Account> AccountsOf(const Limits& limits, const std::string& ns, bool shared) {
  std::vector<Account> accounts;
  for (const Membership& membership : limits.MembershipsOf(ns)) {
    if (!membership.stored() || (!shared && membership.node->terms.id.Shared())) continue;
    for (const Node* node = membership.node; node != nullptr; node = node->parent) {
      if (Account account = node->ToAccount(); account.Bounds()) accounts.push_back(std::move(account));
    }
  }
  return accounts;
}

std::optional<StatusUpdate> StatusUpdateOf(const Limits& limits, const LimitId& quota) {
  const Versions* versions = limits.VersionsOf(quota);
  if (versions == nullptr || !versions->stored) return std::nullopt;
  StatusUpdate update{versions->all.front(), {}};
  for (const Membership& membership : limits.MembershipsOf(quota.ns)) {
    const LimitId& id = membership.node->terms.id;
    if (!membership.stored() || id.Owner() != quota) continue;
    (id.cluster.empty() ? update.status.overall : update.status.clusters[id.cluster]) =
        StatusOf(membership.node->ToAccount(), id.cluster.empty() ? nullptr : limits.ReportFor(id));
  }
  return update.status != update.quota.As<QuotaSpec>()->status ? std::optional(std::move(update)) : std::nullopt;
}

void AddUsage(const Limits& limits, const std::string& ns, std::vector<QuotaUsage>& usage) {
  const NamespaceState& state = limits.StateOf(ns);
  if (state.quotas.empty()) return;
  const std::map<std::string, Charge> clusters = ByCluster(state.totals.confirmed);
  for (Account& account : AccountsOf(limits, ns, false)) {
    if (account.id.OfBudget()) continue;
    if (account.id.cluster.empty()) {
      QuotaUsage& quota = usage.emplace_back(QuotaUsage{ns, {}, {}});
      for (const auto& [cluster, charge] : clusters) {
        if (Amounts share = account.Share(charge); !cluster.empty() && !share.empty())
          quota.by_cluster[cluster] = std::move(share);
      }
    }
    usage.back().accounts.push_back(std::move(account));
  }
}

std::vector<const BudgetNode*> StoredBudgetsOf(const Limits& limits, const std::string& ns) {
  std::vector<const BudgetNode*> nodes;
  for (const Membership& membership : limits.MembershipsOf(ns)) {
    if (membership.stored() && membership.node->terms.id.Shared()) nodes.push_back(&AsBudget(*membership.node));
  }
  std::ranges::sort(nodes, {},
                    [](const BudgetNode* node) { return std::pair(node->spec().Selects({}), node->budget.name); });
  return nodes;
}

NamespaceUsage UsageOf(const Limits& limits, const std::string& ns, const Charge& use) {
  const NamespaceState& state = limits.StateOf(ns);
  NamespaceUsage usage{ns, {}, state.labels.empty() ? Labels() : state.labels.current()->labels, {}, {}};
  for (const auto& [cluster, charge] : ByCluster(state.totals.confirmed)) {
    Amounts& amounts = usage.by_cluster[cluster] = limits.flavors()->Measure(charge, Unplaced::kCounted);
    amounts.Set(kExtendedResources, {});
  }
  for (const auto& [cluster, charge] : ByCluster(use)) usage.in_use[cluster] = limits.flavors()->MeasureUse(charge);
  for (const Membership& membership : limits.MembershipsOf(ns)) {
    const Terms& terms = membership.node->terms;
    if (!membership.stored() || terms.id.Shared() || !terms.id.cluster.empty() || !terms.selector.empty()) continue;
    for (const Tree::Key& key : membership.node->tree->keys) {
      const Quantity known = usage.limits[key.limit.resource];
      usage.limits.Set(key.limit.resource, known.IsZero() ? key.limit.amount : std::min(known, key.limit.amount));
    }
  }
  for (const BudgetNode* node : StoredBudgetsOf(limits, ns)) usage.budgets.push_back(node->budget.name);
  return usage;
}

}  // namespace fedquota::quota
