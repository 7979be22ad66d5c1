#pragma once

#include <algorithm>
#include <chrono>
#include <nlohmann/json.hpp>

#include "controller/publish/reconciler.h"

namespace fedquota::controller {

// Each Event of a refusal is written at most every 10 s, and a step writes only a few. So no burst of refusals makes a
// burst of writes.
inline ReconcilerOptions RefusalEvents(std::string activity, Counters& counters) {
  return {.activity = std::move(activity),
          .write_count = counters.event_writes,
          .writes_per_step = 25,
          .rest = std::chrono::seconds(10),
          .one_write_per_group = true};
}

// An Event that is kept up to date in place.
struct Event {
  std::string name;
  Json involved;  // an ObjectReference; the Event is in its namespace, or else in `default`
  std::string reason;
  std::string message;
  uint64_t count = 0;
  Json annotations = Json::object();
  bool warning = true;
};

// `exists` is the better guess. The other is tried if it is wrong.
kube::Result<> WriteEvent(const kube::Client& client, const Event& event, bool exists);

// "Deployment web", or for a Work "Deployment web on cluster m1 with OverridePolicy/big".
std::string SubjectOf(const quota::Object& object);

}  // namespace fedquota::controller
