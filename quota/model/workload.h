#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "base/text.h"
#include "quota/model/charge.h"

namespace fedquota::quota {

// Identical pods: a workload's replicas, or one of its components.
struct PodSet {
  std::string name;
  int64_t replicas = 0;
  Amounts cost;  // of one pod
  Scope scope;
  std::vector<std::string> claim_templates;  // each pod makes one claim from each
  // Of the requests and limits of cpu and memory, those that some container leaves out. A member may fill them in.
  std::vector<std::string> unstated{};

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

  ObjectName owner;  // its controller, if it has one
  std::string owner_uid;

  bool operator==(const Workload&) const = default;
};

// A cluster and its number of replicas.
struct Target {
  std::string cluster;
  int64_t replicas = 0;

  bool operator==(const Target&) const = default;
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
  std::vector<std::string> kept{};    // evicted clusters whose copy is never purged; sorted
  std::vector<std::string> paused{};  // clusters to which dispatching is suspended; sorted
  bool preserves = false;             // its copies stay on the members when it is deleted

  bool operator==(const Binding&) const = default;
};

// A PropagationPolicy whose workloads stay on the members when they are deleted. No other policy bears on a quota.
struct PreservingPolicy {
  bool operator==(const PreservingPolicy&) const = default;
};

}  // namespace fedquota::quota
