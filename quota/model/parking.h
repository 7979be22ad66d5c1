#pragma once

#include <algorithm>
#include <cstdint>
#include <limits>
#include <optional>
#include <string>
#include <vector>

#include "quota/model/tally.h"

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

// The priority that it waits with, for tenants, who may not read PriorityClasses.
inline constexpr const char* kPriorityAnnotation = "fedquota.io/priority";
// The placement that it had when it was stopped, and gets again: "m1=2".
inline constexpr const char* kHomeAnnotation = "fedquota.io/returns-to";
// When it got that placement again, in seconds since 1970.
inline constexpr const char* kReturnedAnnotation = "fedquota.io/returned";
// What it costs beyond its template's price, after digests of that price and of the overrides that were looked at:
// "1f3a/9c0d requests.cpu=0.1".
inline constexpr const char* kSurchargeAnnotation = "fedquota.io/surcharge";
// How often it has failed to start, when it last did, and on which clusters: "2 1798761600 m1,m2".
inline constexpr const char* kTimedOutAnnotation = "fedquota.io/timed-out";
// Why it is kept off some clusters. In each `exclude` of its placement, the same text stands in front of those.
inline constexpr const char* kSteeredAnnotation = "fedquota.io/steered";

// When the workload was stopped for having reached its run-time limit, in seconds since 1970.
inline constexpr const char* kEndedAnnotation = "fedquota.io/ended";

// A direct workload has some of those annotations itself, and this one: how many of its replicas have room.
inline constexpr const char* kReleasedAnnotation = "fedquota.io/released-replicas";
// The scheduling gate of a pod that waits, and our name in Kueue's annotation.
inline constexpr const char* kGate = "fedquota.io/queue";
// On a pod with that gate: a digest of its workload's kind and name.
inline constexpr const char* kGatedLabel = "fedquota.io/gated";
inline constexpr const char* kKueueLabel = "kueue.x-k8s.io/queue-name";
inline constexpr const char* kKueueGatesAnnotation = "kueue.x-k8s.io/admission-gated-by";

// A cluster and its number of replicas.
struct Target {
  std::string cluster;
  int64_t replicas = 0;

  bool operator==(const Target&) const = default;
};

inline int64_t Sum(const std::vector<Target>& targets) {
  int64_t sum = 0;
  for (const Target& target : targets) {
    if (__builtin_add_overflow(sum, target.replicas, &sum)) return std::numeric_limits<int64_t>::max();
  }
  return sum;
}

// What overrides or a member add to the price of a workload's template.
struct Surcharge {
  std::string price{};      // a digest of the template's price and the placement that the amounts hold for
  std::string overrides{};  // a digest of the overrides that the amounts include
  Amounts amounts{};

  bool operator==(const Surcharge&) const = default;
};

// The times that a workload was placed and did not start.
struct Timeouts {
  int64_t count = 0;
  int64_t last = 0;  // in seconds since 1970
  std::vector<std::string> clusters{};

  // When the workload is in line again. The pause doubles from 10 s up to an hour.
  int64_t EndOfBackoff() const {
    return count == 0 ? 0 : last + std::min<int64_t>(int64_t{10} << std::min<int64_t>(count - 1, 9), 3600);
  }
  bool operator==(const Timeouts&) const = default;
};

// What the queue needs to know of a binding that is not placed, or that has one of the queue's annotations.
struct Parking {
  bool parked = false;
  std::string api_version;  // of its template
  int64_t created = 0;      // in seconds since 1970, as is the next
  int64_t taken_back = 0;
  int64_t arrived = 0;
  bool unplaceable = false;  // the scheduler has found no cluster for it
  std::string policy;        // a digest of its placement
  std::vector<Target> refused;
  int64_t priority = 0;
  std::vector<Target> home{};
  int64_t returned = 0;
  Surcharge surcharge{};
  Timeouts timeouts{};
  std::string steered{};
  bool annotated = false;  // the binding has the annotation of a parked one, whatever its flag

  bool operator==(const Parking&) const = default;
};

// What a quota or a Budget says of the times of its work, in seconds.
struct Timing {
  std::optional<int64_t> start_timeout{};  // 0 is never
  std::optional<int64_t> min_run_time{};
  std::optional<int64_t> max_run_time{};

  bool operator==(const Timing&) const = default;
};

struct PriorityClass {
  int64_t value = 0;
  bool global_default = false;

  bool operator==(const PriorityClass&) const = default;
};

}  // namespace fedquota::quota
