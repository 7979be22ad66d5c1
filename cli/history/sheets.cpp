#include "cli/history/sheets.h"

#include <fmt/format.h>

#include <array>
#include <cmath>
#include <nlohmann/json.hpp>

#include "base/text.h"

namespace fedquota::cli {
namespace {

// A minute of a thousandth of a core still shows.
constexpr int kDecimals = 9;

double Rounded(double number) { return std::round(number * 1e9) / 1e9; }

using Cells = std::vector<std::pair<const char*, std::string>>;

// A pod is billed at its Flavor's price if that has one, so those hours are taken out of the resource's. With `once`,
// so are the hours that a row of another tree has too.
double BilledHours(const Period& period, const std::map<RowKey, Row>& rows, RowKey key, const Tariff& tariff,
                   bool once) {
  const auto hours_of = [&](const Row& row) { return once ? row.hours - row.repeated_hours : row.hours; };
  const std::string resource = key.resource;
  double hours = hours_of(rows.at(key));
  for (const auto& [flavor, of] : period.flavors) {
    key.resource = flavor;
    if (of == resource && tariff.prices.contains(flavor) && rows.contains(key)) hours -= hours_of(rows.at(key));
  }
  return std::max(hours, 0.0) / period.UnitOf(resource).size;
}

Cells FocusCells(const RowKey& key, double hours, const Period& day, const Tariff& tariff, const std::string& label) {
  const auto priced = tariff.prices.find(key.resource);
  const double price = priced == tariff.prices.end() ? 0 : priced->second;
  const std::string cost = FormatNumber(hours * price, kDecimals);
  const std::string quantity = FormatNumber(hours, kDecimals);
  const std::string_view name = day.UnitOf(key.resource).name;
  const std::string unit = name == "core" ? "Core-Hours" : name == "GiB" ? "GiB-Hours" : "Unit-Hours";
  const bool storage = key.resource.ends_with("requests.storage");
  const Span month = MonthOf(day.span);
  return {{"BilledCost", cost},
          {"EffectiveCost", cost},
          {"ListCost", cost},
          {"ContractedCost", cost},
          {"BillingCurrency", tariff.currency},
          {"BillingAccountId", tariff.account},
          {"BillingAccountName", tariff.account},
          {"BillingPeriodStart", FormatMoment(month.from)},
          {"BillingPeriodEnd", FormatMoment(month.to)},
          {"ChargePeriodStart", FormatMoment(day.span.from)},
          {"ChargePeriodEnd", FormatMoment(day.span.to)},
          {"ChargeCategory", "Usage"},
          {"ChargeClass", ""},
          {"ChargeDescription", key.resource},
          {"ChargeFrequency", "Usage-Based"},
          {"PricingQuantity", quantity},
          {"PricingUnit", unit},
          {"ConsumedQuantity", quantity},
          {"ConsumedUnit", unit},
          {"ListUnitPrice", FormatNumber(price, kDecimals)},
          {"ProviderName", tariff.account},
          {"PublisherName", tariff.account},
          {"InvoiceIssuerName", tariff.account},
          {"ServiceCategory", storage ? "Storage" : "Compute"},
          {"ServiceName", storage ? "Kubernetes volumes" : "Kubernetes"},
          {"SubAccountId", key.ns},
          {"SubAccountName", key.ns},
          {"Tags", key.label.empty() ? "" : DumpJson(Json{{label, key.label}})},
          {"x_Budget", key.budget.substr(0, key.budget.find(','))},
          {"x_Cluster", key.cluster},
          {"x_Resource", key.resource},
          {"x_Coverage", FormatNumber(day.covered_hours / HoursOf(day.span.length()), 4)}};
}

}  // namespace

Json RowsJson(const Period& period, const Tariff& tariff) {
  Json rows = Json::array();
  const std::map<RowKey, Row> by_tree = period.ByTree();
  for (const auto& [key, row] : by_tree) {
    const quota::Unit unit = period.UnitOf(key.resource);
    const double hours = row.hours / unit.size;
    const auto price = tariff.prices.find(key.resource);
    rows.push_back({{"namespace", key.ns},
                    {"budget", key.budget},
                    {"cluster", key.cluster},
                    {"label", key.label},
                    {"resource", key.resource},
                    {"unit", unit.name},
                    {"hours", Rounded(hours)},
                    {"peak", row.peak || hours == 0 ? Json(Rounded(row.peak.value_or(0) / unit.size)) : Json()},
                    {"mean", period.covered_hours > 0 ? Rounded(hours / period.covered_hours) : 0},
                    {"shareOfLimit", row.limit_hours > 0 ? Json(Rounded(row.limited_hours / row.limit_hours)) : Json()},
                    {"borrowedHours", Rounded(row.borrowed_hours / unit.size)},
                    {"subtreeHours", row.subtree_hours > 0 ? Json(Rounded(row.subtree_hours / unit.size)) : Json()},
                    {"denials", std::llround(row.denials)},
                    {"waitingHours", Rounded(row.waiting_hours)},
                    {"cost", price != tariff.prices.end()
                                 ? Json(Rounded(BilledHours(period, by_tree, key, tariff, false) * price->second))
                                 : Json()}});
  }
  return rows;
}

double CostOf(const Period& period, const Tariff& tariff) {
  double cost = 0;
  for (const auto& [key, row] : period.rows) {
    if (tariff.prices.contains(key.resource))
      cost += BilledHours(period, period.rows, key, tariff, true) * tariff.prices.at(key.resource);
  }
  return Rounded(cost);
}

std::string CsvLine(const std::vector<std::string>& cells) {
  std::vector<std::string> written;
  for (const std::string& cell : cells) {
    std::string text = Printable(cell);
    if (const std::string_view start = Trimmed(text).substr(0, 1); start.find_first_of("=+-@") == 0)
      text.insert(0, "'");
    if (text.find_first_of(",;\"") != std::string::npos) {
      for (size_t at = text.find('"'); at != std::string::npos; at = text.find('"', at + 2)) text.insert(at, "\"");
      text = fmt::format("\"{}\"", text);
    }
    written.push_back(std::move(text));
  }
  return fmt::format("{}\n", fmt::join(written, ","));
}

std::string Csv(const Json& rows, double coverage) {
  static constexpr std::array kMembers = {"namespace",     "budget",  "cluster",      "label",        "resource",
                                          "unit",          "hours",   "peak",         "mean",         "shareOfLimit",
                                          "borrowedHours", "denials", "waitingHours", "subtreeHours", "cost"};
  std::vector<std::string> cells(kMembers.begin(), kMembers.end());
  cells.emplace_back("coverage");
  std::string text = CsvLine(cells);
  for (const Json& row : rows) {
    cells.clear();
    for (const char* member : kMembers)
      cells.push_back(row[member].is_number() ? FormatNumber(row[member], kDecimals) : TextAt(row, {member}));
    cells.push_back(FormatNumber(coverage, 4));
    text += CsvLine(cells);
  }
  return text;
}

std::string FocusHeader() {
  std::vector<std::string> names;
  for (const auto& [name, cell] : FocusCells({}, 0, {{Moment(), Moment(std::chrono::hours(1))}}, {}, ""))
    names.emplace_back(name);
  return CsvLine(names);
}

std::string FocusRows(const Period& day, const Tariff& tariff, const std::string& label) {
  std::string text;
  for (const auto& [key, row] : day.rows) {
    const double hours = Rounded(BilledHours(day, day.rows, key, tariff, true));
    if (hours == 0 || (!tariff.prices.empty() && !tariff.prices.contains(key.resource))) continue;
    std::vector<std::string> cells;
    for (auto& [name, cell] : FocusCells(key, hours, day, tariff, label)) cells.push_back(std::move(cell));
    text += CsvLine(cells);
  }
  return text;
}

}  // namespace fedquota::cli
