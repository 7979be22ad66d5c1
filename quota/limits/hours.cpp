#include "quota/limits/hours.h"

#include <fmt/format.h>

#include <algorithm>

#include "base/text.h"
#include "base/time.h"
#include "quota/model/resource_names.h"

namespace fedquota::quota {

namespace {

// The figure of a use that a key goes by. Without its Flavor, a key stands for every extended resource.
std::string FigureOf(const Limits& limits, const KeyLimit& key) {
  return IsFlavorKey(key.resource) && limits.flavors()->Find(key.resource) == nullptr ? kExtendedResources
                                                                                      : key.resource;
}

Quantity HoursIn(const Limits& limits, const Charge& unit_seconds, const KeyLimit& key) {
  const Quantity amount = limits.flavors()->Measure(unit_seconds, Unplaced::kCounted)[FigureOf(limits, key)];
  return Quantity::Near(amount.ToDouble() / kSecondsInHour / limits.flavors()->UnitOf(key.resource).size);
}

// What the runs of a Budget and all below it may still use.
void AddLeft(const Limits& limits, const Node& node, Charge& left) {
  const bool fewer = node.namespaces.size() < limits.running().size();
  for (const std::string& ns : fewer ? node.namespaces : limits.running()) {
    if ((fewer ? limits.running() : node.namespaces).contains(ns))
      left.Add(limits.StateOf(ns).runs.Left(limits.MaxRunTimeOf(ns), limits.seconds()));
  }
  for (const Node* child : node.children) AddLeft(limits, *child, left);
}

std::string WarningOf(const Limits& limits, const BudgetNode& node, const KeyLimit& key, Quantity spent) {
  const std::optional<HoursStatus> shown = ShownHoursOf(limits, node);
  const int64_t runs_out = shown && shown->limit.contains(key.key) ? shown->RunsOutAt(key.key, limits.seconds()) : 0;
  if (runs_out == 0 && spent.ToDouble() < kHoursWorthWarning * key.amount.ToDouble()) return "";
  return fmt::format("Budget {} has spent {} of its {} hours of {} until {}{}", node.budget.name,
                     FormatNumber(spent.ToDouble(), 2), FormatHours(key.amount), key.key,
                     FormatSeconds(node.spec().hours->PeriodAt(limits.seconds()).to),
                     runs_out > 0 ? "; at the present use they run out at " + FormatSeconds(runs_out) : "");
}

// Judges one write against the hours of each Budget over it.
class HoursJudge {
 public:
  HoursJudge(const Limits& limits, const EntryKey& key, const HoursDemand& demand) : limits_(limits), demand_(demand) {
    const std::optional<int64_t> cap = limits.MaxRunTimeOf(key.ns);
    if (demand.run) wanted_ = demand.run->Left(cap, limits.seconds());
    if (const ActiveRun* before = limits.StateOf(key.ns).runs.Find(key.name))
      had_ = before->Left(cap, limits.seconds());
  }

  void Compare(const BudgetNode& node, Shortfall& shortfall, std::vector<std::string>& warnings) const {
    std::optional<Charge> others;
    for (const KeyLimit& key : node.hours) {
      const Quantity requested = HoursIn(limits_, wanted_, key);
      if (demand_.growth[FigureOf(limits_, key)].IsZero() && requested <= HoursIn(limits_, had_, key)) continue;
      const Quantity spent = SpentBy(limits_, node, key);
      if (!others && !requested.IsZero()) AddLeft(limits_, node, others.emplace());
      const Quantity held = requested.IsZero() ? Quantity() : HoursIn(limits_, others->Beyond(had_), key);
      if (requested.IsZero() ? spent >= key.amount : spent + held + requested > key.amount) {
        shortfall.exceeded.push_back({key, requested, spent + held, held, requested > key.amount});
      } else if (std::string warning = WarningOf(limits_, node, key, spent);
                 !warning.empty() && std::ranges::count(warnings, warning) == 0) {
        warnings.push_back(std::move(warning));
      }
    }
  }

 private:
  const Limits& limits_;
  const HoursDemand& demand_;
  // What the entry's run may still use, with the write and without.
  Charge wanted_;
  Charge had_;
};

}  // namespace

Quantity SpentBy(const Limits& limits, const BudgetNode& node, const KeyLimit& key) {
  if (const Timesheet* timesheet = limits.timesheet())
    return Quantity::Near(
        timesheet->SpentSince(node.budget.name, key.resource, node.spec().hours->PeriodAt(limits.seconds()).from));
  const std::optional<HoursStatus>& stored = limits.PastOf(node.budget.name).hours;
  if (!stored || stored->period.to <= limits.seconds()) return {};
  for (const auto& [spelt, spent] : stored->spent) {
    if (spelt == key.key || ClassifyQuotaKey(spelt).resource == key.resource) return spent;
  }
  return {};
}

HoursStatus HoursOf(const Limits& limits, const BudgetNode& node, const BudgetUse* use) {
  HoursStatus status{node.spec().hours->PeriodAt(limits.seconds())};
  for (const KeyLimit& key : node.hours) {
    status.limit[key.key] = Quantity::Near(key.amount.ToDouble());
    status.spent[key.key] = SpentBy(limits, node, key);
    status.in_use[key.key] =
        Quantity::Near(use != nullptr && use->named.contains(key.resource) ? use->named.at(key.resource).all : 0);
  }
  status.Forecast(limits.seconds());
  return status;
}

std::optional<HoursStatus> ShownHoursOf(const Limits& limits, const BudgetNode& node) {
  const std::optional<HoursStatus>& shown = limits.PastOf(node.budget.name).hours;
  if (!shown || !node.spec().hours) return std::nullopt;
  HoursStatus status = *shown;
  for (const KeyLimit& key : node.hours) {
    if (status.limit.contains(key.key)) status.limit[key.key] = Quantity::Near(key.amount.ToDouble());
  }
  if (status.limit != shown->limit) status.Forecast(limits.seconds());
  return status;
}

std::vector<const BudgetNode*> BudgetsWithHours(const Limits& limits, const std::string& ns) {
  std::vector<const BudgetNode*> nodes;
  if (!limits.has_hours()) return nodes;
  for (const Node* own : limits.BudgetsOf(ns)) {
    for (const Node* node = own; node != nullptr; node = node->parent) {
      if (!AsBudget(*node).hours.empty() && std::ranges::count(nodes, node) == 0) nodes.push_back(&AsBudget(*node));
    }
  }
  return nodes;
}

std::map<std::string, std::string> SpentResources(const Limits& limits, const std::string& ns) {
  std::map<std::string, std::string> spent;
  if (limits.timesheet() == nullptr) return spent;
  for (const BudgetNode* node : BudgetsWithHours(limits, ns)) {
    if (node->spec().hours->when_spent != WhenSpent::kTakeBack || node->enforcement != Enforcement::kDeny ||
        node != limits.stored_budgets().Find(node->budget.name))
      continue;
    for (const KeyLimit& key : node->hours) {
      if (SpentBy(limits, *node, key) >= key.amount) spent.emplace(key.resource, node->budget.name);
    }
  }
  return spent;
}

void CompareHours(const Limits& limits, const EntryKey& key, const HoursDemand& demand,
                  std::vector<Shortfall>& shortfalls, std::vector<std::string>& warnings) {
  const HoursJudge judge(limits, key, demand);
  const std::vector<const Node*> own = limits.BudgetsOf(key.ns);
  for (const BudgetNode* node : BudgetsWithHours(limits, key.ns)) {
    const Terms& below = (*std::ranges::find_if(own, [&](const Node* one) { return one->IsUnder(*node); }))->terms;
    const HoursSpec& spec = *node->spec().hours;
    Shortfall shortfall{node->terms.id, Shortfall::Bound::kHours,
                        spec.when_spent == WhenSpent::kWarn ? Enforcement::kWarn : node->enforcement, below.when_full,
                        below.id != node->terms.id ? below.id.name : ""};
    shortfall.returns_at = spec.PeriodAt(limits.seconds()).to;
    judge.Compare(*node, shortfall, warnings);
    // Another version of the Budget may have said the same.
    const auto same = [&](const Shortfall& other) {
      return other.OfHours() && other.id == shortfall.id && other.enforcement == shortfall.enforcement;
    };
    if (!shortfall.exceeded.empty() && std::ranges::none_of(shortfalls, same))
      shortfalls.push_back(std::move(shortfall));
  }
}

}  // namespace fedquota::quota
