#include "cli/terminal.h"

#include <fmt/core.h>
#include <unistd.h>
#include <utf8proc.h>

#include <algorithm>
#include <cstdlib>
#include <iostream>
#include <nlohmann/json.hpp>

#include "base/text.h"
#include "kube/yaml.h"
#include "quota/model/resource_names.h"

namespace fedquota::cli {
namespace {

// The columns that printable text takes in a terminal.
size_t Width(const std::string& utf8) {
  std::vector<utf8proc_int32_t> codes(utf8.size());
  const auto count = utf8proc_decompose(reinterpret_cast<const utf8proc_uint8_t*>(utf8.data()), std::ssize(utf8),
                                        codes.data(), std::ssize(codes), {});
  size_t width = 0;
  for (utf8proc_ssize_t i = 0; i < count; ++i) width += utf8proc_charwidth(codes[i]);
  return width;
}

bool IsTerminal(int descriptor) {
  const char* term = std::getenv("TERM");
  return isatty(descriptor) != 0 && (term == nullptr || std::string_view(term) != "dumb");
}

constexpr const char* kEraseLine = "\r\x1b[K";

}  // namespace

int Fail(const std::string& message) {
  std::cerr << "error: " << Printable(message) << '\n';
  return kFailure;
}

void Warn(const std::string& message) { std::cerr << "warning: " << Printable(message) << '\n'; }

void PrintLine(const std::string& text) { std::cout << Printable(text) << '\n'; }

void PrintStructured(const Json& value, const std::string& format) {
  std::cout << (format == "yaml" ? kube::ToYaml(value)
                                 : value.dump(2, ' ', true, Json::error_handler_t::replace) + '\n');
}

bool PrintsToTerminal() { return IsTerminal(STDOUT_FILENO); }

std::string Painted(const std::string& text, Color color) {
  if (color == Color::kNone || !IsTerminal(STDOUT_FILENO)) return text;
  const char* no_color = std::getenv("NO_COLOR");
  if (no_color != nullptr && *no_color != 0) return text;
  return fmt::format("\x1b[{}m{}\x1b[0m", static_cast<int>(color), text);
}

Progress::~Progress() {
  if (shown_) std::cerr << kEraseLine;
}

void Progress::Show(const std::string& text) {
  shown_ = IsTerminal(STDERR_FILENO);
  // A line that wraps could not be erased.
  if (shown_) std::cerr << kEraseLine << Printable(text.substr(0, 78));
}

void Table::Add(std::vector<std::string> cells) {
  for (std::string& cell : cells) cell = Printable(cell);
  rows_.push_back({std::move(cells), ""});
}

std::vector<std::vector<std::string>> Table::Cells() const {
  std::vector<std::vector<std::string>> cells;
  std::ranges::transform(rows_, std::back_inserter(cells), &Row::cells);
  return cells;
}

void Table::AddNote(const std::string& text) { rows_.back().notes += "  " + Printable(text) + '\n'; }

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
    for (size_t i = 0; i < row.cells.size(); ++i) {
      const Color color = row.colors.contains(i) ? row.colors.at(i) : Color::kNone;
      line.append(Painted(row.cells[i], color)).append(widths[i] - Width(row.cells[i]) + kGap, ' ');
    }
    text.append(line, 0, line.find_last_not_of(' ') + 1).append("\n").append(row.notes);
  }
  return text;
}

}  // namespace fedquota::cli
