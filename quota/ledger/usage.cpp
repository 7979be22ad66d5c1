#include "quota/ledger/usage.h"

#include "quota/model/resource_names.h"

namespace fedquota::quota {
namespace {

HardAndUsed StatusOf(const Account& account, const MemberReport* report) {
  HardAndUsed status;
  for (const Limit& limit : account.limits) {
    status.hard[limit.key] = limit.amount;
    // The member's own figure is what Karmada shows here. Until there is one, what was placed there stands in.
    const bool reported = report != nullptr && report->used.contains(limit.key);
    status.used[limit.key] =
        ForStatus(limit.key, reported ? report->used.at(limit.key) : account.confirmed[limit.resource]);
  }
  return status;
}

}  // namespace

void AddStatusUpdates(const Ledger& ledger, const std::string& ns, std::vector<StatusUpdate>& updates) {
  for (const auto& [name, quota] : ledger.AccountsOf(ns).quotas()) {
    const auto* spec = quota.stored.As<QuotaSpec>();
    if (spec == nullptr) continue;
    QuotaStatus status;
    for (const Account& account : quota.accounts) {
      if (!account.stored) continue;
      if (account.cluster.empty()) {
        status.overall = StatusOf(account, nullptr);
      } else {
        status.clusters[account.cluster] = StatusOf(account, ledger.catalog().ReportFor(ns, name, account.cluster));
      }
    }
    if (status != spec->status) updates.push_back({quota.stored, std::move(status)});
  }
}

namespace {

std::map<std::string, Quantity> ByCluster(const NamespaceAccounts& accounts, const Account& overall,
                                          const Limit& limit) {
  std::map<std::string, Quantity> sums;
  if (IsFlavorKey(limit.resource)) {
    std::map<std::string, Charge> clusters;
    for (const auto& [line, amount] : accounts.totals()) clusters[line.cluster].Add(line, amount);
    clusters.erase("");
    for (const auto& [cluster, charge] : clusters) sums[cluster] = overall.Share(charge)[limit.resource];
  }
  for (auto item = accounts.totals().LowerBound({limit.resource});
       item != accounts.totals().end() && item->first.resource == limit.resource; ++item) {
    const Line& line = item->first;
    if (!line.cluster.empty() && Selects(overall.selector, line.scope)) sums[line.cluster] += item->second;
  }
  return sums;
}

}  // namespace

void AddUsage(const std::string& ns, const NamespaceAccounts& accounts, std::vector<QuotaUsage>& usage) {
  for (const auto& [name, quota] : accounts.quotas()) {
    if (!quota.stored.content) continue;
    QuotaUsage& row = usage.emplace_back();
    row.ns = ns;
    for (const Account& account : quota.accounts) {
      if (account.stored) row.accounts.push_back(account);
    }
    const Account& overall = row.accounts.front();
    for (const Limit& limit : overall.limits) {
      for (const auto& [cluster, sum] : ByCluster(accounts, overall, limit))
        row.by_cluster[cluster].Set(limit.resource, sum);
    }
  }
}

NamespaceUsage UsageOf(const Ledger& ledger, const std::string& ns) {
  const Budgets& budgets = ledger.budgets();
  const NamespaceAccounts& accounts = ledger.AccountsOf(ns);
  NamespaceUsage usage{ns, {}, {}, {}, {}};
  std::map<std::string, Charge> clusters;
  for (const auto& [line, amount] : accounts.totals()) clusters[line.cluster].Add(line, amount);
  for (const auto& [cluster, charge] : clusters) {
    Amounts& amounts = usage.by_cluster[cluster] = budgets.flavors()->Measure(charge, Unplaced::kCounted);
    amounts.Set(kExtendedResources, {});
  }
  const auto limit_to = [&](const Limit& limit) {
    const Quantity known = usage.limits[limit.resource];
    usage.limits.Set(limit.resource, known.IsZero() ? limit.amount : std::min(known, limit.amount));
  };
  for (const auto& [name, quota] : accounts.quotas()) {
    const auto* spec = quota.stored.As<QuotaSpec>();
    if (spec != nullptr && spec->selector.empty()) std::ranges::for_each(spec->overall, limit_to);
  }
  const auto versions = budgets.namespaces().find(ns);
  if (versions == budgets.namespaces().end()) return usage;
  usage.labels = versions->second.all.front().As<Namespace>()->labels;
  for (const BudgetForest::Seat& seat : budgets.stored().SeatsOf(ns)) {
    if (!seat.stored) continue;
    usage.budgets.push_back(seat.node->budget.name);
    std::ranges::for_each(seat.node->spec().namespace_limit, limit_to);
  }
  std::ranges::sort(usage.budgets);
  return usage;
}

}  // namespace fedquota::quota
