#include "cli/simulate/jobs.h"

#include <absl/time/time.h>
#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <regex>

#include "base/calendar.h"
#include "base/text.h"
#include "cli/history/report.h"
#include "cli/simulate/sheet.h"
#include "quota/model/spelling.h"

namespace fedquota::cli {

namespace {

constexpr size_t kMaxJobs = 2'000'000;
// From then on a number of seconds is a date, in 2001.
constexpr int64_t kFirstDate = 1'000'000'000;
// In 2128, which leaves a clock of nanoseconds room for any wait.
constexpr int64_t kMostSeconds = 5'000'000'000;
// A spreadsheet saves the dates from 2000 to 2099 as these numbers if their cells have no format.
constexpr TimeSpan kDayNumbers{36'526, 73'051};

bool IsNumber(const std::string& text) {
  return !text.empty() && text.find_first_not_of("0123456789.") == std::string::npos;
}

// A spreadsheet may write 1.5 as "1,5", and 1500 as "1,500" or "1.500".
Result<quota::Quantity> AmountIn(std::string text, char separator) {
  const size_t mark = text.find_first_of(",.");
  const bool groups = mark != std::string::npos && mark > 0 && mark <= 3 && text.front() != '0' &&
                      text.size() - mark == 4 && IsNumber(text.substr(mark + 1));
  if (groups && (text[mark] == ',' || separator == ';'))
    return Failure(
        Quoted(text) +
        " may have a decimal mark or a thousands separator; save numbers without grouping, and without three decimals");
  if (std::ranges::count(text, ',') == 1 && text.find('.') == std::string::npos) text[mark] = '.';
  Result<quota::Quantity> amount = quota::Quantity::Parse(text);
  if (!amount) return Failure(Quoted(text) + " is not a number");
  if (amount->IsNegative()) return Failure(Quoted(text) + " is negative");
  return amount;
}

Result<int64_t> SecondsIn(const std::string& text, char separator) {
  return AmountIn(text, separator).and_then([&](quota::Quantity amount) -> Result<int64_t> {
    if (amount > quota::Quantity::Of(kMostSeconds))
      return Failure(Quoted(text) + " is too large for a number of seconds");
    return std::llround(amount.ToDouble());
  });
}

bool LooksLikeNumber(const std::string& text) {
  return text.find_first_not_of("0123456789.,eE+", text.starts_with('-') ? 1 : 0) == std::string::npos &&
         std::ranges::count(text, '.') < 2;
}

// Seconds, "1h30m", or a clock's "1:30:00", which Slurm may write with days in front: "2-01:30:00".
Result<int64_t> LengthIn(const std::string& text, char separator) {
  static const std::regex kClock(R"((?:(\d{1,4})-)?(\d{1,6}):(\d\d):(\d\d))");
  if (LooksLikeNumber(text)) return SecondsIn(text, separator);
  if (std::smatch parts; text.size() < 32 && std::regex_match(text, parts, kClock)) {
    const auto part = [&](size_t number) { return IntegerIn(parts.str(number)); };
    return part(1) * kSecondsInDay + part(2) * kSecondsInHour + part(3) * 60 + part(4);
  }
  if (const Result<Duration> length = ParseDuration(Lowercase(text)))
    return std::chrono::ceil<std::chrono::seconds>(*length).count();
  return Failure(Quoted(text) + " is none of seconds, a duration such as 1h30m, and H:MM:SS");
}

// A time with no zone is in UTC.
Result<int64_t> DateIn(const std::string& text) {
  for (const std::string date : {"%E4Y-%m-%d", "%E4Y/%m/%d", "%d.%m.%E4Y", "%d %b %E4Y", "%d-%b-%E4Y", "%b %d, %E4Y"}) {
    for (const char* time :
         {"%ET%H:%M:%E*S%Ez", "%ET%H:%M:%E*S", " %H:%M:%E*S", " %H:%M:%E*S%Ez", " %H:%M", "%ET%H:%M", ""}) {
      if (absl::Time parsed; absl::ParseTime(date + time, text, &parsed, nullptr)) {
        const int64_t seconds = absl::ToUnixSeconds(parsed);
        if (seconds < 0 || seconds > kMostSeconds) return Failure(Quoted(text) + " is not between 1970 and 2128");
        return seconds;
      }
    }
  }
  if (text.find('/') < 3)
    return Failure(Quoted(text) + " may have its day or its month first; write it as 2026-11-01 09:30:00");
  return Failure(Quoted(text) + " is neither a number of seconds nor a time such as 2026-11-01 09:30:00");
}

class JobReader {
 public:
  JobReader(const Sheet& sheet, const std::set<std::string>& budgets)
      : separator_(sheet.separator), budgets_(budgets) {}

  Result<> ReadHeader(const Sheet::Row& header) {
    for (const std::string& title : header.cells) {
      std::string name = Lowercase(title);
      std::erase_if(name, [](char c) { return c == ' ' || c == '_' || c == '-'; });
      const auto own = {"submitted", "budget", "duration", "maxruntime", "priority", "preemptible"};
      if (std::ranges::count(own, name) == 0) name = ResourceOfFlag(Lowercase(title)).value_or("");
      if (name.empty() && !title.empty())
        read_.warnings.push_back(
            fmt::format("the column {} is no resource, and is left out{}", Quoted(title), quota::SuggestKey(title)));
      if (!name.empty() && std::ranges::count(columns_, name) > 0)
        return Failure(fmt::format("it has the column {} twice", Quoted(title)));
      columns_.push_back(std::move(name));
    }
    return {};
  }

  Result<> ReadRow(const Sheet::Row& row, const Sheet::Row& header) {
    if (std::any_of(row.cells.begin() + std::min(std::ssize(row.cells), std::ssize(columns_)), row.cells.end(),
                    std::not_fn(&std::string::empty)))
      return Failure(fmt::format("row {} has more cells than the header", row.line));
    PastJob& job = read_.jobs.emplace_back();
    for (size_t i = 0; i < columns_.size(); ++i) {
      const Result<> read = ReadCell(columns_[i], i < row.cells.size() ? row.cells[i] : "", job);
      if (!read) return Failure(fmt::format("row {}, column {}: {}", row.line, header.cells[i], read.error()));
    }
    return {};
  }

  Result<PastJobs> Take() && {
    std::ranges::stable_sort(read_.jobs, {}, &PastJob::submitted);
    if (numbers_ == true && kDayNumbers.Has(read_.jobs.front().submitted) &&
        kDayNumbers.Has(read_.jobs.back().submitted))
      return Failure(
          "the numbers in the column submitted may be seconds or a spreadsheet's days; format them as dates, or count "
          "seconds from 0");
    if (const auto idle = std::ranges::count_if(read_.jobs, [](const PastJob& job) { return job.request.empty(); });
        idle > 0 && idle < std::ssize(read_.jobs))
      read_.warnings.push_back(fmt::format("{} of its jobs ask for no resource", idle));
    read_.dated = read_.jobs.front().submitted >= kFirstDate;
    return std::move(read_);
  }

 private:
  Result<> ReadCell(const std::string& column, const std::string& text, PastJob& job) {
    const bool required = column == "submitted" || column == "budget" || column == "duration";
    if (text.empty() || column.empty()) return required ? Failure("it is empty") : Result<>();
    if (column == "submitted") return ReadSubmitted(text, job);
    if (column == "duration") return LengthIn(text, separator_).map([&](int64_t seconds) { job.duration = seconds; });
    if (column == "maxruntime")
      return LengthIn(text, separator_).map([&](int64_t seconds) {
        job.limit = seconds > 0 ? std::optional(seconds) : std::nullopt;
      });
    if (column == "budget") {
      // No name of an object has a capital letter.
      job.budget = Lowercase(text);
      if (budgets_.contains(job.budget)) return {};
      const std::optional<std::string> nearest = Nearest(job.budget, {budgets_.begin(), budgets_.end()}, 2);
      return Failure(fmt::format("there is no Budget {}{}", Quoted(text), quota::Suggestion(nearest)));
    }
    if (column == "priority") {
      job.priority = IntegerIn(text);
      return std::to_string(job.priority) == text ? Result<>() : Failure(Quoted(text) + " is not a whole number");
    }
    if (column != "preemptible")
      return AmountIn(text, separator_).map([&](quota::Quantity amount) { job.request.Add(column, amount); });
    const std::string word = Lowercase(text);
    job.preemptible = word == "true" || word == "yes" || word == "1";
    return job.preemptible || word == "false" || word == "no" || word == "0"
               ? Result<>()
               : Failure(Quoted(text) + " is neither true nor false");
  }

  Result<> ReadSubmitted(const std::string& text, PastJob& job) {
    const bool number = LooksLikeNumber(text);
    if (!numbers_) numbers_ = number;
    if (numbers_ != number)
      return Failure(Quoted(text) + (number ? " is a number, while the first job has a date"
                                            : " is not a number, as the first job has"));
    return (number ? SecondsIn(text, separator_) : DateIn(text)).map([&](int64_t seconds) { job.submitted = seconds; });
  }

  const char separator_;
  const std::set<std::string>& budgets_;
  std::vector<std::string> columns_;  // empty for one that is left out
  std::optional<bool> numbers_;
  PastJobs read_;
};

}  // namespace

Result<PastJobs> ReadJobs(std::string_view csv, const std::set<std::string>& budgets) {
  const Result<Sheet> sheet = ReadSheet(csv, {"submitted", "budget", "duration"});
  if (!sheet) return Failure(sheet.error());
  if (sheet->rows.empty()) return Failure("it has no job");
  if (sheet->rows.size() > kMaxJobs) return Failure(fmt::format("it has more than {} jobs", kMaxJobs));
  JobReader reader(*sheet, budgets);
  Result<> read = reader.ReadHeader(sheet->header);
  for (auto row = sheet->rows.begin(); read && row != sheet->rows.end(); ++row)
    read = reader.ReadRow(*row, sheet->header);
  return read.and_then([&] { return std::move(reader).Take(); });
}

}  // namespace fedquota::cli
