#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "base/calendar.h"

namespace fedquota::cli {

// An amount over some time.
struct Step {
  TimeSpan time;
  double value = 0;
};

// A filled curve, with a dashed line for its limit.
struct Chart {
  std::string title;
  std::string unit;
  std::vector<Step> amounts{};
  std::vector<Step> limits{};
};

// A Page is an HTML page that loads nothing and has no script. All text that it is given stays text.
class Page {
 public:
  // The charts cover `time`. Their axes show dates, or with `from_zero` the time since its start.
  Page(std::string title, const std::string& subtitle, TimeSpan time, bool from_zero = false);

  // Large figures, each with its name.
  void AddFacts(const std::vector<std::pair<std::string, std::string>>& facts);
  // Each of these three adds nothing if it has nothing to show.
  void AddCharts(const std::string& heading, const std::string& note, std::vector<Chart> charts);
  // The first row is the header, and the first `names` columns are not numbers.
  void AddTable(const std::string& heading, const std::vector<std::vector<std::string>>& rows, size_t names);
  void AddList(const std::string& heading, const std::vector<std::string>& items);

  std::string Render() const;

 private:
  std::string Draw(const Chart& chart) const;
  std::string LabelOf(int64_t seconds) const;

  const std::string title_;
  const TimeSpan time_;
  const bool from_zero_;
  std::string body_;
};

}  // namespace fedquota::cli
