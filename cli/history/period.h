#pragma once

#include <map>
#include <optional>
#include <string>
#include <tuple>
#include <vector>

#include "cli/history/span.h"
#include "quota/model/resource_names.h"

namespace fedquota::cli {

// What a report's rows are told apart by. What they are not grouped by is empty.
struct RowKey {
  std::string ns;
  std::string budget;  // one for each tree, with commas between them and a team's first
  std::string cluster;
  std::string label;     // the value of the label that rows are grouped by
  std::string resource;  // empty for the row of time spent waiting

  auto Tied() const { return std::tie(ns, budget, cluster, label, resource); }
  bool operator<(const RowKey& other) const { return Tied() < other.Tied(); }
};

// Amounts are in cores, bytes or counts.
struct Row {
  double hours = 0;
  std::optional<double> peak{};
  double borrowed_hours = 0;
  double subtree_hours = 0;  // of a Budget and all below it
  // The share of the limit is the first over the second.
  double limited_hours = 0;
  double limit_hours = 0;
  double denials = 0;
  double waiting_hours = 0;
  double repeated_hours = 0;  // the part of `hours` that is billed in a row of another tree
};

// A LimitKey names one resource of a quota or, with no namespace, of a Budget.
struct LimitKey {
  std::string ns;
  std::string name;
  std::string resource;

  bool operator<(const LimitKey& other) const {
    return std::tie(ns, name, resource) < std::tie(other.ns, other.name, other.resource);
  }
};

struct LimitUse {
  double least_limit = 0;
  double peak = 0;
  double most_lent = 0;
  std::string parent{};
};

// What a namespace had to put up with.
struct Refusals {
  std::string budgets{};                    // the namespace's own Budgets, separated by commas
  std::map<std::string, double> denials{};  // by resource
  double waiting_hours = 0;
};

// Counts of objects and containers' limits are shown only if something is known of them beside their hours.
inline bool IsMinor(const std::string& resource) {
  return resource.starts_with("count/") || resource.starts_with("limits.") || resource == quota::kPods;
}

// The figures of a span of time.
struct Period {
  Span span;
  double covered_hours = 0;  // the hours that Prometheus has data for
  std::vector<Span> gaps{};
  double dropped_series = 0;  // the most at any time
  std::map<RowKey, Row> rows{};
  std::map<LimitKey, LimitUse> limits{};
  std::map<std::string, Refusals> refusals{};  // by namespace

  std::map<std::string, std::string> flavors{};  // the resource of each Flavor's key
  // The peaks of Budgets whose namespaces are under other trees too, by the keys that ByTree gives their rows.
  std::map<RowKey, double> peaks_in_trees{};
  std::map<LimitKey, double> hours_left{};  // at its end, in the units of the report

  quota::Unit UnitOf(const std::string& resource) const {
    return quota::UnitOf(flavors.contains(resource) ? flavors.at(resource) : resource);
  }
  // The rows with one Budget each. A namespace that is under several trees is in the row of each.
  std::map<RowKey, Row> ByTree() const;
  // Takes the figures of a later part of its span.
  void Add(const Period& part);
};

}  // namespace fedquota::cli
