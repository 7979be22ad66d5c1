#pragma once

#include <cstdint>
#include <string>
#include <vector>

namespace fedquota::quota {

// On a template: its room may be taken back.
inline constexpr const char* kPreemptibleLabel = "fedquota.io/preemptible";

// On a binding. The first says that `spec.suspension.scheduling` is ours.
inline constexpr const char* kParkedAnnotation = "fedquota.io/parked";
// When its template was applied, in microseconds since 1970. It only orders those of one second.
inline constexpr const char* kArrivedAnnotation = "fedquota.io/arrived";
// When its room was taken back, in seconds since 1970.
inline constexpr const char* kTakenBackAnnotation = "fedquota.io/taken-back";
// The placement that was last refused, after a digest of the policy that led to it: "1f3a m1=2,m2=2".
inline constexpr const char* kRefusedAnnotation = "fedquota.io/refused-placement";

// A cluster and its number of replicas.
struct Target {
  std::string cluster;
  int64_t replicas = 0;

  bool operator==(const Target&) const = default;
};

// What the queue needs to know of a binding that is not placed, or that it has parked.
struct Parking {
  bool parked = false;
  std::string api_version;  // of its template
  int64_t created = 0;      // in seconds since 1970, as is the next
  int64_t taken_back = 0;
  int64_t arrived = 0;
  bool unplaceable = false;  // the scheduler has found no cluster for it
  std::string policy;        // a digest of its placement
  std::vector<Target> refused;

  bool operator==(const Parking&) const = default;
};

struct PriorityClass {
  int64_t value = 0;
  bool global_default = false;

  bool operator==(const PriorityClass&) const = default;
};

}  // namespace fedquota::quota
