#include "cli/simulate/sheet.h"

#include <csv.h>
#include <fmt/format.h>

#include <algorithm>

#include "base/text.h"

namespace fedquota::cli {

namespace {

// The header is looked for in this much of the file.
constexpr size_t kHeadBytes = 65'536;

struct Parsed {
  std::vector<Sheet::Row> rows;
  Sheet::Row next{1};
  bool after_return = false;
  bool whole = false;
};

Parsed Parse(std::string_view text, char separator) {
  const auto cell = [](void* bytes, size_t size, void* parsed) {
    static_cast<Parsed*>(parsed)->next.cells.emplace_back(Trimmed({static_cast<const char*>(bytes), size}));
  };
  const auto row = [](int end, void* state) {
    Parsed& parsed = *static_cast<Parsed*>(state);
    if (std::exchange(parsed.after_return, end == '\r') && end == '\n' && parsed.next.cells.empty()) return;
    Sheet::Row ended = std::exchange(parsed.next, {parsed.next.line + 1});
    if (!std::ranges::all_of(ended.cells, &std::string::empty)) parsed.rows.push_back(std::move(ended));
  };
  csv_parser parser{};
  csv_init(&parser, CSV_STRICT | CSV_STRICT_FINI | CSV_REPALL_NL);
  csv_set_delim(&parser, separator);
  Parsed parsed;
  parsed.whole = csv_parse(&parser, text.data(), text.size(), cell, row, &parsed) == text.size() &&
                 csv_fini(&parser, cell, row, &parsed) == 0;
  csv_free(&parser);
  return parsed;
}

size_t CountIn(const Sheet::Row& row, const std::vector<std::string>& columns) {
  return std::ranges::count_if(
      columns, [&](const std::string& name) { return std::ranges::count(row.cells, name, Lowercase) > 0; });
}

}  // namespace

Result<Sheet> ReadSheet(std::string_view text, const std::vector<std::string>& columns) {
  if (text.starts_with("PK\x03\x04")) return Failure("it is a workbook; save it as CSV");
  if (text.find('\0') != std::string_view::npos)
    return Failure("it is not UTF-8 text, and may be UTF-16; save it as CSV in UTF-8");
  text = WithoutByteOrderMark(text);
  Sheet sheet;
  for (const char separator : {',', ';', '\t', '|'}) {
    for (Sheet::Row& row : Parse(text.substr(0, kHeadBytes), separator).rows) {
      if (CountIn(row, columns) > CountIn(sheet.header, columns)) sheet = {separator, std::move(row)};
    }
  }
  for (const std::string& name : columns) {
    if (CountIn(sheet.header, {name}) == 0)
      return Failure(fmt::format("it has no column {}; its header needs {}", name, Join(columns, ", ")));
  }
  Parsed parsed = Parse(text, sheet.separator);
  if (!parsed.whole)
    return Failure(fmt::format("row {}: a quotation mark is not closed, or stands inside a cell that is not quoted",
                               parsed.next.line));
  sheet.rows = std::move(parsed.rows);
  std::erase_if(sheet.rows, [&](const Sheet::Row& row) { return row.line <= sheet.header.line; });
  return sheet;
}

}  // namespace fedquota::cli
