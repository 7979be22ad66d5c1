#pragma once

#include <string>
#include <vector>

#include "base/result.h"

namespace fedquota::cli {

// The cells of a CSV file, from its header on. Empty rows are left out.
struct Sheet {
  struct Row {
    size_t line = 0;  // counts rows, as a spreadsheet does
    std::vector<std::string> cells{};
  };

  char separator = ',';
  Row header{};
  std::vector<Row> rows{};
};

// The header is the first row that has all of `columns`, in any letter case, so a title may stand above it. The
// separator is the comma, the semicolon, the tab or the bar: whichever gives such a row.
Result<Sheet> ReadSheet(std::string_view text, const std::vector<std::string>& columns);

}  // namespace fedquota::cli
