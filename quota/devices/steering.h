#pragma once

#include <map>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "quota/devices/inventory.h"
#include "quota/time.h"

namespace fedquota::quota {

inline constexpr const char* kFullTaint = "fedquota.io/full";
inline constexpr const char* kContextTaint = "fedquota.io/context";

// Longer than kube-scheduler's longest backoff, so every waiting claim gets a try in each turn.
inline constexpr std::chrono::seconds kSteeringTurn{15};

// A NoSchedule taint that a device should have.
struct Taint {
  DeviceKey device;
  std::string key;
  std::string value;  // the device's context

  bool operator==(const Taint&) const = default;
};

// A refused scheduler picks the same device again. This decides which devices to taint so that it moves on.
//
// A full device is tainted for as long as it is full. A device with room is tainted while a claim that it refused is
// waiting. That also hides it from its own context, so while claims of that context wait too, the two take turns.
class Steering {
 public:
  // The contexts of a claim that has no allocation, or nothing once it has one or is gone.
  void SetWaiting(const std::string& cluster, const Holder& claim, std::optional<std::set<std::string>> contexts);
  void NoteRefusal(const Holder& claim, const DeviceRefusal& refusal, Instant now);

  // Refuses to lock an idle device while our own taint hides one of the same context that has room, and lifts that
  // taint. Otherwise steering would spread one context over the devices that the other needs.
  std::optional<DeviceRefusal> Check(const std::string& cluster, const Holder& holder, const Claim& claim,
                                     const Inventory& inventory, Instant now);

  std::vector<Taint> Plan(const std::string& cluster, const Inventory& inventory, Instant now);

 private:
  struct Contest {
    std::map<Holder, std::string> refused;  // with their contexts
    Instant turns_began;
    Instant hidden_until;
  };

  bool OwnContextWaits(const DeviceState& state, const Contest& contest) const;

  std::map<std::string, std::map<Holder, std::set<std::string>>> waiting_;  // by cluster
  std::map<DeviceKey, Contest> contests_;
};

}  // namespace fedquota::quota
