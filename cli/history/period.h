#pragma once

#include <map>
#include <string>
#include <tuple>
#include <vector>

#include "cli/history/span.h"

namespace fedquota::cli {

// What a report's rows are told apart by. What they are not grouped by is empty.
struct RowKey {
  std::string ns;
  std::string budget;
  std::string cluster;
  std::string label;     // the value of the label that rows are grouped by
  std::string resource;  // empty for the row of time spent waiting

  auto Tied() const { return std::tie(ns, budget, cluster, label, resource); }
  bool operator<(const RowKey& other) const { return Tied() < other.Tied(); }
};

// Amounts are in cores, bytes or counts.
struct Row {
  double hours = 0;
  double peak = 0;
  double borrowed_hours = 0;
  double subtree_hours = 0;  // of a Budget and all below it
  // The share of the limit is the first over the second.
  double limited_hours = 0;
  double limit_hours = 0;
  double denials = 0;
  double waiting_hours = 0;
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

// The figures of a span of time.
struct Period {
  Span span;
  double covered_hours = 0;  // the hours that Prometheus has data for
  std::vector<Span> gaps{};
  double dropped_series = 0;  // the most at any time
  std::map<RowKey, Row> rows{};
  std::map<LimitKey, LimitUse> limits{};
  std::map<std::string, Refusals> refusals{};  // by namespace

  // Takes the figures of a later part of its span.
  void Add(const Period& part);
};

// What an amount is shown and priced in: a GiB of bytes, and otherwise one.
struct Unit {
  const char* name;
  double size;
};
Unit UnitOf(const std::string& resource);

// Without an exponent, and with no more than that many decimals.
std::string FormatNumber(double number, int decimals);

}  // namespace fedquota::cli
