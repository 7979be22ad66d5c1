#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "base/text.h"
#include "quota/model/charge.h"
#include "quota/model/parking.h"
#include "quota/model/resource_names.h"
#include "quota/model/run_time.h"

namespace fedquota::quota {

// Identical pods: a workload's replicas, or one of its components.
struct PodSet {
  std::string name;
  int64_t replicas = 0;
  Amounts cost;  // of one pod
  Scope scope;
  std::vector<std::string> claim_templates;  // each pod makes one claim from each
  // What it leaves out, and a member may fill in: requests and limits of cpu and memory, and kStorageClass.
  std::vector<std::string> unstated{};
  // The set has this many pods for each replica of the `scale` subresource, where that is not simply the count of one
  // set.
  int64_t per_scale = 0;
  // Karmada divides these among the clusters, each of which also gets one other pod.
  bool shared = false;
  // Set if something on the member changes its count without a write that is reviewed. `replicas` is then the most
  // that it can have and this is the least, or the other way round if its workload is `at_minimum`.
  std::optional<int64_t> other_bound{};

  // Claims belong to no pod's scope.
  Bucket BucketOf(const std::string& resource, const std::string& cluster = "") const {
    return {resource, cluster, IsStorage(resource) ? Scope() : scope};
  }

  bool operator==(const PodSet&) const = default;
};

struct ObjectName {
  std::string group;
  std::string kind;
  std::string name;

  bool operator==(const ObjectName&) const = default;
};

// "apps" from "apps/v1", and "" from "v1".
inline std::string GroupOf(std::string_view api_version) {
  const size_t slash = api_version.find('/');
  return std::string(slash == std::string_view::npos ? "" : api_version.substr(0, slash));
}

// Karmada's name for the binding of a template.
inline std::string BindingName(const ObjectName& object) {
  std::string name = Lowercase(object.name + '-' + object.kind);
  std::replace(name.begin(), name.end(), ':', '.');
  return name;
}

// Another object, from which a workload takes the size of its pods.
struct Reference {
  std::string group;
  std::string kind;
  std::string ns;  // empty for a kind that has none
  std::string name;
  std::string spec;  // of the workload, as JSON, with which it is priced again when that object changes

  bool operator==(const Reference&) const = default;
};

// The volume claims of a workload. The store records the number.
enum class Volumes {
  kNone,
  kKept,  // the pods use claims that outlast them
  kOwned  // the workload makes claims, and its member may delete them with the pods
};

// A ResourceBinding: where a template goes, and Karmada's own figures for it.
struct Binding {
  ObjectName bound;
  std::vector<PodSet> sets;
  bool has_components = false;
  bool divided = false;  // the clusters share `replicas`; otherwise each has them all
  int64_t replicas = 0;
  std::vector<Target> placed;
  std::vector<Target> evicted;
  int64_t clusters_before_failover = 0;
  std::vector<std::string> required_on;  // further clusters that get it as a dependency
  std::string bound_uid;
  std::vector<std::string> kept{};    // evicted clusters whose copy is purged late or never; sorted
  std::vector<std::string> paused{};  // clusters to which dispatching is suspended; sorted
  bool preserves = false;             // the template's copies stay on the members when it is deleted

  std::optional<bool> suspended{};  // `spec.suspension.scheduling`
  std::optional<Parking> parking{};
  // Where its namespace's pods are enforced: its clusters that are not Guarded, sorted. The ledger fills this in.
  std::vector<std::string> unguarded{};
  std::string placement{};            // as JSON; empty if there is none, or if it is too long to keep
  std::optional<int64_t> priority{};  // `spec.schedulePriority`
  bool has_dependencies = false;      // `spec.propagateDeps`
  bool depends_on_claim = false;      // Karmada lists a volume claim among those
  int64_t created = 0;                // in seconds since 1970

  bool Unplaced() const { return placed.empty() && evicted.empty() && required_on.empty(); }
  // The descheduler has taken replicas away, and the scheduler has yet to place them again.
  bool Underplaced() const {
    int64_t missing = replicas;
    for (const Target& target : placed) missing -= std::min(target.replicas, missing);
    return divided && !placed.empty() && missing > 0;
  }
  // The queue has taken its replicas away and left it its clusters, so that its dependencies stay there.
  bool Stopped() const { return parking && !parking->home.empty() && required_on.empty() && Sum(placed) == 0; }
  bool Parked() const { return parking && parking->parked; }
  bool operator==(const Binding&) const = default;
};

// What keeps a direct workload's pods from running while it waits. The store records the number.
enum class Lever {
  kGates,    // a scheduling gate on each pod
  kSuspend,  // the `suspend` field of its kind
  kKueue,    // Kueue's annotation, since Kueue owns that field
};

// A direct workload is applied straight to a member. It stands for its own binding, which has that cluster or none.
struct Direct {
  std::string cluster;
  Lever lever = Lever::kGates;
  bool held = false;                  // by the lever, so that it runs nothing
  std::optional<int64_t> released{};  // how many replicas have room, if more can wait
  bool rolling = false;               // its status shows old pods, which a rollout replaces only after a surge
  std::string other_gates{};          // in Kueue's annotation
  Binding binding{};                  // follows from the above; see Place in quota/cost/direct.h

  bool operator==(const Direct&) const = default;
};

// A resource template: what one copy of it runs.
struct Workload {
  ObjectName self;
  std::vector<PodSet> sets;

  // Karmada rewrites the replica count for each cluster, so the binding says how many of the one set run.
  // Otherwise the whole object goes to every chosen cluster.
  bool divisible = false;
  // No more than this many replicas run at once, whatever the count: a Job's completions.
  std::optional<int64_t> most_running;
  // For kinds whose status counts copies over all clusters: a DaemonSet's pods, a CronJob's active runs.
  int64_t copies_per_cluster = 1;
  int64_t reported_copies = 0;

  bool finished = false;
  // False when a script failed, so that the binding's figures apply.
  bool priced = true;
  // Names the field to set when the workload can scale without bound.
  std::string unbounded;

  ObjectName owner;  // the workload's controller, if it has one
  std::string owner_uid;
  // What stays once it has finished.
  std::vector<PodSet> leftover{};
  // By its own status, how many more pods can ever run at once.
  std::optional<int64_t> remaining{};
  // Why `sets` may be less than it runs.
  std::string unknown{};

  int64_t created = 0;  // in seconds since 1970
  bool preemptible = false;
  bool at_minimum = false;  // see PodSet::other_bound
  std::optional<Reference> reference{};
  Volumes volumes = Volumes::kNone;
  bool suspended = false;
  RunTime run_time{};
  // By its status, in seconds since 1970. Each is 0 if that does not say.
  int64_t started = 0;
  int64_t ended = 0;
  bool between_runs = false;  // the workload runs on a schedule, and its status shows no run

  std::optional<Direct> direct{};

  bool operator==(const Workload&) const = default;
};

// An object on a member that has Karmada's label. It is never stored, since its template is charged for it.
struct KarmadaCopy {
  ObjectName self;
  std::string ns;     // of the binding that it names
  std::string entry;  // the name of that binding

  bool operator==(const KarmadaCopy&) const = default;
};

// An object that is never stored or charged, and that makes pods run which cannot be counted.
struct Uncountable {
  std::string cause;
  // The object makes pods only on a member, so its binding is refused, and the object itself only draws a warning.
  bool if_propagated = false;

  bool operator==(const Uncountable&) const = default;
};

inline constexpr const char* kLeavesCopiesBehind =
    "preserveResourcesOnDeletion leaves pods on the members that are no longer counted; remove that field";

// The spec of a TrainingRuntime or a ClusterTrainingRuntime as JSON, without what bears on no price.
struct Runtime {
  std::string spec;

  bool operator==(const Runtime&) const = default;
};

}  // namespace fedquota::quota
