#include "quota/cost/kinds/kinds.h"

#include <algorithm>
#include <array>

namespace fedquota::quota {
namespace {

constexpr std::array kKinds = {
    Kind{"", "Pod", "pods", ReadPod, "resize"},
    Kind{"apps", "Deployment", "deployments", ReadReplicated, "scale"},
    Kind{"apps", "ReplicaSet", "replicasets", ReadReplicated, "scale"},
    Kind{"apps", "StatefulSet", "statefulsets", ReadReplicated, "scale"},
    Kind{"apps", "DaemonSet", "daemonsets", ReadDaemonSet},
    Kind{"batch", "Job", "jobs", ReadJob},
    Kind{"batch", "CronJob", "cronjobs", ReadCronJob},
    Kind{"flink.apache.org", "FlinkDeployment", "flinkdeployments", ReadFlinkDeployment, "scale"},
    Kind{"sparkoperator.k8s.io", "SparkApplication", "sparkapplications", ReadSparkApplication, "", true},
    Kind{"batch.volcano.sh", "Job", "jobs", ReadVolcanoJob},
    Kind{"kubeflow.org", "PyTorchJob", "pytorchjobs", ReadPyTorchJob, "scale"},
    Kind{"kubeflow.org", "TFJob", "tfjobs", ReadTfJob},
    Kind{"kubeflow.org", "MPIJob", "mpijobs", ReadMpiJob},
    Kind{"ray.io", "RayCluster", "rayclusters", ReadRayCluster},
    Kind{"ray.io", "RayJob", "rayjobs", ReadRayJob},
};

constexpr std::array<std::pair<std::string_view, std::string_view>, 10> kDivided = {{
    {"apps", "Deployment"},
    {"apps", "ReplicaSet"},
    {"apps", "StatefulSet"},
    {"batch", "Job"},
    {"apps.kruise.io", "BroadcastJob"},
    {"apps.kruise.io", "CloneSet"},
    {"apps.kruise.io", "StatefulSet"},
    {"apps.kruise.io", "UnitedDeployment"},
    {"argoproj.io", "Workflow"},
    {"ray.io", "RayService"},
}};

}  // namespace

std::span<const Kind> BuiltInKinds() { return kKinds; }

const Kind* FindKind(std::string_view group, std::string_view kind) {
  for (const Kind& known : kKinds) {
    if (known.group == group && known.kind == kind) return &known;
  }
  return nullptr;
}

bool KarmadaDivides(std::string_view group, std::string_view kind) {
  return std::find(kDivided.begin(), kDivided.end(), std::pair(group, kind)) != kDivided.end();
}

bool HasCondition(const Field& object, std::initializer_list<std::string_view> types) {
  const std::vector<Field> conditions = object["status"]["conditions"].Items();
  return std::any_of(conditions.begin(), conditions.end(), [&](const Field& condition) {
    return condition["status"].Text() == "True" &&
           std::find(types.begin(), types.end(), condition["type"].Text()) != types.end();
  });
}

}  // namespace fedquota::quota
