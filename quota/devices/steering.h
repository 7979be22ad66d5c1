#pragma once

#include <map>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "base/time.h"
#include "quota/devices/inventory.h"

namespace fedquota::quota {

inline constexpr const char* kFullTaint = "fedquota.io/full";
inline constexpr const char* kContextTaint = "fedquota.io/context";

// Longer than kube-scheduler's longest backoff, so every waiting claim gets a try in each turn.
inline constexpr std::chrono::seconds kSteeringTurn{15};

// After this, a claim gets the idle device after all: its selectors may rule the neighbour out.
inline constexpr std::chrono::seconds kPackingPatience{60};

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

  // While contexts compete, refuses for a time to let the scheduler lock an idle device if a neighbour in the claim's
  // context has room. The scheduler tries pools in any order and avoids our taints, so it would otherwise spread one
  // context over the devices that another needs.
  std::optional<DeviceRefusal> Check(const std::string& cluster, const Holder& holder, const Claim& claim,
                                     const Inventory& inventory, Instant now) const;

  std::vector<Taint> Plan(const std::string& cluster, const Inventory& inventory, Instant now);

 private:
  struct Refused {
    std::string context;
    Instant at;
  };
  struct Contest {
    std::map<Holder, Refused> refused;
    Instant turns_began;
  };

  void ForgetDeparted(const std::string& cluster, Instant now);
  bool ContextWaits(const std::string& cluster, const std::string& context, const Contest& contest) const;
  bool OtherContextWaits(const std::string& cluster, const std::string& context) const;

  std::map<std::string, std::map<Holder, std::set<std::string>>> waiting_;  // by cluster
  std::map<DeviceKey, Contest> contests_;
  std::map<std::pair<std::string, Holder>, Instant> first_turned_away_;  // by cluster and claim
};

}  // namespace fedquota::quota
