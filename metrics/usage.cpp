#include "metrics/usage.h"

#include <algorithm>
#include <map>
#include <set>

#include "base/text.h"
#include "quota/model/resource_names.h"

namespace fedquota::metrics {
namespace {

// By Budget and resource: the part of its usage that is borrowed.
using BorrowedParts = std::map<std::pair<std::string, std::string>, double>;

BorrowedParts BorrowedPartsOf(const std::vector<quota::BudgetUsage>& budgets) {
  BorrowedParts parts;
  for (const quota::BudgetUsage& usage : budgets) {
    for (const quota::BudgetUsage::Row& row : usage.rows) {
      if (!row.borrowed.IsZero() && !row.used.IsZero())
        parts[{usage.budget.name, row.key.resource}] = std::min(row.borrowed.ToDouble() / row.used.ToDouble(), 1.0);
    }
  }
  return parts;
}

// The resources that Budgets limit.
std::set<std::string> LimitedBy(const std::vector<quota::BudgetUsage>& budgets) {
  std::set<std::string> resources;
  for (const quota::BudgetUsage& usage : budgets) {
    for (const quota::BudgetUsage::Row& row : usage.rows) resources.insert(row.key.resource);
  }
  return resources;
}

// The most series that any one namespace gets, if all are to stay within `most`.
size_t ShareOf(std::vector<size_t> needs, size_t most) {
  std::ranges::sort(needs);
  for (size_t i = 0; i < needs.size(); ++i) {
    const size_t share = std::min(most / (needs.size() - i), kMaxUsageSeriesInNamespace);
    if (needs[i] > share) return share;
    most -= needs[i];
  }
  return kMaxUsageSeriesInNamespace;
}

void AddUpClusters(quota::NamespaceUsage& usage) {
  if (usage.by_cluster.size() < 2 && usage.in_use.size() < 2) return;
  for (auto* clusters : {&usage.by_cluster, &usage.in_use}) {
    quota::Amounts all;
    for (const auto& [cluster, amounts] : *clusters) all.Add(amounts);
    *clusters = {{kAllClusters, std::move(all)}};
  }
}

// Visits each resource that a namespace is charged or uses on a cluster, with both amounts.
template <typename Visit>
void ForEachAmount(const quota::NamespaceUsage& usage, Visit visit) {
  std::map<std::pair<std::string_view, std::string_view>, std::pair<quota::Quantity, quota::Quantity>> all;
  for (const auto& [cluster, amounts] : usage.by_cluster) {
    for (const auto& [resource, amount] : amounts) all[{cluster, resource}].first = amount;
  }
  for (const auto& [cluster, amounts] : usage.in_use) {
    for (const auto& [resource, amount] : amounts) all[{cluster, resource}].second = amount;
  }
  for (const auto& [key, amounts] : all)
    visit(std::string(key.first), std::string(key.second), amounts.first, amounts.second);
}

class UsageSeries {
 public:
  UsageSeries(Families& families, const std::vector<quota::BudgetUsage>& budgets)
      : usage_(families.Gauge("usage", "What a namespace uses on a cluster, whether or not anything limits it.")),
        running_(families.Gauge("usage_running",
                                "What its pods that have a node request, where that differs from its usage.")),
        borrowed_(families.Gauge("usage_borrowed", "Its part of what its Budget borrows.")),
        limit_(families.Gauge("usage_limit", "The least of a namespace's own limits.")),
        info_(families.Gauge("namespace_info", "1 for each namespace that uses anything or has a limit.")),
        budget_(families.Gauge("namespace_budget", "1 for each Budget that such a namespace belongs to.")),
        label_(families.Gauge("namespace_label", "1 for each label of such a namespace.")),
        borrowed_parts_(BorrowedPartsOf(budgets)),
        limited_(LimitedBy(budgets)) {}

  // How many series the namespace has if none is left out.
  size_t Need(const quota::NamespaceUsage& usage) const {
    size_t count =
        1 + std::min(usage.labels.size() - usage.labels.count(kNameLabel), kMaxLabelsInNamespace) + usage.limits.size();
    count += usage.budgets.size();
    ForEachAmount(usage, [&](const std::string& /*cluster*/, const std::string& resource, quota::Quantity charged,
                             quota::Quantity used) {
      count += (charged.IsZero() ? 0 : 1) + (used != charged ? 1 : 0) +
               (!charged.IsZero() && BorrowedPart(usage, resource) > 0 ? 1 : 0);
    });
    return count;
  }

  void AddNamespace(const quota::NamespaceUsage& usage, size_t most) {
    left_ = most;
    const Labels placed = {{"namespace", usage.ns}, {"budget", Join(usage.budgets, ",")}};
    Put(info_, placed, 1);
    AddAmounts(usage, placed, Importance::kBasic);
    for (const std::string& budget : usage.budgets) Put(budget_, {{"namespace", usage.ns}, {"budget", budget}}, 1);
    AddLabels(usage);
    AddAmounts(usage, placed, Importance::kFlavor);
    for (const auto& [resource, amount] : usage.limits)
      Put(limit_, With(placed, "resource", resource), amount.ToDouble());
    AddAmounts(usage, placed, Importance::kOther);
  }

  size_t dropped() const { return dropped_; }

 private:
  static constexpr const char* kNameLabel = "kubernetes.io/metadata.name";

  // A tenant can make up other resources without end, so those get their series last.
  enum class Importance { kBasic, kFlavor, kOther };

  Importance ImportanceOf(const quota::NamespaceUsage& usage, const std::string& resource) const {
    if (quota::IsFlavorKey(resource)) return Importance::kFlavor;
    const bool basic = resource == "requests.cpu" || resource == "requests.memory" || limited_.contains(resource) ||
                       !usage.limits[resource].IsZero();
    return basic ? Importance::kBasic : Importance::kOther;
  }

  // Labels with no prefix come first, since tools add many that have one.
  void AddLabels(const quota::NamespaceUsage& usage) {
    size_t count = 0;
    for (const bool prefixed : {false, true}) {
      for (const auto& [key, value] : usage.labels) {
        if ((key.find('/') != std::string::npos) != prefixed || key == kNameLabel) continue;
        if (++count > kMaxLabelsInNamespace) {
          ++dropped_;
        } else {
          Put(label_, {{"namespace", usage.ns}, {"label", key}, {"value", value}}, 1);
        }
      }
    }
  }

  double BorrowedPart(const quota::NamespaceUsage& usage, const std::string& resource) const {
    double part = 0;
    for (auto budget = usage.budgets.begin(); !borrowed_parts_.empty() && budget != usage.budgets.end(); ++budget) {
      if (const auto found = borrowed_parts_.find({*budget, resource}); found != borrowed_parts_.end())
        part = std::max(part, found->second);
    }
    return part;
  }

  void AddAmounts(const quota::NamespaceUsage& usage, const Labels& placed, Importance importance) {
    ForEachAmount(usage, [&](const std::string& cluster, const std::string& resource, quota::Quantity charged,
                             quota::Quantity used) {
      if (ImportanceOf(usage, resource) != importance) return;
      const Labels labels =
          With(With(With(placed, "cluster", cluster), "member", cluster.empty() ? kNoMember : cluster), "resource",
               resource);
      // A charge without this series would pass for use, so this one goes first.
      if (used != charged) Put(running_, labels, used.ToDouble());
      if (charged.IsZero()) return;
      Put(usage_, labels, charged.ToDouble());
      if (const double part = BorrowedPart(usage, resource); part > 0)
        Put(borrowed_, labels, charged.ToDouble() * part);
    });
  }

  void Put(MetricFamily& family, const Labels& labels, double value) {
    if (left_ == 0) {
      ++dropped_;
      return;
    }
    --left_;
    Add(family, labels, value);
  }

  MetricFamily& usage_;
  MetricFamily& running_;
  MetricFamily& borrowed_;
  MetricFamily& limit_;
  MetricFamily& info_;
  MetricFamily& budget_;
  MetricFamily& label_;
  const BorrowedParts borrowed_parts_;
  const std::set<std::string> limited_;
  size_t left_ = 0;  // for the present namespace
  size_t dropped_ = 0;
};

}  // namespace

void AddUsage(const service::Reports& reports, const std::vector<quota::BudgetUsage>& budgets, size_t most,
              Families& families) {
  if (most == 0 || !reports.Ready()) return;
  UsageSeries series(families, budgets);
  std::vector<quota::NamespaceUsage> all = reports.UsageByNamespace();
  std::vector<size_t> needs;
  for (const quota::NamespaceUsage& usage : all) needs.push_back(series.Need(usage));
  size_t share = ShareOf(needs, most);
  for (size_t i = 0; i < all.size(); ++i) {
    if (needs[i] <= share) continue;
    AddUpClusters(all[i]);
    needs[i] = series.Need(all[i]);
  }
  share = ShareOf(needs, most);
  // What an even share leaves over goes to the first that need more.
  size_t spare = share < kMaxUsageSeriesInNamespace ? most : 0;
  for (const size_t need : needs) spare -= std::min({need, share, spare});
  for (size_t i = 0; i < all.size(); ++i) {
    const size_t extra = needs[i] > share && spare > 0 ? 1 : 0;
    spare -= extra;
    series.AddNamespace(all[i], share + extra);
  }
  MetricFamily& flavors =
      families.Gauge("flavor_info", "1 for the key of each Flavor, with the resource that it is of.");
  for (const auto& [key, resource] : reports.Flavors()->Resources())
    Add(flavors, {{"flavor", key}, {"resource", resource}}, 1);
  Labels check;
  for (const char* label : kLabelsOfBills) check.push_back({label, kLabelCheck});
  Add(families.Gauge("label_check",
                     "Always 1. It shows whether the labels that bills go by come back as they were sent."),
      check, 1);
  Add(families.Gauge("usage_dropped_series", "Series of usage that are left out to keep within the bounds."), {},
      series.dropped());
}

}  // namespace fedquota::metrics
