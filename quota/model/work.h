#pragma once

#include <optional>
#include <string>
#include <vector>

#include "quota/model/field.h"
#include "quota/model/rollout.h"
#include "quota/model/workload.h"

namespace fedquota::quota {

// Karmada's annotations on a Work that name its binding.
inline constexpr const char* kBindingNamespaceAnnotation = "resourcebinding.karmada.io/namespace";
inline constexpr const char* kBindingNameAnnotation = "resourcebinding.karmada.io/name";
// A cluster's Works are in the namespace of its name with this in front.
inline constexpr std::string_view kWorkNamespacePrefix = "karmada-es-";

// The two kinds that hold overrides.
inline constexpr std::string_view kOverrideKind = "OverridePolicy";
inline constexpr std::string_view kClusterOverrideKind = "ClusterOverridePolicy";
inline bool HoldsOverrides(std::string_view group, std::string_view kind) {
  return group == "policy.karmada.io" && (kind == kOverrideKind || kind == kClusterOverrideKind);
}

// What a Work's status shows of its pods. The store records the number.
enum class Start { kUnknown, kAwaited, kShown };

// The price and state of a Work: the copy of a template that Karmada ships to one cluster, with overrides applied.
// Nothing else of its manifest is kept.
struct Work {
  std::string ns;     // that it is charged to
  std::string entry;  // the name of its binding
  std::string cluster;
  ObjectName object;
  std::string api_version;
  std::string template_uid;

  // The manifest asks for `replicas` times `each`. Unless it is divisible, `each` is a whole copy.
  bool divisible = false;
  int64_t replicas = 0;
  Charge each;
  std::optional<int64_t> most_running;  // as a Workload's
  bool pinned = false;                  // an override sets `replicas`
  std::vector<std::string> overrides;   // as "OverridePolicy/name"

  // From the member's status: how many of `each` run, and how many more ever can. None can once the copy has ended.
  int64_t reported = 0;
  std::optional<int64_t> remaining;
  Charge leftover;  // what stays once it has ended
                    // The member owns the count: retained replicas, a DaemonSet's pods, a CronJob's runs.
  bool member_counts = false;

  bool paused = false;
  bool unapplied = false;  // the member has refused it, and runs an earlier version
  bool leaving = false;    // the Work is being deleted
  // The version before the last change of the manifest or the pause. While it is held up, the member runs this one.
  int64_t earlier_replicas = 0;
  Charge earlier_each;

  // What is not known of its cost: buckets that one of `each` leaves out, or all of it.
  Charge unstated;
  bool unpriced = false;

  // Of an elastic workload: `each` at its minimum or, if that is `at_minimum`, at its maximum.
  std::optional<Charge> other_each;
  bool at_minimum = false;

  Rollout rollout;
  std::optional<Reference> reference{};  // as its manifest's
  int64_t created = 0;                   // in seconds since 1970
  Start start = Start::kUnknown;
  bool lost = false;  // the Work is being deleted from a lost cluster, and does not count. The ledger fills this in
  bool suspended = false;  // as its manifest's
  // The Work is being deleted, and leaves its copy on the member. Only the copy counts, since such a Work may never go.
  bool lets_go = false;

  // These return the cost of one pod, where `rollout` counts pods, and how many pods the manifest asks for.
  const Charge& Pod() const { return rollout.pod.empty() ? each : rollout.pod; }
  int64_t WantedPods() const { return rollout.pod.empty() ? replicas : rollout.wanted; }
  // Tells the pods of this manifest from those of any other.
  std::string PodVersion() const;
  // The pods of earlier versions, each at the dearest price of those.
  Charge OldPods() const;
  // As many pods as the manifest asks for, of which as many are old as may be. Nothing if none may be.
  Charge WithOldPods() const;
  // All pods that its status shows, and at least WithOldPods.
  Charge Shown() const;
  // Whether those are more than it Runs, or of another scope.
  bool ShowsMore() const;
  // Takes over what the version before this one knew of earlier pods, and adds that version if the pods have changed.
  void Follow(const Work& before);

  bool Counts() const { return !lost && !lets_go; }
  bool HeldUp() const { return paused || unapplied; }
  // What the manifest asks for, on its cluster.
  Charge Shipped() const;
  // What the member reports, at the prices of the version that it has.
  Charge Reported() const;
  // All that may run: Shipped, and Reported too if Karmada does not own the count.
  Charge Runs(bool unmanaged = false) const;

  bool operator==(const Work&) const = default;
};

// An OverridePolicy or a ClusterOverridePolicy. Karmada may be unable to rewrite the Works of the workloads that it
// selects, and their price may not be their template's.
struct Override {
  std::vector<ObjectName> selected;  // an empty name stands for all of the kind, and no item for everything
  std::string version{};             // a digest of its spec, or empty if it can change no price

  bool Selects(const ObjectName& object) const;
  bool operator==(const Override&) const = default;
};

// Whether the spec of such a policy, as JSON, has an overrider that can change a price.
bool ChangesCost(std::string_view spec);
Override ReadOverride(const Field& policy);

// Empty if it is in no cluster's namespace.
std::string ClusterOfWork(const Field& work);

}  // namespace fedquota::quota
