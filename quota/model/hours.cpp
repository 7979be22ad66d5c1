#include "quota/model/hours.h"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <nlohmann/json.hpp>
#include <span>

#include "base/text.h"
#include "base/time.h"

namespace fedquota::quota {

namespace {

// The place of a field's text among the names, in any letter case.
size_t ReadChoice(const Field& field, std::span<const char* const> names, size_t usual) {
  if (!field) return usual;
  const auto found =
      std::ranges::find(names, Lowercase(Trimmed(field.Text())), [](const char* name) { return Lowercase(name); });
  if (found != names.end()) return found - names.begin();
  field.Reject(fmt::format("{} is none of {}", Quoted(field.Text()), fmt::join(names, ", ")));
  return usual;
}

Json ListOfHours(const ResourceList& list) {
  Json json = Json::object();
  for (const auto& [key, hours] : list) json[key] = FormatHours(hours);
  return json;
}

}  // namespace

int64_t HoursStatus::RunsOutAt(const std::string& key, int64_t now) const {
  if (Left(key).IsZero() || InUse(key).IsZero()) return 0;
  const double seconds = std::ceil(Left(key).ToDouble() / InUse(key).ToDouble() * kSecondsInHour);
  return seconds < static_cast<double>(period.to - now) ? now + std::llround(seconds) : 0;
}

void HoursStatus::Forecast(int64_t now) {
  runs_out_at = 0;
  for (const auto& [key, amount] : limit) {
    if (const int64_t end = RunsOutAt(key, now); end > 0 && (runs_out_at == 0 || end < runs_out_at)) runs_out_at = end;
  }
}

std::vector<KeyLimit> ReadHoursByKey(const Field& list, const ServedResources* served, Findings& findings) {
  for (const auto& [key, value] : list.Members()) {
    if (value.Text().ends_with('i'))
      value.Reject("is a number of hours, and of GiB-hours for bytes, so it takes no such suffix");
  }
  return ReadAmounts(list, served, findings, /*lenient=*/true);
}

std::optional<HoursSpec> ReadHours(const Field& hours, const ServedResources* served, Findings& findings) {
  if (!hours) return std::nullopt;
  CheckFields(hours, {"period", "timeZone", "limit", "whenSpent"}, "Budget");
  HoursSpec spec;
  spec.period = static_cast<CalendarUnit>(ReadChoice(hours["period"], kPeriodNames, static_cast<size_t>(spec.period)));
  spec.when_spent = static_cast<WhenSpent>(ReadChoice(hours["whenSpent"], kWhenSpentNames, 0));
  if (const Field zone = hours["timeZone"]; zone && IsTimeZone(zone.Text())) {
    spec.zone = zone.Text();
  } else if (zone) {
    zone.Reject(Quoted(zone.Text()) + " is not a time zone such as Europe/Berlin or UTC");
  }
  spec.limit = ReadHoursByKey(hours.Require("limit"), served, findings);
  return spec;
}

PastUse ReadPastUse(const Field& status) {
  PastUse past{std::nullopt, ReadStatusList(status["pastBorrowing"])};
  if (const Field hours = status["hours"]) {
    past.hours = {{hours["from"].Seconds(), hours["to"].Seconds()},
                  ReadStatusList(hours["limit"]),
                  ReadStatusList(hours["spent"]),
                  ReadStatusList(hours["inUse"]),
                  hours["runsOutAt"].Seconds()};
  }
  return past;
}

std::string FormatHours(Quantity hours) { return FormatNumber(hours.ToDouble(), 6); }

Json HoursJson(const HoursStatus& status) {
  ResourceList left;
  for (const auto& [key, limit] : status.limit) left[key] = status.Left(key);
  Json json = {{"from", FormatSeconds(status.period.from)},
               {"to", FormatSeconds(status.period.to)},
               {"limit", ListOfHours(status.limit)},
               {"spent", ListOfHours(status.spent)},
               {"left", ListOfHours(left)},
               {"inUse", ListOfHours(status.in_use)}};
  if (status.runs_out_at > 0) json["runsOutAt"] = FormatSeconds(status.runs_out_at);
  return json;
}

}  // namespace fedquota::quota
