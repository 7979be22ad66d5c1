#include "cli/history/report.h"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <iostream>
#include <nlohmann/json.hpp>

#include "base/text.h"
#include "base/time.h"
#include "cli/history/advice.h"
#include "cli/history/history.h"
#include "cli/history/logged.h"
#include "cli/history/report_page.h"
#include "cli/history/sheets.h"
#include "cli/query/figures.h"
#include "cli/terminal.h"
#include "quota/model/resource_names.h"

namespace fedquota::cli {
namespace {

using std::chrono::milliseconds;

constexpr std::chrono::days kLongestSpan{5 * 366};
// Of gaps and of advice, as text. The JSON has all.
constexpr size_t kMostLines = 10;

struct Order {
  Span span;
  Question question;
  Tariff tariff;
};

Result<Span> SpanOf(const ReportOptions& options) {
  const Moment now = std::chrono::floor<milliseconds>(std::chrono::system_clock::now());
  const Result<Moment> from = ParseMoment(options.from);
  if (!from) return Failure("--from " + from.error());
  const Result<Moment> to = options.to.empty() ? now : ParseMoment(options.to);
  if (!to) return Failure("--to " + to.error());
  if (*from >= *to) return Failure("--from must be before --to; a date stands for its first moment in UTC");
  if (*from >= now) return Failure("--from is in the future");
  const Span span{*from, std::min(*to, now)};
  if (span.length() > kLongestSpan) return Failure("a report covers five years at most");
  return span;
}

Result<Question> QuestionOf(const ReportOptions& options) {
  Question question;
  for (const std::string& by : options.by) {
    const std::string word = Lowercase(by);
    question.by_namespace |= word == "namespace";
    question.by_budget |= word == "budget";
    question.by_cluster |= word == "cluster";
    if (word == "namespace" || word == "budget" || word == "cluster") continue;
    if (!(word.starts_with("label:") || word.starts_with("label=")) || !IsQualifiedName(by.substr(6)))
      return Failure("--by " + Quoted(by) + " is none of namespace, budget, cluster and label:KEY");
    if (!question.by_label.empty()) return Failure("--by takes one label at most");
    question.by_label = by.substr(6);
  }
  question.namespaces = options.namespaces;
  question.reserved = options.measure == "reserved";
  const bool only_budgets =
      !question.by_namespace && !question.by_cluster && question.by_label.empty() && question.namespaces.empty();
  if (options.prometheus.url.empty() && (!only_budgets || question.reserved))
    return Failure(
        "--prometheus is required, but for --by budget alone, which can go by the hours that fedquota keeps");
  for (const std::string& text : options.resources) {
    const Result<std::string> resource = ResourceOfFlag(text);
    if (!resource) return Failure("--resource " + resource.error());
    question.resources.push_back(*resource);
  }
  const Result<Duration> step = ParseDuration(options.step);
  if (!step || *step > std::chrono::hours(24))
    return Failure("--step " + (step ? "is longer than a day" : step.error()));
  question.least_step = std::chrono::ceil<milliseconds>(*step);
  return question;
}

Result<Tariff> TariffOf(const ReportOptions& options) {
  Tariff tariff{{}, options.currency, options.account};
  if (Trimmed(options.account).empty()) return Failure("--account must not be empty");
  if (options.currency.size() != 3 ||
      options.currency.find_first_not_of("ABCDEFGHIJKLMNOPQRSTUVWXYZ") != std::string::npos)
    return Failure("--currency " + Quoted(options.currency) + " is not a code such as USD or EUR");
  for (const std::string& text : options.prices) {
    const size_t equals = std::min(text.find('='), text.size());
    const Result<std::string> resource = ResourceOfFlag(text.substr(0, equals));
    if (!resource) return Failure("--price " + resource.error());
    // A suffix would turn 5m into 0.005.
    const std::string number(Trimmed(text.substr(std::min(equals + 1, text.size()))));
    const Result<quota::Quantity> price = quota::Quantity::Parse(number);
    if (!price || number.find_first_not_of("0123456789.") != std::string::npos)
      return Failure("--price " + Quoted(text) + " is not RESOURCE=PRICE, such as cpu=0.03");
    if (!tariff.prices.emplace(*resource, price->ToDouble()).second)
      return Failure("--price names " + *resource + " twice");
  }
  return tariff;
}

Result<Order> OrderOf(const ReportOptions& options) {
  return SpanOf(options).and_then([&](const Span& span) {
    return QuestionOf(options).and_then([&](const Question& question) {
      return TariffOf(options).map([&](const Tariff& tariff) { return Order{span, question, tariff}; });
    });
  });
}

double CoverageOf(const Period& period) { return std::min(period.covered_hours / HoursOf(period.span.length()), 1.0); }

std::vector<std::string> WarningsOf(const Period& period, const Order& order) {
  std::vector<std::string> warnings;
  for (const Span& gap : period.gaps) {
    if (warnings.size() == kMostLines) break;
    warnings.push_back(fmt::format("there is a gap in the data from {} to {}, and nothing is counted for it",
                                   FormatMoment(gap.from), FormatMoment(gap.to)));
  }
  if (period.gaps.size() > kMostLines)
    warnings.push_back(fmt::format("there are {} more gaps; -o json lists them", period.gaps.size() - kMostLines));
  if (period.dropped_series > 0)
    warnings.push_back(
        fmt::format("up to {} series were left out of the metrics, so usage or labels may be missing; docs/metrics.md "
                    "has the bounds",
                    FormatNumber(period.dropped_series, 0)));
  std::set<std::string> unused(order.question.resources.begin(), order.question.resources.end());
  for (const auto& [resource, price] : order.tariff.prices) unused.insert(resource);
  for (const auto& [key, row] : period.rows) unused.erase(key.resource);
  for (const std::string& resource : unused)
    warnings.push_back(fmt::format("nothing in the report has used {}; is it spelt right?", resource));
  const bool prices_flavors =
      std::ranges::any_of(order.tariff.prices, [](const auto& price) { return quota::IsFlavorKey(price.first); });
  if (prices_flavors && period.flavors.empty())
    warnings.emplace_back("the data does not say which resource each Flavor is of, so a price for both counts twice");
  std::set<std::string> unpriced;
  for (const auto& [key, row] : period.rows) {
    const auto flavor = period.flavors.find(key.resource);
    if (prices_flavors && row.hours > 0 && flavor != period.flavors.end() &&
        !order.tariff.prices.contains(key.resource) && !order.tariff.prices.contains(flavor->second))
      unpriced.insert(key.resource);
  }
  for (const std::string& flavor : unpriced)
    warnings.push_back(fmt::format("{} was used, and neither it nor its resource has a price", flavor));
  return warnings;
}

bool IsShown(const Json& row) {
  return !IsMinor(row["resource"]) || !row["shareOfLimit"].is_null() || !row["cost"].is_null() || row["denials"] != 0;
}

std::string Figure(const Json& number, int decimals = 2) {
  if (number.is_null() || number == 0) return "-";
  return FormatNumber(number, number < 0.1 ? decimals + 2 : decimals);
}

Table TableOf(const Json& report, const Order& order) {
  const Question& question = order.question;
  std::vector<std::string> header;
  std::vector<const char*> groups;
  for (const auto& [member, title, asked] : {std::tuple{"namespace", "NAMESPACE", question.by_namespace},
                                             {"budget", "BUDGET", question.by_budget},
                                             {"cluster", "CLUSTER", question.by_cluster},
                                             {"label", question.by_label.c_str(), !question.by_label.empty()}}) {
    if (!asked) continue;
    groups.push_back(member);
    header.emplace_back(title);
  }
  header.insert(header.end(), {"RESOURCE", "HOURS", "PEAK", "MEAN", "OF LIMIT", "BORROWED", "DENIALS", "WAITED"});
  const bool priced = !order.tariff.prices.empty();
  const Json& rows = report["rows"];
  const bool nested = std::any_of(rows.begin(), rows.end(),
                                  [](const Json& row) { return row["subtreeHours"].is_number() && row["hours"] == 0; });
  if (nested) header.emplace_back("WITH THOSE BELOW");
  if (priced) header.push_back(order.tariff.currency);
  Table table(header);
  for (const Json& row : rows) {
    if (question.resources.empty() && !IsShown(row)) continue;
    std::vector<std::string> cells;
    cells.reserve(header.size());
    for (const char* member : groups) cells.push_back(Cell(row, member));
    const Json& share = row["shareOfLimit"];
    cells.insert(cells.end(), {Cell(row, "resource") + (row["unit"] == "GiB" ? " (GiB)" : ""), Figure(row["hours"]),
                               Figure(row["peak"]), Figure(row["mean"]),
                               share.is_null() ? "-" : FormatNumber(share.get<double>() * 100, 0) + '%',
                               Figure(row["borrowedHours"]), Figure(row["denials"]), Figure(row["waitingHours"])});
    if (nested) cells.push_back(Figure(row["subtreeHours"]));
    if (priced) cells.push_back(row["cost"].is_null() ? "-" : fmt::format("{:.2f}", row["cost"].get<double>()));
    table.Add(std::move(cells));
  }
  return table;
}

Table HoursLeftOf(const Json& report) {
  Table table({"BUDGET", "RESOURCE", "HOURS LEFT"});
  for (const Json& row : report["hoursLeft"])
    table.Add({Cell(row, "budget"), Cell(row, "resource"), FormatNumber(row["hours"], 2)});
  return table;
}

std::string HeadlineOf(const Json& report) {
  return fmt::format("From {} to {}, with data for {}% of that time", Cell(report, "from"), Cell(report, "to"),
                     FormatNumber(std::floor(report["coverage"].get<double>() * 1000) / 10, 1));
}

void PrintPage(const Json& report, const Order& order, const Period& whole, const std::vector<Period>& parts) {
  const Question& question = order.question;
  Page page(question.reserved ? "Room held" : "Resources used", HeadlineOf(report),
            {SecondsOf(whole.span.from), SecondsOf(whole.span.to)});
  if (report.contains("cost"))
    page.AddFacts({{"Cost", fmt::format("{:.2f} {}", report["cost"].get<double>(), order.tariff.currency)}});
  page.AddList("Warnings", report["warnings"]);
  AddReportCharts(whole, parts, order.tariff, page);
  const std::vector<std::vector<std::string>> cells = TableOf(report, order).Cells();
  page.AddTable("Totals", cells, std::ranges::find(cells.front(), "HOURS") - cells.front().begin());
  page.AddTable("Hours left at the end", HoursLeftOf(report).Cells(), 2);
  std::vector<std::string> advice;
  for (const Json& item : report["advice"]) advice.push_back(item["message"]);
  page.AddList("To act on", advice);
  std::cout << page.Render();
}

void PrintTable(const Json& report, const Order& order) {
  const bool priced = !order.tariff.prices.empty();
  PrintLine(HeadlineOf(report));
  std::cout << '\n' << TableOf(report, order).Render();
  if (priced) PrintLine(fmt::format("In all: {:.2f} {}", report["cost"].get<double>(), order.tariff.currency));
  const Json& advice = report["advice"];
  if (!advice.empty()) std::cout << "\nTo act on:\n";
  for (size_t i = 0; i < std::min(advice.size(), kMostLines); ++i) PrintLine("- " + Cell(advice[i], "message"));
  if (advice.size() > kMostLines) PrintLine(fmt::format("-o json has {} more.", advice.size() - kMostLines));
}

Json ReportJson(const Period& whole, const Order& order, const Advice& advice) {
  Json report = {{"from", FormatMoment(whole.span.from)},
                 {"to", FormatMoment(whole.span.to)},
                 {"coverage", std::round(CoverageOf(whole) * 1e9) / 1e9},
                 {"measure", order.question.reserved ? "reserved" : "used"},
                 {"gaps", Json::array()},
                 {"rows", RowsJson(whole, order.tariff)},
                 {"advice", advice.ToJson(whole, order.question.namespaces)}};
  for (const Span& gap : whole.gaps)
    report["gaps"].push_back({{"from", FormatMoment(gap.from)},
                              {"to", FormatMoment(gap.to)},
                              {"seconds", static_cast<double>(gap.length().count()) / 1e3}});
  Json& left = report["hoursLeft"] = Json::array();
  for (const auto& [key, hours] : whole.hours_left)
    left.push_back({{"budget", key.name}, {"resource", key.resource}, {"hours", hours}});
  if (!order.tariff.prices.empty())
    report.update({{"cost", CostOf(whole, order.tariff)}, {"currency", order.tariff.currency}});
  return report;
}

// A report's figures, in all and by the parts that they were read in.
struct Gathered {
  Period whole;
  Advice advice{};
  std::string focus = FocusHeader();
  std::vector<Period> parts{};  // only for a page
  std::vector<std::string> warnings{};
};

// A page of a few days or less gets finer steps than days.
std::vector<Span> PartsOf(const Span& span, bool finer) {
  constexpr int kSteps = 48;
  const milliseconds step =
      std::max<milliseconds>(std::chrono::ceil<std::chrono::seconds>(span.length() / kSteps), std::chrono::seconds(2));
  if (!finer || step > std::chrono::hours(3)) return DaysOf(span);
  std::vector<Span> parts;
  for (Moment from = span.from; from < span.to; from = parts.back().to)
    parts.push_back({from, span.to - from < 2 * step ? span.to : from + step});
  return parts;
}

kube::Result<Gathered> Gather(const ReportOptions& options, const Order& order, bool finer,
                              const std::function<kube::Result<Period>(const Span&)>& read) {
  Gathered figures{{order.span}};
  for (Progress progress; const Span& span : PartsOf(order.span, finer)) {
    progress.Show("Reading " + FormatMoment(span.from).substr(0, 10));
    kube::Result<Period> part = read(span);
    if (!part) return kube::Failure(part.error());
    figures.whole.Add(*part);
    figures.advice.AddDay(*part);
    if (options.output == "focus") figures.focus += FocusRows(*part, order.tariff, order.question.by_label);
    if (options.output == "html") figures.parts.push_back(std::move(*part));
  }
  // Room counts as idle only if it was so for a day, or else throughout.
  if (finer && figures.parts.size() > DaysOf(order.span).size()) {
    figures.advice = {};
    figures.advice.AddDay(figures.whole);
  }
  figures.warnings = WarningsOf(figures.whole, order);
  return figures;
}

kube::Result<Gathered> AskPrometheus(const ReportOptions& options, const Order& order) {
  Result<Prometheus> prometheus = Prometheus::Connect(options.prometheus);
  if (!prometheus) return kube::Failure(prometheus.error());
  History history(*prometheus, order.question);
  kube::Result<Gathered> figures =
      Gather(options, order, options.output == "html", [&](const Span& span) { return history.Read(span); });
  if (!figures) return figures;
  if (figures->whole.covered_hours == 0)
    return kube::Failure(
        "Prometheus has no usage from fedquota for that time. It must scrape a ready replica, and keep its data for "
        "long enough");
  for (const std::string& warning : prometheus->warnings()) figures->warnings.push_back("Prometheus: " + warning);
  return figures;
}

kube::Result<Gathered> AskHourLogs(const ReportOptions& options, const Order& order) {
  const kube::Result<LoggedHours> logged = LoggedHours::Load(options.cluster, order.question);
  if (!logged) return kube::Failure(logged.error());
  kube::Result<Gathered> figures = Gather(options, order, false, [&](const Span& span) { return logged->Read(span); });
  if (figures->whole.covered_hours == 0)
    return kube::Failure(
        "fedquota has kept no hours of that time. It keeps them for 13 months, while there is a Budget");
  if (logged->Divides(order.span))
    figures->warnings.emplace_back(
        "hours are kept by day, so a part of a day gets its share by time; --prometheus is exact to a scrape");
  if (options.to.empty()) figures->whole.hours_left = logged->hours_left();
  return figures;
}

}  // namespace

Result<std::string> ResourceOfFlag(const std::string& text) {
  const std::string name(Trimmed(text));
  for (const std::string& key : {name, "requests." + name}) {
    if (const quota::QuotaKey found = quota::ClassifyQuotaKey(key); found.support == quota::KeySupport::kEnforced)
      return found.resource;
  }
  return Failure(Quoted(text) + " is not a resource that is counted, such as cpu or nvidia.com/gpu");
}

int RunReport(const ReportOptions& options) {
  const Result<Order> order = OrderOf(options);
  if (!order) {
    Fail(order.error());
    return kBadUsage;
  }
  const kube::Result<Gathered> figures =
      options.prometheus.url.empty() ? AskHourLogs(options, *order) : AskPrometheus(options, *order);
  if (!figures) return Fail(figures.error().message);
  const Period& whole = figures->whole;
  std::ranges::for_each(figures->warnings, Warn);
  Json report = ReportJson(whole, *order, figures->advice);
  report["warnings"] = figures->warnings;
  if (options.output == "table") {
    PrintTable(report, *order);
  } else if (options.output == "html") {
    PrintPage(report, *order, whole, figures->parts);
  } else if (options.output == "json" || options.output == "yaml") {
    PrintStructured(report, options.output);
  } else {
    std::cout << (options.output == "csv" ? Csv(report["rows"], CoverageOf(whole)) : figures->focus);
  }
  return kSuccess;
}

}  // namespace fedquota::cli
