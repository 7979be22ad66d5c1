#pragma once

#include "service/admissions.h"
#include "service/dispatch.h"
#include "service/leadership.h"
#include "service/reports.h"
#include "service/timekeeping.h"
#include "service/upkeep.h"
#include "service/watches.h"

namespace fedquota::service {

// All that the controller and the webhook see of quota/, with one face for each kind of caller. Any thread may call
// it. It does no I/O beyond the store's and reads no clock, so a simulation can run several.
class Service {
  Core core_;

 public:
  // `storage` must outlive it. Damaged data is discarded.
  Service(quota::Storage& storage, Options options, Instant now) : core_(storage, std::move(options), now) {
    if (core_.rows.error() && core_.rows.error()->corrupt) upkeep.Recover(now);
  }

  // Why this replica should get no reviews. Empty if it should.
  std::string WhyNotReady(Instant now) const {
    std::string cause = reports.WhyNotReady();
    return cause.empty() && !leadership.HasLeader(now) ? "neither leads nor reaches a leader" : cause;
  }

  Admissions admissions{core_};
  Watches watches{core_};
  Upkeep upkeep{core_};
  Reports reports{core_};
  Leadership leadership{core_};
  Dispatch dispatch{core_};
  Timekeeping timekeeping{core_};
};

}  // namespace fedquota::service
