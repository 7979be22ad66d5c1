#include "cli/history/history.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <thread>

#include "base/calendar.h"
#include "base/text.h"
#include "cli/history/scrapes.h"
#include "metrics/usage.h"
#include "quota/model/resource_names.h"

namespace fedquota::cli {
namespace {

using std::chrono::milliseconds;
using Series = Prometheus::Series;

// Every ready replica has this one, so it shows when there is data.
constexpr const char* kMarker = "usage_dropped_series";

// No scrape interval is longer.
constexpr std::chrono::minutes kMargin{10};

// Prometheus takes the steps of a subquery at the multiples of its step.
int64_t StepsIn(const Span& span, milliseconds step) {
  return span.to.time_since_epoch() / step - span.from.time_since_epoch() / step;
}

std::string Over(const char* function, const std::string& selector, const Span& span) {
  return fmt::format("{}_over_time({}[{}ms])", function, selector, span.length().count());
}

std::vector<std::string> Matchers(const Question& question, bool of_resources) {
  std::vector<std::string> matchers;
  if (!question.namespaces.empty()) matchers.push_back(OneOf("namespace", question.namespaces));
  if (of_resources && !question.resources.empty()) matchers.push_back(OneOf("resource", question.resources));
  return matchers;
}

// The metrics of quotas and Budgets have their keys as they are spelt there.
std::string CountedName(const Series& series) { return quota::ClassifyQuotaKey(series["resource"]).resource; }

}  // namespace

// The queries about one part of a day. After an error it asks nothing more.
class History::Part {
 public:
  // Each step stands for `hours_of_step`.
  Part(History& history, const Span& span, milliseconds step, double hours_of_step)
      : prometheus_(history.prometheus_),
        question_(history.question_),
        step_(step),
        hours_of_step_(hours_of_step),
        period_{span} {}

  // `denials` has what each counter has added in it.
  kube::Result<Period> Read(const Counts& denials) && {
    EachHours(fmt::format("count(count({}))", Fresh(kMarker, {})),
              [&](const Series& /*series*/, double hours) { period_.covered_hours = hours; });
    ReadUsage();
    ReadFlavorsAndHours();
    ReadLimits();
    ReadShares();
    ReadRefusals(denials);
    if (error_) return kube::Failure(*error_);
    return std::move(period_);
  }

 private:
  void Each(const std::string& expression, Moment time, const std::function<void(const Series&)>& take) {
    if (error_) return;
    const kube::Result<std::vector<Series>> answer = prometheus_.Query(expression, time);
    if (!answer) error_ = answer.error();
    if (answer) std::ranges::for_each(*answer, take);
  }

  // The range ends on a step and begins between two, so it has the same steps whether or not its start is included.
  void EachOverSteps(const char* function, const std::string& expression,
                     const std::function<void(const Series&)>& take) {
    const int64_t steps = StepsIn(period_.span, step_);
    if (steps == 0) return;
    Each(fmt::format("{}_over_time(({})[{}ms:{}ms])", function, expression, (step_ * steps - step_ / 2).count(),
                     step_.count()),
         Moment(step_ * (period_.span.to.time_since_epoch() / step_)), take);
  }

  void EachHours(const std::string& expression, const std::function<void(const Series&, double)>& take) {
    EachOverSteps("sum", expression, [&](const Series& series) { take(series, series.value() * hours_of_step_); });
  }

  // By itself, Prometheus lets the last sample before one of its own outages stand for 5 minutes.
  std::string Fresh(const std::string& metric, std::vector<std::string> matchers) const {
    return fmt::format("({0} and last_over_time({0}[{1}ms]))", prometheus_.Select(metric, std::move(matchers)),
                       LifeOfScrape(step_).count());
  }

  std::string Amounts(const std::string& metric) const { return Fresh(metric, Matchers(question_, true)); }

  // What pods use has a series only where it differs from the charge.
  std::string Measured(const std::vector<std::string>& more = {}) const {
    std::vector<std::string> matchers = Matchers(question_, true);
    matchers.insert(matchers.end(), more.begin(), more.end());
    if (question_.reserved) return Fresh("usage", matchers);
    return fmt::format("(({} or {}) > 0)", Fresh("usage_running", matchers), Fresh("usage", matchers));
  }

  std::vector<std::string> LabelMatchers() const {
    std::vector<std::string> matchers = Matchers(question_, false);
    matchers.push_back(OneOf("label", {question_.by_label}));
    return matchers;
  }

  // Each replica is added up by itself first. They are scraped at different moments, so one may show room where
  // another has not yet seen it leave.
  std::string Grouped(std::string expression) const {
    std::vector<std::string> labels = {"resource"};
    std::vector<std::string> others = {"member", "tree"};
    if (question_.by_cluster)
      expression = fmt::format(R"re(label_replace({}, "cluster", "$1", "member", "(.+)"))re", expression);
    (question_.by_namespace ? labels : others).emplace_back("namespace");
    (question_.by_budget ? labels : others).emplace_back("budget");
    (question_.by_cluster ? labels : others).emplace_back("cluster");
    if (!question_.by_label.empty()) {
      labels.emplace_back("value");
      // For a moment two replicas may disagree on a label.
      expression = fmt::format(
          "({}) * on (namespace) group_left (value) (topk by (namespace) (1, max by (namespace, value) {}) or on "
          "(namespace) max by (namespace) ({}))",
          expression, Fresh("namespace_label", LabelMatchers()),
          prometheus_.Select("namespace_info", Matchers(question_, false)));
    }
    return fmt::format("max by ({}) (sum without ({}) ({}))", Join(labels, ", "), Join(others, ", "), expression);
  }

  static RowKey KeyOf(const Series& series) {
    return {series["namespace"], series["budget"], series["cluster"] == metrics::kNoMember ? "" : series["cluster"],
            series["value"], series["resource"]};
  }
  Row& RowOf(const Series& series) { return period_.rows[KeyOf(series)]; }

  void Sum(const std::string& expression, double Row::*figure) {
    EachHours(Grouped(expression), [&](const Series& series, double hours) { RowOf(series).*figure = hours; });
  }

  void ReadUsage() {
    Sum(Measured(), &Row::hours);
    Sum(Amounts("usage_borrowed"), &Row::borrowed_hours);
    EachOverSteps("max", Grouped(Measured()), [&](const Series& series) { RowOf(series).peak = series.value(); });
    size_t trees = 1;
    for (const auto& [key, row] : period_.rows)
      trees = std::max<size_t>(trees, std::ranges::count(key.budget, ',') + 1);
    if (trees == 1) return;
    // Peaks do not add up, so each series is repeated for each of its Budgets.
    std::vector<std::string> copies;
    for (size_t tree = 0; tree < trees; ++tree) {
      const std::string pattern = fmt::format("(?:[^,]*,){{{}}}([^,]*).*", tree);
      copies.push_back(fmt::format(
          R"re(label_replace(label_replace({}, "tree", "{}$1", "budget", "(.*)"), "budget", "$1", "budget", "{}"))re",
          Measured({fmt::format("budget=~\"{}\"", pattern)}), tree, pattern));
    }
    EachOverSteps("max", Grouped('(' + Join(copies, " or ") + ')'),
                  [&](const Series& series) { period_.peaks_in_trees[KeyOf(series)] = series.value(); });
  }

  void ReadFlavorsAndHours() {
    const auto last = [&](const char* metric) { return Over("last", prometheus_.Select(metric), period_.span); };
    Each("max by (flavor, resource) (" + last("flavor_info") + ')', period_.span.to,
         [&](const Series& series) { period_.flavors[series["flavor"]] = series["resource"]; });
    const std::string left = fmt::format("min by (budget, resource) ({} - {})", Fresh("budget_time_limit_seconds", {}),
                                         Fresh("budget_time_spent_seconds", {}));
    EachOverSteps("last", left, [&](const Series& series) {
      if (Asked(CountedName(series)))
        period_.hours_left[{"", series["budget"], CountedName(series)}] =
            std::max(series.value(), 0.0) / kSecondsInHour;
    });
  }

  // A cluster's part of a group has no limit.
  void ReadShares() {
    if (question_.by_cluster) return;
    if (!question_.by_budget || question_.by_namespace || !question_.by_label.empty() ||
        !question_.namespaces.empty()) {
      Sum(Amounts("usage_limit"), &Row::limit_hours);
      Sum(fmt::format("{} and on (namespace, resource) {}", Measured(),
                      prometheus_.Select("usage_limit", Matchers(question_, true))),
          &Row::limited_hours);
      return;
    }
    for (const auto& [metric, figure] :
         {std::pair{"budget_capacity", &Row::limit_hours}, {"budget_used", &Row::limited_hours}}) {
      EachHours("max by (budget, resource) " + Fresh(metric, {}),
                [this, figure = figure](const Series& series, double hours) {
                  if (const std::string resource = CountedName(series); Asked(resource))
                    period_.rows[{"", series["budget"], "", "", resource}].*figure = hours;
                });
    }
    if (!question_.reserved) AddUpSubtrees();
    for (auto& [key, row] : period_.rows) row.subtree_hours = row.limited_hours;
  }

  // A Budget's own metric is of the room that is held, so the use of its subtree comes from its namespaces.
  void AddUpSubtrees() {
    std::map<std::string, std::string> parents;
    Each("max by (budget, parent) (" + Over("last", prometheus_.Select("budget_namespaces"), period_.span) + ')',
         period_.span.to, [&](const Series& series) { parents[series["budget"]] = series["parent"]; });
    for (auto& [key, row] : period_.rows) row.limited_hours = 0;
    for (const auto& [key, row] : period_.ByTree()) {
      RowKey above = key;
      for (size_t depth = 0; !above.budget.empty() && depth < quota::kMaxBudgetDepth;
           ++depth, above.budget = parents[above.budget]) {
        if (period_.rows.contains(above) && (period_.rows.at(above).limit_hours > 0 || depth > 0))
          period_.rows.at(above).limited_hours += row.hours;
      }
    }
  }

  bool Asked(const std::string& resource) const {
    return question_.resources.empty() || std::ranges::count(question_.resources, resource) > 0;
  }

  void ReadLimits() {
    const auto each = [&](const char* function, const char* metric, double LimitUse::*figure) {
      const auto take = [&](const Series& series) {
        const LimitKey key = series["quota"].empty()
                                 ? LimitKey{"", series["budget"], CountedName(series)}
                                 : LimitKey{series["namespace"], series["quota"], CountedName(series)};
        if (!Asked(key.resource) || (figure != &LimitUse::least_limit && !period_.limits.contains(key))) return;
        LimitUse& use = period_.limits[key];
        use.*figure = figure == &LimitUse::least_limit && use.least_limit > 0
                          ? std::min(use.least_limit, series.value())
                          : std::max(use.*figure, series.value());
        use.parent = series["parent"];
      };
      Each(fmt::format("{} by (namespace, quota, budget, parent, resource) ({})", function,
                       Over(function, prometheus_.Select(metric), period_.span)),
           period_.span.to, take);
    };
    each("min", "quota_limit", &LimitUse::least_limit);
    each("max", "quota_used", &LimitUse::peak);
    each("min", "budget_capacity", &LimitUse::least_limit);
    each("max", "budget_used", &LimitUse::peak);
    each("max", "budget_lent", &LimitUse::most_lent);
  }

  // By namespace: the value of a label that it had for longest.
  std::map<std::string, std::string> Usual(const std::string& selector, const std::string& label) {
    std::map<std::string, std::string> values;
    Each(fmt::format("topk by (namespace) (1, sum by (namespace, {}) ({}))", label,
                     Over("count", selector, period_.span)),
         period_.span.to, [&](const Series& series) { values[series["namespace"]] = series[label]; });
    return values;
  }

  void ReadRefusals(const Counts& denials) {
    for (const auto& [key, count] : denials) period_.refusals[std::get<0>(key)].denials[std::get<1>(key)] += count;
    EachHours("max by (namespace) " + Fresh("queue_waiting", Matchers(question_, false)),
              [&](const Series& series, double hours) { period_.refusals[series["namespace"]].waiting_hours = hours; });
    if (period_.refusals.empty()) return;
    auto budgets = Usual(prometheus_.Select("namespace_info", Matchers(question_, false)), "budget");
    auto values = question_.by_label.empty() ? decltype(budgets)()
                                             : Usual(prometheus_.Select("namespace_label", LabelMatchers()), "value");
    for (auto& [ns, refusals] : period_.refusals) {
      refusals.budgets = budgets[ns];
      RowKey key{question_.by_namespace ? ns : "", question_.by_budget ? refusals.budgets : "", "", values[ns], ""};
      if (refusals.waiting_hours > 0) period_.rows[key].waiting_hours += refusals.waiting_hours;
      for (const auto& [resource, count] : refusals.denials) {
        key.resource = resource;
        period_.rows[key].denials += count;
      }
    }
  }

  Prometheus& prometheus_;
  const Question& question_;
  const milliseconds step_;
  const double hours_of_step_;
  Period period_;
  std::optional<kube::Error> error_;
};

kube::Result<> History::InParts(const Span& span, const std::function<kube::Result<>(const Span&)>& read) {
  for (Moment from = span.from; from < span.to;) {
    const Span part{from, std::min(from + parts_.longest(), span.to)};
    kube::Result<> done = read(part);
    if (done) {
      from = part.to;
      parts_.Succeeded(part.length());
      continue;
    }
    const std::optional<Duration> pause = parts_.Failed(part.length(), done.error());
    if (!pause) return done;
    std::this_thread::sleep_for(*pause);
  }
  return {};
}

kube::Result<> History::CheckLabels(const Span& span) {
  const kube::Result<std::vector<Series>> checks =
      prometheus_.Query(Over("last", prometheus_.Select("label_check"), span), span.to);
  if (!checks) return kube::Failure(checks.error());
  for (const std::string label : metrics::kLabelsOfBills) {
    if (checks->empty() && prometheus_.Matches(label))
      return kube::Failure("--match would leave out usage, since fedquota's own series have the label " + label +
                           "; use another, such as job");
  }
  for (const Series& check : *checks) {
    for (const std::string label : metrics::kLabelsOfBills) {
      // The label member stands in for cluster, which many stacks use for themselves.
      if (check[label] == metrics::kLabelCheck || label == "cluster" ||
          ((label == "label" || label == "value") && question_.by_label.empty()))
        continue;
      const bool renamed = check["exported_" + label] == metrics::kLabelCheck;
      return kube::Failure(
          fmt::format("the monitoring stack has {} fedquota's label {}, so the figures would be wrong; {}",
                      renamed                ? "renamed"
                      : check[label].empty() ? "dropped"
                                             : "overwritten",
                      label, renamed ? "scrape it with honor_labels: true" : "give its own label another name"));
    }
  }
  return {};
}

kube::Result<History::Counts> History::ReadCounts(const Span& span) {
  const std::string counters =
      Over("max", prometheus_.Select("namespace_denials_total", Matchers(question_, true)), span);
  return prometheus_.Query(fmt::format("max by (namespace, resource, run) ({})", counters), span.to)
      .map([](const std::vector<Series>& all) {
        Counts counts;
        for (const Series& series : all)
          counts[{series["namespace"], series["resource"], series["run"]}] = series.value();
        return counts;
      });
}

kube::Result<> History::ReadFirstCounts(const Span& span) {
  counts_.emplace();
  return InParts(span, [&](const Span& part) {
    return ReadCounts(part).map([&](const Counts& counts) {
      for (const auto& [key, count] : counts) (*counts_)[key] = count;
    });
  });
}

kube::Result<> History::ReadScrapes(Period& day, Scrapes& scrapes) {
  const Span& span = day.span;
  return InParts({span.from - kMargin, span.to + kMargin}, [&](const Span& part) {
    return prometheus_.Query(fmt::format("{}[{}ms]", prometheus_.Select(kMarker), part.length().count()), part.to)
        .map([&](const std::vector<Series>& all) {
          for (const Series& series : all) {
            const std::string replica = fmt::format("{}", series.labels);
            for (const auto& [time, dropped] : series.samples) {
              scrapes.Add(replica, time);
              if (time > span.from && time <= span.to) day.dropped_series = std::max(day.dropped_series, dropped);
            }
          }
        });
  });
}

kube::Result<Period> History::Read(const Span& span) {
  Period day{span};
  Scrapes scrapes;
  kube::Result<> read = ReadScrapes(day, scrapes);
  if (!read) return kube::Failure(read.error());
  const std::optional<milliseconds> interval = scrapes.Interval();
  const milliseconds step = std::max({interval.value_or(milliseconds()), question_.least_step, milliseconds(2)});
  day.gaps = interval ? scrapes.Gaps(span, *interval) : std::vector{span};
  if (!interval) return day;
  read = CheckLabels({span.from - kMargin, span.to + kMargin});
  if (!read) return kube::Failure(read.error());

  // The counters as they stood at the start or, after a gap there, at each replica's first scrape.
  if (!counts_) {
    const bool late = !day.gaps.empty() && day.gaps.front().from == span.from;
    read = ReadFirstCounts(
        {span.from - std::chrono::hours(24), late ? day.gaps.front().to + *interval * 5 / 4 : span.from});
    if (!read) return kube::Failure(read.error());
  }
  // A span that is shorter than a step may have none, and then goes by the last before it.
  const Span stepped = StepsIn(span, step) > 0 ? span : Span{span.to - step, span.to};
  const double hours_of_step = HoursOf(span.length()) / static_cast<double>(StepsIn(stepped, step));
  read = InParts(stepped, [&](const Span& part) {
    return ReadCounts(part).and_then([&](const Counts& counts) {
      Counts added;
      for (const auto& [key, count] : counts) {
        if (const double more = count - (*counts_)[key]; more > 0) added[key] = more;
      }
      return Part(*this, part, step, hours_of_step).Read(added).map([&](const Period& figures) {
        day.Add(figures);
        for (const auto& [key, more] : added) (*counts_)[key] += more;
      });
    });
  });
  return read.map([&] { return std::move(day); });
}

}  // namespace fedquota::cli
