#pragma once

#include <map>
#include <string>
#include <vector>

#include "base/json.h"
#include "cli/history/period.h"

namespace fedquota::cli {

struct Tariff {
  std::map<std::string, double> prices;  // by resource, for one unit and one hour
  std::string currency = "USD";
  std::string account = "fedquota";
};

// A period's rows in their units, as the table, the JSON and the CSV have them.
Json RowsJson(const Period& period, const Tariff& tariff);

// Each namespace counts once, under however many trees it is.
double CostOf(const Period& period, const Tariff& tariff);

// Formats a line of RFC 4180 CSV, in which a spreadsheet takes no cell for a formula.
std::string CsvLine(const std::vector<std::string>& cells);
std::string Csv(const Json& rows, double coverage);

// FOCUS is the FinOps Foundation's format for bills. `label` is the key that the rows are grouped by, if any.
std::string FocusHeader();
std::string FocusRows(const Period& day, const Tariff& tariff, const std::string& label);

}  // namespace fedquota::cli
