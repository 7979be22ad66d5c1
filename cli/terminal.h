#pragma once

#include <map>
#include <string>
#include <vector>

#include "base/json.h"
#include "quota/model/tally.h"

namespace fedquota::cli {

// Exit codes.
inline constexpr int kSuccess = 0;
inline constexpr int kFailure = 1;
inline constexpr int kBadUsage = 2;
inline constexpr int kNo = 3;      // the question was answered, and the answer is no
inline constexpr int kUnsure = 4;  // yes, as far as the caller may read

// These write one line to standard error. Fail returns kFailure.
int Fail(const std::string& message);
void Warn(const std::string& message);

// Writes the text to standard output as a single printable line.
void PrintLine(const std::string& text);

// `format` is "json" or "yaml".
void PrintStructured(const Json& value, const std::string& format);

enum class Color { kNone = 0, kRed = 31, kGreen = 32, kYellow = 33 };

bool PrintsToTerminal();

// The text in colour, if standard output is a terminal and NO_COLOR is not set.
std::string Painted(const std::string& text, Color color);

// A progress line on standard error is rewritten in place and erased at the end. Only a terminal gets it.
class Progress {
 public:
  Progress() = default;
  Progress(const Progress&) = delete;
  Progress& operator=(const Progress&) = delete;
  ~Progress();

  void Show(const std::string& text);

 private:
  bool shown_ = false;
};

// Rows in aligned columns, as kubectl prints them. Cells are made printable.
class Table {
 public:
  explicit Table(std::vector<std::string> header) { Add(std::move(header)); }

  void Add(std::vector<std::string> cells);
  // The header and the rows.
  std::vector<std::vector<std::string>> Cells() const;
  // A line under the last row, outside the columns.
  void AddNote(const std::string& text);
  // Colours one cell of the last row.
  void Paint(size_t column, Color color) { rows_.back().colors[column] = color; }
  std::string Render() const;

 private:
  struct Row {
    std::vector<std::string> cells;
    std::string notes;
    std::map<size_t, Color> colors{};
  };
  std::vector<Row> rows_;
};

}  // namespace fedquota::cli
