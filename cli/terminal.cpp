#include "cli/terminal.h"

#include <algorithm>
#include <iostream>
#include <nlohmann/json.hpp>

#include "kube/yaml.h"
#include "quota/text.h"

namespace fedquota::cli {
namespace {

size_t Width(const std::string& utf8) {
  return std::count_if(utf8.begin(), utf8.end(),
                       [](char c) { return (static_cast<unsigned char>(c) & 0xc0U) != 0x80; });
}

}  // namespace

int Fail(const std::string& message) {
  std::cerr << "error: " << quota::Printable(message) << '\n';
  return kFailure;
}

void Warn(const std::string& message) { std::cerr << "warning: " << quota::Printable(message) << '\n'; }

void PrintStructured(const Json& value, const std::string& format) {
  std::cout << (format == "yaml" ? kube::ToYaml(value)
                                 : value.dump(2, ' ', true, Json::error_handler_t::replace) + '\n');
}

void Table::Add(std::vector<std::string> cells) {
  for (std::string& cell : cells) cell = quota::Printable(cell);
  rows_.push_back({std::move(cells), ""});
}

void Table::AddNote(const std::string& text) { rows_.back().notes += "  " + quota::Printable(text) + '\n'; }

std::string Table::Render() const {
  constexpr size_t kGap = 3;
  std::vector<size_t> widths;
  for (const Row& row : rows_) {
    widths.resize(std::max(widths.size(), row.cells.size()));
    for (size_t i = 0; i < row.cells.size(); ++i) widths[i] = std::max(widths[i], Width(row.cells[i]));
  }
  std::string text;
  for (const Row& row : rows_) {
    std::string line;
    for (size_t i = 0; i < row.cells.size(); ++i)
      line.append(row.cells[i]).append(widths[i] - Width(row.cells[i]) + kGap, ' ');
    text.append(line, 0, line.find_last_not_of(' ') + 1).append("\n").append(row.notes);
  }
  return text;
}

}  // namespace fedquota::cli
