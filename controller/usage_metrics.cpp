#include "controller/usage_metrics.h"

#include <algorithm>
#include <map>

#include "base/text.h"
#include "quota/model/resource_names.h"

namespace fedquota::controller {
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

// A tenant can make up resources without end, so these get their series first.
bool ComesFirst(const quota::NamespaceUsage& usage, const std::string& resource) {
  return resource == "requests.cpu" || resource == "requests.memory" || quota::IsFlavorKey(resource) ||
         !usage.limits[resource].IsZero();
}

class UsageSeries {
 public:
  UsageSeries(Families& families, BorrowedParts borrowed_parts, size_t most)
      : usage_(families.Gauge("usage", "What a namespace uses on a cluster, whether or not anything limits it.")),
        borrowed_(families.Gauge("usage_borrowed", "Its part of what its Budget borrows.")),
        limit_(families.Gauge("usage_limit", "The least of a namespace's own limits.")),
        info_(families.Gauge("namespace_info", "1 for each namespace that uses anything or has a limit.")),
        label_(families.Gauge("namespace_label", "1 for each label of such a namespace.")),
        borrowed_parts_(std::move(borrowed_parts)),
        left_(most) {}

  void AddNamespace(const quota::NamespaceUsage& usage) {
    left_here_ = kMaxUsageSeriesInNamespace;
    const Labels placed = {{"namespace", usage.ns}, {"budget", Join(usage.budgets, ",")}};
    Put(info_, placed, 1);
    AddLabels(usage);
    for (const bool first : {true, false}) {
      for (const auto& [cluster, amounts] : usage.by_cluster) {
        for (const auto& [resource, amount] : amounts) {
          if (ComesFirst(usage, resource) == first)
            AddAmount(usage, With(placed, "cluster", cluster), resource, amount.ToDouble());
        }
      }
    }
    for (const auto& [resource, amount] : usage.limits)
      Put(limit_, With(placed, "resource", resource), amount.ToDouble());
  }

  size_t dropped() const { return dropped_; }

 private:
  // Those with no prefix come first, since tools add many that have one.
  void AddLabels(const quota::NamespaceUsage& usage) {
    size_t count = 0;
    for (const bool prefixed : {false, true}) {
      for (const auto& [key, value] : usage.labels) {
        if ((key.find('/') != std::string::npos) != prefixed || key == "kubernetes.io/metadata.name") continue;
        if (++count > kMaxLabelsInNamespace) {
          ++dropped_;
        } else {
          Put(label_, {{"namespace", usage.ns}, {"label", key}, {"value", value}}, 1);
        }
      }
    }
  }

  void AddAmount(const quota::NamespaceUsage& usage, const Labels& place, const std::string& resource, double amount) {
    const Labels labels = With(place, "resource", resource);
    Put(usage_, labels, amount);
    double part = 0;
    for (const std::string& budget : usage.budgets) {
      if (const auto found = borrowed_parts_.find({budget, resource}); found != borrowed_parts_.end())
        part = std::max(part, found->second);
    }
    if (part > 0) Put(borrowed_, labels, amount * part);
  }

  void Put(MetricFamily& family, const Labels& labels, double value) {
    if (left_ == 0 || left_here_ == 0) {
      ++dropped_;
      return;
    }
    --left_;
    --left_here_;
    Add(family, labels, value);
  }

  MetricFamily& usage_;
  MetricFamily& borrowed_;
  MetricFamily& limit_;
  MetricFamily& info_;
  MetricFamily& label_;
  const BorrowedParts borrowed_parts_;
  size_t left_;
  size_t left_here_ = 0;
  size_t dropped_ = 0;
};

}  // namespace

void AddUsage(const service::Reports& reports, const std::vector<quota::BudgetUsage>& budgets, size_t most,
              Families& families) {
  if (most == 0 || !reports.Ready()) return;
  UsageSeries series(families, BorrowedPartsOf(budgets), most);
  reports.ForEachUsage([&](const quota::NamespaceUsage& usage) { series.AddNamespace(usage); });
  Add(families.Gauge("usage_dropped_series", "Series of usage that are left out to keep within the bounds."), {},
      series.dropped());
}

}  // namespace fedquota::controller
