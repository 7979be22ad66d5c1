// RayCluster, RayJob, RayService and RayCronJob, of KubeRay.

#include <algorithm>
#include <ctime>
#include <limits>

#include "quota/cost/kinds/rules.h"

namespace fedquota::quota {
namespace {

// What the CRD fills in when maxReplicas is left out.
constexpr int64_t kNoMaximum = std::numeric_limits<int32_t>::max();
// A cluster that is deleted this soon after its job counts as gone at once.
constexpr int64_t kBriefSeconds = 60;

// Resources that are given replace the usual ones whole.
Container Added(const std::string& name, const Field& resources, const Container& usual) {
  Container container = resources ? ReadSharedResources(resources) : usual;
  container.name = name;
  return container;
}

Container Submitter() { return {"ray-job-submitter", Sized("500m", "200Mi"), Sized("1", "1Gi")}; }

// The containers that the operator adds to every pod of a cluster.
PodShape AddedToAll(const Field& cluster) {
  PodShape added;
  if (cluster["tlsOptions"]["enabled"].Flag()) {
    added.init_containers.push_back({"wait-for-tls-ip-san", Sized("50m", "64Mi"), Sized("50m", "64Mi")});
  }
  if (const Field collector = cluster["historyServerOptions"]["collectorOptions"]) {
    added.containers.push_back(
        Added("collector", collector["resources"], {"", Sized("50m", "64Mi"), Sized("200m", "256Mi")}));
  }
  return added;
}

PodShape ReadRayPod(const Field& group, const PodShape& added) {
  PodShape shape = ReadRequiredPod(group.Require("template"));
  shape.init_containers.insert(shape.init_containers.begin(), added.init_containers.begin(),
                               added.init_containers.end());
  shape.containers.insert(shape.containers.end(), added.containers.begin(), added.containers.end());
  return shape;
}

void AddGcsVolume(const Field& options, Workload& workload) {
  const Field storage = options["storage"];
  if (options["backend"].Text() != "rocksdb" || !storage["claimName"].Text().empty()) return;
  VolumeClaims claims;
  claims.Add(storage["size"].Amount().value_or(Quantity::Of(int64_t{1} << 30U)), storage["storageClassName"]);
  claims.AddAsSet(workload.sets);
}

void AddCluster(const Field& cluster, bool submits, Workload& workload, Findings& findings) {
  const bool autoscaled = cluster["enableInTreeAutoscaling"].Flag();
  const PodShape added = AddedToAll(cluster);
  PodShape head = ReadRayPod(cluster.Require("headGroupSpec"), added);
  if (submits) head.containers.push_back(Submitter());
  if (autoscaled) {
    head.containers.push_back(Added("autoscaler", cluster["autoscalerOptions"]["resources"],
                                    {"", Sized("500m", "512Mi"), Sized("500m", "512Mi")}));
  }
  workload.sets.push_back(PricePods("head", 1, std::move(head), findings));

  std::optional<Field> unbounded;
  for (const Field& group : cluster["workerGroupSpecs"].Items()) {
    // The operator refuses to suspend a group of an autoscaled cluster, so its workers stay.
    if (group["suspend"].Flag() && !autoscaled) continue;
    const int64_t most = std::min(group["maxReplicas"].Count().value_or(kNoMaximum), kNoMaximum);
    int64_t replicas =
        std::min(std::max(group["replicas"].Count().value_or(0), group["minReplicas"].Count().value_or(0)), most);
    const int64_t first = replicas;
    if (autoscaled && most == kNoMaximum) unbounded = group;
    if (autoscaled && most < kNoMaximum) replicas = most;
    const int64_t hosts = std::clamp<int64_t>(group["numOfHosts"].Count().value_or(1), 1, kNoMaximum);
    PodShape worker = ReadRayPod(group, added);
    worker.init_containers.push_back({"wait-gcs-ready", Sized("200m", "256Mi"), Sized("200m", "256Mi")});
    workload.sets.push_back(
        PricePods(group["groupName"].Text("workers"), replicas * hosts, std::move(worker), findings));
    StartsAt(workload.sets.back(), first * hosts);
  }
  AddGcsVolume(cluster["gcsFaultToleranceOptions"], workload);
  if (unbounded) workload.unbounded = unbounded->Path() + ".maxReplicas";
  if (autoscaled) findings.notes.emplace_back("the autoscaler is on: each group is charged at maxReplicas");
}

// The submitter, if it is a pod of its own, is the last set.
void AddJob(const Field& spec, Workload& workload, Findings& findings) {
  const std::string mode = spec["submissionMode"].Text("K8sJobMode");
  if (spec["clusterSelector"].Members().empty())
    AddCluster(spec.Require("rayClusterSpec"), mode == "SidecarMode", workload, findings);
  if (mode != "K8sJobMode") return;
  PodShape submitter;
  submitter.containers = {Submitter()};
  if (spec["submitterPodTemplate"]) submitter = ReadRequiredPod(spec["submitterPodTemplate"]);
  workload.sets.push_back(PricePods("submitter", 1, std::move(submitter), findings));
}

// No status shows the deletion, so it goes by the time. That is looked at again with each recount.
bool Due(const Subject& subject, const Field& ttl) {
  const int64_t seconds = ttl.Count().value_or(0);
  if (seconds <= kBriefSeconds) return true;
  const int64_t end = subject.status["endTime"].Seconds();
  if (!subject.around.wall_clock || end == 0) return false;
  return std::chrono::system_clock::to_time_t(subject.around.wall_clock()) - end >= seconds;
}

// The policies that the operator has applied to a job that is done.
std::set<std::string> Deletions(const Subject& subject) {
  const Field spec = subject.Spec();
  const Field strategy = spec["deletionStrategy"];
  const std::string result = subject.status["jobStatus"].Text();
  std::set<std::string> policies;
  for (const Field& rule : strategy["deletionRules"].Items()) {
    const Field condition = rule["condition"];
    const char* field = condition["jobStatus"] ? "jobStatus" : "jobDeploymentStatus";
    if (condition[field].Text() == subject.status[field].Text() && Due(subject, condition["ttlSeconds"]))
      policies.insert(rule["policy"].Text());
  }
  if (strategy["deletionRules"] || !Due(subject, spec["ttlSecondsAfterFinished"])) return policies;
  if (!strategy["onSuccess"]) return {spec["shutdownAfterJobFinishes"].Flag() ? "DeleteCluster" : "DeleteNone"};
  if (result != "SUCCEEDED" && result != "FAILED") return {};
  return {strategy[result == "SUCCEEDED" ? "onSuccess" : "onFailure"]["policy"].Text()};
}

// The policy by which the operator deletes the RayJob itself, at any time. With `status`, only one for that outcome.
Field SelfDeletion(const Field& spec, const Field& status) {
  const Field strategy = spec["deletionStrategy"];
  if (!spec["clusterSelector"].Members().empty()) return spec.Absent();
  for (const Field& rule : strategy["deletionRules"].Items()) {
    const char* field = rule["condition"]["jobStatus"] ? "jobStatus" : "jobDeploymentStatus";
    const bool applies = !status || rule["condition"][field].Text() == status[field].Text();
    if (applies && rule["policy"].Text() == "DeleteSelf") return rule["policy"];
  }
  for (const auto& [name, result] : {std::pair{"onSuccess", "SUCCEEDED"}, {"onFailure", "FAILED"}}) {
    const bool applies = !status || status["jobStatus"].Text() == result;
    if (applies && strategy[name]["policy"].Text() == "DeleteSelf") return strategy[name]["policy"];
  }
  return spec.Absent();
}

}  // namespace

void ReadRayCluster(const Subject& subject, Workload& workload, Findings& findings) {
  AddCluster(subject.Spec(), false, workload, findings);
  if (subject.Spec()["suspend"].Flag()) Suspend(workload, findings);
}

void ReadRayJob(const Subject& subject, Workload& workload, Findings& findings) {
  const Field spec = subject.Spec();
  AddJob(spec, workload, findings);
  const std::string state = subject.status["jobDeploymentStatus"].Text();
  const bool done = state == "Complete" || state == "Failed";
  if (!RunsAgain(subject, SelfDeletion(spec, done ? subject.status : spec.Absent()), findings) && done) {
    const std::set<std::string> deleted = Deletions(subject);
    if (deleted.contains("DeleteCluster")) {
      workload.finished = true;
      return;
    }
    const PodSet* head = workload.sets.data();
    const PodSet* submitter =
        spec["submissionMode"].Text("K8sJobMode") == "K8sJobMode" ? &workload.sets.back() : nullptr;
    return Finish(workload, [&](const PodSet& set) {
      return &set == submitter || (&set != head && deleted.contains("DeleteWorkers")) ? 0 : set.replicas;
    });
  }
  // Without shutdownAfterJobFinishes the operator refuses the suspension, and a cluster that is there stays.
  const bool stops = spec["shutdownAfterJobFinishes"].Flag() ? state != "Waiting" : !subject.status["rayClusterName"];
  if (spec["suspend"].Flag() && stops) Suspend(workload, findings);
}

// `rayClusterConfig.suspend` frees nothing: the operator copies it only into a new cluster.
void ReadRayService(const Subject& subject, Workload& workload, Findings& findings) {
  const Field cluster = subject.Spec().Require("rayClusterConfig");
  AddCluster(cluster, false, workload, findings);
  // Karmada leaves each cluster the whole maxReplicas.
  for (size_t i = 1; i < workload.sets.size(); ++i) {
    workload.sets[i].shared = workload.sets[i].scope.pod && !cluster["enableInTreeAutoscaling"].Flag();
  }
  const auto has_cluster = [&](const char* which) { return !subject.status[which]["rayClusterName"].Text().empty(); };
  if (has_cluster("activeServiceStatus") && has_cluster("pendingServiceStatus")) {
    workload.reported_copies = 2;
    findings.notes.emplace_back("an upgrade is under way: both of its clusters are charged");
  }
  if (subject.Spec()["suspend"].Flag()) Suspend(workload, findings);
}

void ReadRayCronJob(const Subject& subject, Workload& workload, Findings& findings) {
  AddJob(subject.Spec().Require("jobTemplate"), workload, findings);
  CountUnlistedRuns(subject, static_cast<bool>(subject.status["lastScheduleTime"]), true, workload, findings);
}

}  // namespace fedquota::quota
