#include "cli/page/page.h"

#include <absl/strings/str_replace.h>
#include <fmt/format.h>

#include <algorithm>
#include <cmath>

#include "base/text.h"

namespace fedquota::cli {

namespace {

constexpr size_t kMaxCharts = 60;
// A chart's plot, within a picture of 360 by 150.
constexpr double kLeft = 44;
constexpr double kWidth = 308;
constexpr double kTop = 8;
constexpr double kHeight = 120;

constexpr const char* kStyle = R"css(
:root{color-scheme:light dark;--ink:#1c2330;--soft:#5d6878;--rule:#dde2ea;--paper:#fff;--use:#2f6fd0;--limit:#b8431f}
@media(prefers-color-scheme:dark){:root{--ink:#e6eaf1;--soft:#9aa5b6;--rule:#333c4b;--paper:#14181f;--use:#6aa3f8;--limit:#f0915f}}
body{font:15px/1.45 system-ui,sans-serif;color:var(--ink);background:var(--paper);max-width:1160px;margin:32px auto;padding:0 20px}
h1{font-size:26px;margin:0}h2{font-size:18px;margin:36px 0 4px}p{color:var(--soft);margin:4px 0 12px}
dl{display:flex;flex-wrap:wrap;gap:12px 44px;margin:24px 0}dt{color:var(--soft)}dd{margin:0;font-size:26px;font-weight:600}
.charts{display:grid;grid-template-columns:repeat(auto-fill,minmax(300px,1fr));gap:16px 24px}
figure{margin:0;min-width:0;break-inside:avoid}figcaption{font-weight:600;overflow-wrap:anywhere}small{font-weight:400;color:var(--soft)}
svg{width:100%;display:block}text{font-size:11px;fill:var(--soft)}line{stroke:var(--rule)}
.amount{fill:var(--use);fill-opacity:.55}.limit{fill:none;stroke:var(--limit);stroke-width:1.5;stroke-dasharray:5 3}
rect{fill:transparent}rect:hover{fill:var(--ink);fill-opacity:.12}
.table{overflow-x:auto}table{border-collapse:collapse;font-variant-numeric:tabular-nums}
th,td{padding:5px 18px 5px 0;border-bottom:1px solid var(--rule);text-align:right}th{color:var(--soft);font-weight:500}.name{text-align:left}
)css";

std::string Escaped(std::string_view text) {
  return absl::StrReplaceAll(Printable(text),
                             {{"&", "&amp;"}, {"<", "&lt;"}, {">", "&gt;"}, {"\"", "&quot;"}, {"'", "&#39;"}});
}

// A round number that is no less, and whose half is round too.
double RoundedUp(double most) {
  if (most <= 0) return 1;
  const double power = std::pow(10, std::floor(std::log10(most)));
  const auto steps = {1.0, 1.2, 1.6, 2.0, 3.0, 4.0, 5.0, 6.0, 8.0, 10.0};
  return power * *std::ranges::find_if(steps, [&](double step) { return step == 10 || step * power >= most; });
}

std::string Short(double number) {
  if (number >= 1e6) return FormatNumber(number / 1e6, 1) + 'M';
  return number >= 1e4 ? FormatNumber(number / 1e3, 1) + 'k' : FormatNumber(number, number < 1 ? 4 : 1);
}

}  // namespace

Page::Page(std::string title, const std::string& subtitle, TimeSpan time, bool from_zero)
    : title_(std::move(title)),
      time_{time.from, std::max(time.to, time.from + 1)},
      from_zero_(from_zero),
      body_(fmt::format("<h1>{}</h1>\n<p>{}</p>\n", Escaped(title_), Escaped(subtitle))) {}

void Page::AddFacts(const std::vector<std::pair<std::string, std::string>>& facts) {
  body_ += "<dl>";
  for (const auto& [name, figure] : facts)
    body_ += fmt::format("<div><dt>{}</dt><dd>{}</dd></div>", Escaped(name), Escaped(figure));
  body_ += "</dl>\n";
}

std::string Page::LabelOf(int64_t seconds) const {
  const bool days = time_.to - time_.from > 3 * kSecondsInDay;
  const auto since = static_cast<double>(seconds - time_.from);
  if (from_zero_)
    return days ? "day " + FormatNumber(since / kSecondsInDay, 1) : FormatNumber(since / kSecondsInHour, 2) + " h";
  if (days) return FormatDate(seconds);
  const std::string time = FormatSeconds(seconds);
  return time_.to - time_.from > kSecondsInHour ? time.substr(5, 5) + ' ' + time.substr(11, 5) : time.substr(11, 8);
}

std::string Page::Draw(const Chart& chart) const {
  double most = 0;
  for (const auto* steps : {&chart.amounts, &chart.limits}) {
    for (const Step& step : *steps) most = std::max(most, step.value);
  }
  most = RoundedUp(most);
  const auto x = [&](int64_t seconds) {
    return kLeft +
           kWidth * std::clamp(static_cast<double>(seconds - time_.from) / static_cast<double>(time_.to - time_.from),
                               0.0, 1.0);
  };
  const auto y = [&](double value) { return kTop + kHeight * (1 - value / most); };
  std::string svg = fmt::format(R"(<svg viewBox="0 0 360 150" role="img" aria-label="{}">)",
                                Escaped(chart.title + ", " + chart.unit));
  for (const double value : {0.0, most / 2, most}) {
    svg += fmt::format(
        R"(<line x1="{0}" x2="{1}" y1="{2:.1f}" y2="{2:.1f}"/><text x="{3}" y="{4:.1f}" text-anchor="end">{5}</text>)",
        kLeft, kLeft + kWidth, y(value), kLeft - 5, y(value) + 4, Short(value));
  }
  for (const auto& [seconds, anchor] :
       {std::pair{time_.from, "start"}, {(time_.from + time_.to) / 2, "middle"}, {time_.to, "end"}})
    svg += fmt::format(R"(<text x="{:.1f}" y="144" text-anchor="{}">{}</text>)", x(seconds), anchor, LabelOf(seconds));
  std::string area;
  std::string tips;
  for (const Step& step : chart.amounts) {
    if (step.value <= 0) continue;
    area += fmt::format("M{:.1f} {}V{:.1f}H{:.1f}V{}Z", x(step.time.from), y(0), y(step.value), x(step.time.to), y(0));
    tips += fmt::format(R"(<rect x="{:.1f}" y="{}" width="{:.1f}" height="{}"><title>{}: {}</title></rect>)",
                        x(step.time.from), kTop, x(step.time.to) - x(step.time.from), kHeight, LabelOf(step.time.from),
                        Short(step.value));
  }
  std::string line;
  for (const Step* before = nullptr; const Step& step : chart.limits) {
    const bool joins = before != nullptr && before->time.to == step.time.from;
    line += fmt::format("{}{:.1f} {:.1f}H{:.1f}", joins ? 'L' : 'M', x(step.time.from), y(step.value), x(step.time.to));
    before = &step;
  }
  return fmt::format(R"({}<path class="amount" d="{}"/><path class="limit" d="{}"/>{}</svg>)", svg, area, line, tips);
}

void Page::AddCharts(const std::string& heading, const std::string& note, std::vector<Chart> charts) {
  if (charts.empty()) return;
  const std::string cut =
      charts.size() > kMaxCharts ? fmt::format(" These are the first {} of {}.", kMaxCharts, charts.size()) : "";
  charts.resize(std::min(charts.size(), kMaxCharts));
  body_ += fmt::format("<h2>{}</h2>\n<p>{}</p>\n<div class=\"charts\">\n", Escaped(heading), Escaped(note + cut));
  for (const Chart& chart : charts)
    body_ += fmt::format("<figure><figcaption>{} <small>{}</small></figcaption>{}</figure>\n", Escaped(chart.title),
                         Escaped(chart.unit), Draw(chart));
  body_ += "</div>\n";
}

void Page::AddTable(const std::string& heading, const std::vector<std::vector<std::string>>& rows, size_t names) {
  if (rows.size() < 2) return;
  body_ += fmt::format("<h2>{}</h2>\n<div class=\"table\"><table>\n", Escaped(heading));
  for (const std::vector<std::string>& row : rows) {
    body_ += "<tr>";
    for (size_t i = 0; i < row.size(); ++i)
      body_ += fmt::format("<{0}{1}>{2}</{0}>", &row == rows.data() ? "th" : "td", i < names ? " class=\"name\"" : "",
                           Escaped(row[i]));
    body_ += "</tr>\n";
  }
  body_ += "</table></div>\n";
}

void Page::AddList(const std::string& heading, const std::vector<std::string>& items) {
  if (items.empty()) return;
  body_ += fmt::format("<h2>{}</h2>\n<ul>", Escaped(heading));
  for (const std::string& item : items) body_ += fmt::format("<li>{}</li>", Escaped(item));
  body_ += "</ul>\n";
}

std::string Page::Render() const {
  return fmt::format(R"(<!doctype html>
<html lang="en">
<head>
<meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<meta http-equiv="Content-Security-Policy" content="default-src 'none'; style-src 'unsafe-inline'">
<title>{}</title>
<style>{}</style>
</head>
<body>
{}</body>
</html>
)",
                     Escaped(title_), kStyle, body_);
}

}  // namespace fedquota::cli
