#include "quota/cost/kinds/kinds.h"

#include <algorithm>
#include <array>

namespace fedquota::quota {
namespace {

constexpr bool kDivided = true;
constexpr bool kWhole = false;

constexpr std::array kKinds = {
    Kind{"", "Pod", "pods", ReadPod, "resize", kWhole, {PodEnded}},
    Kind{"apps", "Deployment", "deployments", ReadReplicated, "scale", kDivided},
    Kind{"apps", "ReplicaSet", "replicasets", ReadReplicated, "scale", kDivided},
    Kind{"apps", "StatefulSet", "statefulsets", ReadReplicated, "scale", kDivided},
    Kind{"apps", "DaemonSet", "daemonsets", ReadDaemonSet, "", kWhole},
    Kind{"batch", "Job", "jobs", ReadJob, "", kDivided, LifeCycle{.ended = JobEnded, .remaining = JobRemaining}},
    Kind{"batch", "CronJob", "cronjobs", ReadCronJob, "", kWhole},
    Kind{"flink.apache.org", "FlinkDeployment", "flinkdeployments", ReadFlinkDeployment, "scale", kWhole},
    Kind{"sparkoperator.k8s.io", "SparkApplication", "sparkapplications", ReadSparkApplication, "", kWhole,
         LifeCycle{.ended = SparkApplicationEnded, .reruns_on_edit = true}},
    Kind{"batch.volcano.sh", "Job", "jobs", ReadVolcanoJob, "", kWhole, {VolcanoJobEnded}},
    Kind{"kubeflow.org", "PyTorchJob", "pytorchjobs", ReadPyTorchJob, "scale", kWhole, {TrainingJobEnded}},
    Kind{"kubeflow.org", "TFJob", "tfjobs", ReadTfJob, "", kWhole, {TrainingJobEnded}},
    Kind{"kubeflow.org", "MPIJob", "mpijobs", ReadMpiJob, "", kWhole, {TrainingJobEnded}},
    Kind{"ray.io", "RayCluster", "rayclusters", ReadRayCluster, "", kWhole},
    Kind{"ray.io", "RayJob", "rayjobs", ReadRayJob, "", kWhole, {RayJobEnded}},

    // Kinds without a rule go last. Only a script prices them.
    Kind{"apps.kruise.io", "BroadcastJob", "broadcastjobs", nullptr, "", kDivided},
    Kind{"apps.kruise.io", "CloneSet", "clonesets", nullptr, "", kDivided},
    Kind{"apps.kruise.io", "StatefulSet", "statefulsets", nullptr, "", kDivided},
    Kind{"apps.kruise.io", "UnitedDeployment", "uniteddeployments", nullptr, "", kDivided},
    Kind{"argoproj.io", "Workflow", "workflows", nullptr, "", kDivided},
    Kind{"ray.io", "RayService", "rayservices", nullptr, "", kDivided},
};

const Kind* FindIn(std::span<const Kind> kinds, std::string_view group, std::string_view kind) {
  for (const Kind& known : kinds) {
    if (known.group == group && known.kind == kind) return &known;
  }
  return nullptr;
}

}  // namespace

void Kind::Read(const Field& object, const Field& status, Workload& workload, Findings& findings) const {
  rule(object, status, workload, findings);
  workload.finished = life.ended != nullptr && life.ended(object["spec"], status);
}

std::span<const Kind> BuiltInKinds() {
  return {kKinds.begin(), std::ranges::find_if(kKinds, [](const Kind& kind) { return kind.rule == nullptr; })};
}

const Kind* FindKind(std::string_view group, std::string_view kind) { return FindIn(BuiltInKinds(), group, kind); }

bool KarmadaDivides(std::string_view group, std::string_view kind) {
  const Kind* known = FindIn(kKinds, group, kind);
  return known != nullptr && known->divided;
}

bool HasCondition(const Field& status, std::initializer_list<std::string_view> types) {
  const std::vector<Field> conditions = status["conditions"].Items();
  return std::any_of(conditions.begin(), conditions.end(), [&](const Field& condition) {
    return condition["status"].Text() == "True" &&
           std::find(types.begin(), types.end(), condition["type"].Text()) != types.end();
  });
}

}  // namespace fedquota::quota
