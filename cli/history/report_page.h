#pragma once

#include <vector>

#include "cli/history/period.h"
#include "cli/history/sheets.h"
#include "cli/page/page.h"

namespace fedquota::cli {

// Adds the charts of a report, whose span these parts make up.
void AddReportCharts(const Period& whole, const std::vector<Period>& parts, const Tariff& tariff, Page& page);

}  // namespace fedquota::cli
