#pragma once

#include "quota/limits/limits.h"

namespace fedquota::quota {

// The hours of one key that a Budget with hours, and those below it, have spent in the present period.
Quantity SpentBy(const Limits& limits, const BudgetNode& node, const KeyLimit& key);
// `use` is what the Budget uses now, or null.
HoursStatus HoursOf(const Limits& limits, const BudgetNode& node, const BudgetUse* use);
// The figures that were last worked out, against the present limit, which an edit or a Grant may have changed since.
std::optional<HoursStatus> ShownHoursOf(const Limits& limits, const BudgetNode& node);
// The Budgets with hours that a namespace is under, directly or from above, in any version.
std::vector<const BudgetNode*> BudgetsWithHours(const Limits& limits, const std::string& ns);
// The resources for whose hours a namespace's preemptible work is taken back now, each with the Budget that has spent
// them.
std::map<std::string, std::string> SpentResources(const Limits& limits, const std::string& ns);

// What a write asks of the hours.
struct HoursDemand {
  Amounts growth;                  // by resource and Flavor
  std::optional<ActiveRun> run{};  // as its entry would be
};

// Adds each Budget that has too few hours left for a write, and a warning for each whose hours are running out.
void CompareHours(const Limits& limits, const EntryKey& key, const HoursDemand& demand,
                  std::vector<Shortfall>& shortfalls, std::vector<std::string>& warnings);

}  // namespace fedquota::quota
