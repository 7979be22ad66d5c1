#pragma once

#include <string>
#include <vector>

#include "quota/json.h"

namespace fedquota::cli {

using quota::Json;

// Exit codes.
inline constexpr int kSuccess = 0;
inline constexpr int kFailure = 1;
inline constexpr int kBadUsage = 2;

// These write one line to standard error. Fail returns kFailure.
int Fail(const std::string& message);
void Warn(const std::string& message);

// `format` is "json" or "yaml".
void PrintStructured(const Json& value, const std::string& format);

// Rows in aligned columns, as kubectl prints them. Cells are made printable.
class Table {
 public:
  explicit Table(std::vector<std::string> header) { Add(std::move(header)); }

  void Add(std::vector<std::string> cells);
  // A line under the last row, outside the columns.
  void AddNote(const std::string& text);
  std::string Render() const;

 private:
  struct Row {
    std::vector<std::string> cells;
    std::string notes;
  };
  std::vector<Row> rows_;
};

}  // namespace fedquota::cli
