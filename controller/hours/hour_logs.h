#pragma once

#include <map>
#include <optional>
#include <string>

#include "controller/api.h"

namespace fedquota::controller {

inline kube::Resource HourLogResource() { return {"fedquota.io", "v1alpha1", "hourlogs"}; }

// The stored HourLogs.
struct StoredHours {
  quota::Timesheet timesheet{};
  std::map<int64_t, std::string> versions{};  // the resourceVersion of each day
  Json latest{};                              // the HourLog of the day that was booked last, or null
};

// A log that cannot be read is an error that names it, since its hours would be given away.
kube::Result<StoredHours> ReadHourLogs(const kube::Client& client);

}  // namespace fedquota::controller
