#include "controller/hours/hour_logs.h"

#include <fmt/format.h>

namespace fedquota::controller {

kube::Result<StoredHours> ReadHourLogs(const kube::Client& client) {
  StoredHours stored;
  std::string fault;
  const auto page = [&](const Json& items) {
    for (const Json& log : items) {
      const std::string name = TextAt(log, {"metadata", "name"});
      const Result<int64_t> day = stored.timesheet.Load(At(log, {"spec"}));
      if (!day || name != FormatDate(*day * kSecondsInDay)) {
        fault = fmt::format("HourLog {} cannot be read, because {}", name, day ? "it is of another day" : day.error());
        continue;
      }
      stored.versions[*day] = TextAt(log, {"metadata", "resourceVersion"});
      if (*day == stored.timesheet.latest()) stored.latest = log;
    }
  };
  const kube::Result<std::string> listed = client.List(HourLogResource().Path(), page);
  if (!listed) return kube::Failure(listed.error());
  if (!fault.empty()) return kube::Failure(fault);
  return stored;
}

}  // namespace fedquota::controller
