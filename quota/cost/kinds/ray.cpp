// RayCluster and RayJob, of KubeRay.

#include <algorithm>
#include <limits>

#include "quota/cost/kinds/jvm_size.h"
#include "quota/cost/kinds/kinds.h"

namespace fedquota::quota {
namespace {

// What the CRD fills in when maxReplicas is left out.
constexpr int64_t kNoMaximum = std::numeric_limits<int32_t>::max();

Container Autoscaler(const Field& cluster) {
  const ResourceList usual = {{"cpu", Quantity::Milli(500)}, {"memory", kMebibyte.Times(512)}};
  const Field resources = cluster["autoscalerOptions"]["resources"];
  Container container = resources ? ReadResources(resources) : Container{"", usual, usual};
  container.name = "autoscaler";
  return container;
}

Container Submitter() {
  return {"ray-job-submitter",
          {{"cpu", Quantity::Milli(500)}, {"memory", kMebibyte.Times(200)}},
          {{"cpu", Quantity::Of(1)}, {"memory", kMebibyte.Times(1024)}}};
}

void AddCluster(const Field& cluster, std::vector<Container> beside_head, Workload& workload, Findings& findings) {
  const bool autoscaled = cluster["enableInTreeAutoscaling"].Flag();
  if (autoscaled) beside_head.push_back(Autoscaler(cluster));
  PodShape head = ReadPodSpec(cluster.Require("headGroupSpec")["template"]["spec"]);
  head.containers.insert(head.containers.end(), beside_head.begin(), beside_head.end());
  workload.sets.push_back(PricePods("head", 1, std::move(head), findings));

  std::optional<Field> unbounded;
  for (const Field& group : cluster["workerGroupSpecs"].Items()) {
    if (group["suspend"].Flag()) continue;
    const int64_t most = std::min(group["maxReplicas"].Count().value_or(kNoMaximum), kNoMaximum);
    int64_t replicas =
        std::min(std::max(group["replicas"].Count().value_or(0), group["minReplicas"].Count().value_or(0)), most);
    if (autoscaled && most == kNoMaximum) unbounded = group;
    if (autoscaled && most < kNoMaximum) replicas = most;
    const int64_t hosts = std::clamp<int64_t>(group["numOfHosts"].Count().value_or(1), 1, kNoMaximum);
    workload.sets.push_back(PricePods(group["groupName"].Text("workers"), replicas * hosts,
                                      ReadPodSpec(group["template"]["spec"]), findings));
  }
  if (unbounded) workload.unbounded = unbounded->Path() + ".maxReplicas";
  if (autoscaled) findings.notes.emplace_back("the autoscaler is on: each group is charged at maxReplicas");
}

bool IsDone(const Field& status) {
  const std::string state = status["jobDeploymentStatus"].Text();
  return state == "Complete" || state == "Failed";
}

}  // namespace

void ReadRayCluster(const Field& object, const Field& /*status*/, Workload& workload, Findings& findings) {
  const Field spec = object.Require("spec");
  if (!spec["suspend"].Flag()) AddCluster(spec, {}, workload, findings);
}

void ReadRayJob(const Field& object, const Field& status, Workload& workload, Findings& findings) {
  const Field spec = object.Require("spec");
  if (spec["suspend"].Flag()) return;
  const std::string mode = spec["submissionMode"].Text("K8sJobMode");
  if (spec["rayClusterSpec"] && spec["clusterSelector"].Members().empty()) {
    AddCluster(spec["rayClusterSpec"], mode == "SidecarMode" ? std::vector{Submitter()} : std::vector<Container>(),
               workload, findings);
  }
  if (mode == "K8sJobMode" && !IsDone(status)) {
    PodShape submitter = ReadPodSpec(spec["submitterPodTemplate"]["spec"]);
    if (submitter.containers.empty()) submitter.containers.push_back(Submitter());
    workload.sets.push_back(PricePods("submitter", 1, std::move(submitter), findings));
  }
}

// Without shutdownAfterJobFinishes the cluster outlives the job.
bool RayJobEnded(const Field& spec, const Field& status) {
  return !spec["suspend"].Flag() && IsDone(status) && spec["shutdownAfterJobFinishes"].Flag();
}

}  // namespace fedquota::quota
