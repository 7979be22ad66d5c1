#include "kube/timestamps.h"

#include <fmt/chrono.h>

namespace fedquota::kube {

using std::chrono::system_clock;

std::string FormatTimestamp(system_clock::time_point time, bool micro) {
  const auto fraction =
      std::chrono::duration_cast<std::chrono::microseconds>(time.time_since_epoch()).count() % 1'000'000;
  return fmt::format("{:%Y-%m-%dT%H:%M:%S}{}Z", fmt::gmtime(system_clock::to_time_t(time)),
                     micro ? fmt::format(".{:06}", fraction) : "");
}

}  // namespace fedquota::kube
