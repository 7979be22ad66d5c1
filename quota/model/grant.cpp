#include "quota/model/grant.h"

#include "base/text.h"
#include "base/time.h"

namespace fedquota::quota {

namespace {

std::optional<int64_t> ReadMoment(const Field& field) {
  if (!field) return std::nullopt;
  if (const auto time = ParseTimestamp(field.Text()))
    return std::chrono::floor<std::chrono::seconds>(*time).time_since_epoch().count();
  field.Reject(Quoted(field.Text()) + " is not a time such as 2027-01-11T09:00:00Z");
  return std::nullopt;
}

}  // namespace

Grant ReadGrant(const Field& object, const ServedResources* served, Findings& findings) {
  const Field given = object.Require("spec");
  CheckFields(given, {"budget", "from", "nominal", "hours", "start", "end", "reason"}, "Grant");
  const std::optional<int64_t> start = ReadMoment(given["start"]);
  const std::optional<int64_t> end = ReadMoment(given.Require("end"));
  GrantSpec spec{given.Require("budget").Text(),
                 given["from"].Text(),
                 ReadAmounts(given["nominal"], served, findings),
                 ReadHoursByKey(given["hours"], served, findings),
                 {start.value_or(object["metadata"]["creationTimestamp"].Seconds()), end.value_or(0)}};
  // A backup may bring back a Grant with no start, which is then created after its end.
  if (start && end && *end <= *start) given["end"].Reject("must be after the start, " + FormatSeconds(*start));
  if (given["from"] && spec.from == spec.budget)
    given["from"].Reject("must be another Budget than the one that gets the Grant");
  if (given && !given["nominal"] && !given["hours"]) given.Reject("a Grant needs nominal or hours");
  const Field status = object["status"];
  return {std::move(spec),
          object["metadata"]["generation"].Count().value_or(0),
          {status["phase"].Text(), status["message"].Text(), status["observedGeneration"].Count().value_or(0)}};
}

}  // namespace fedquota::quota
