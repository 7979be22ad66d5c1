#pragma once

#include <algorithm>
#include <chrono>
#include <nlohmann/json.hpp>

#include "controller/api.h"

namespace fedquota::controller {

// How often one Event is written at most, and how many are in one step. So no burst of refusals makes a burst of
// writes.
inline constexpr std::chrono::seconds kEventInterval{10};
inline constexpr size_t kMaxEventsPerStep = 25;

// It is kept up to date in place.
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

// Puts keys that are sorted by namespace into the order in which they get their turn.
template <typename Key>
void BeginAfter(const std::string& ns, std::vector<Key>& keys) {
  std::rotate(keys.begin(), std::ranges::partition_point(keys, [&](const Key& key) { return key.ns <= ns; }),
              keys.end());
}

}  // namespace fedquota::controller
