#include "quota/cost/kinds/kinds.h"

#include <algorithm>
#include <array>
#include <nlohmann/json.hpp>

#include "quota/cost/kinds/rules.h"
#include "quota/cost/workload.h"

namespace fedquota::quota {
namespace {

constexpr std::array kKinds = {
    Kind{"", "Pod", "pods", ReadPod, "resize", kEnds | kRunsOnce},
    Kind{"apps", "Deployment", "deployments", ReadReplicated, "scale", kDivided | kRolls},
    Kind{"apps", "ReplicaSet", "replicasets", ReadReplicated, "scale", kDivided | kKeepsPods},
    Kind{"apps", "StatefulSet", "statefulsets", ReadReplicated, "scale", kDivided | kRolls},
    Kind{"apps", "DaemonSet", "daemonsets", ReadDaemonSet, "", kEnds | kRolls},
    Kind{"batch", "Job", "jobs", ReadJob, "", kDivided | kEnds | kHasDeadline | kSuspends},
    Kind{"batch", "CronJob", "cronjobs", ReadCronJob, "", kEnds | kRecurs},
    Kind{"", "ReplicationController", "replicationcontrollers", ReadReplicated, "scale", kKeepsPods},
    Kind{"", "Service", "services", ReadService},
    Kind{"", "PersistentVolumeClaim", "persistentvolumeclaims", ReadVolumeClaim},

    Kind{"flink.apache.org", "FlinkDeployment", "flinkdeployments", ReadFlinkDeployment, "scale",
         kEnds | kRerunsOnEdit},
    Kind{"flink.apache.org", "FlinkBlueGreenDeployment", "flinkbluegreendeployments", ReadFlinkBlueGreenDeployment},
    Kind{"sparkoperator.k8s.io", "SparkApplication", "sparkapplications", ReadSparkApplication, "",
         kEnds | kRunsOnce | kRerunsOnEdit | kSuspends},
    Kind{"sparkoperator.k8s.io", "ScheduledSparkApplication", "scheduledsparkapplications",
         ReadScheduledSparkApplication},
    Kind{"batch.volcano.sh", "Job", "jobs", ReadVolcanoJob, "", kEnds | kRunsOnce},
    Kind{"batch.volcano.sh", "CronJob", "cronjobs", ReadVolcanoCronJob, "", kEnds | kRecurs},
    Kind{"kubeflow.org", "PyTorchJob", "pytorchjobs", ReadTrainingJob, "scale", kEnds | kHasRunPolicy},
    Kind{"kubeflow.org", "TFJob", "tfjobs", ReadTrainingJob, "", kEnds | kHasRunPolicy},
    Kind{"kubeflow.org", "MPIJob", "mpijobs", ReadTrainingJob, "", kEnds | kHasRunPolicy},
    Kind{"kubeflow.org", "XGBoostJob", "xgboostjobs", ReadTrainingJob, "", kEnds | kHasRunPolicy},
    Kind{"kubeflow.org", "PaddleJob", "paddlejobs", ReadTrainingJob, "scale", kEnds | kHasRunPolicy},
    Kind{"kubeflow.org", "JAXJob", "jaxjobs", ReadTrainingJob, "scale", kEnds | kHasRunPolicy},
    Kind{"kubeflow.org", "Notebook", "notebooks", ReadNotebook, "", 0, {"kubeflow-resource-stopped"}},
    Kind{"trainer.kubeflow.org", "TrainJob", "trainjobs", ReadTrainJob, "", kEnds | kRunsOnce | kRefers | kSuspends},
    Kind{"ray.io", "RayCluster", "rayclusters", ReadRayCluster, "", kSuspends},
    Kind{"ray.io", "RayJob", "rayjobs", ReadRayJob, "", kEnds | kHasDeadline | kSuspends},
    // Karmada divides its workers, but not as one set of replicas. See PodSet::shared.
    Kind{"ray.io", "RayService", "rayservices", ReadRayService, "", kEnds},
    Kind{"ray.io", "RayCronJob", "raycronjobs", ReadRayCronJob},
    Kind{"jobset.x-k8s.io", "JobSet", "jobsets", ReadJobSet, "", kEnds | kRunsOnce | kSuspends},
    Kind{"leaderworkerset.x-k8s.io", "LeaderWorkerSet", "leaderworkersets", ReadLeaderWorkerSet, "scale"},
    Kind{"apps.kruise.io", "CloneSet", "clonesets", ReadReplicated, "scale", kDivided | kRolls},
    Kind{"apps.kruise.io", "StatefulSet", "statefulsets", ReadReplicated, "scale", kDivided | kRolls},
    Kind{"argoproj.io", "Rollout", "rollouts", ReadRollout, "scale", kRefers | kRolls},
    Kind{"kubevirt.io", "VirtualMachine", "virtualmachines", ReadVirtualMachine},
    Kind{"kubevirt.io", "VirtualMachineInstance", "virtualmachineinstances", ReadVirtualMachineInstance, "", kEnds},
    Kind{"serving.knative.dev", "Service", "services", ReadKnativeService},
    Kind{"serving.kserve.io",
         "InferenceService",
         "inferenceservices",
         ReadInferenceService,
         "",
         0,
         {"serving.kserve.io/", "queue.sidecar.serving.knative.dev/"}},

    // Kinds without a rule go last. Only a script prices them. Some hold no template by which their pods would be seen.
    Kind{"apps.kruise.io", "BroadcastJob", "broadcastjobs", nullptr, "", kDivided},
    Kind{"apps.kruise.io", "AdvancedCronJob", "advancedcronjobs"},
    Kind{"apps.kruise.io", "DaemonSet", "daemonsets"},
    Kind{"keda.sh", "ScaledJob", "scaledjobs"},
    Kind{"apps.kruise.io", "UnitedDeployment", "uniteddeployments", nullptr, "", kDivided},
    Kind{"argoproj.io", "Workflow", "workflows", nullptr, "", kDivided},
    Kind{"argoproj.io", "CronWorkflow", "cronworkflows"},
    Kind{"flow.volcano.sh", "JobFlow", "jobflows"},
    Kind{"kubevirt.io", "VirtualMachineInstanceReplicaSet", "virtualmachineinstancereplicasets"},
    Kind{"pool.kubevirt.io", "VirtualMachinePool", "virtualmachinepools"},
    Kind{"serving.kserve.io", "InferenceGraph", "inferencegraphs"},
    Kind{"serving.kserve.io", "LLMInferenceService", "llminferenceservices"},
    Kind{"sparkoperator.k8s.io", "SparkConnect", "sparkconnects"},
    Kind{"helm.toolkit.fluxcd.io", "HelmRelease", "helmreleases", nullptr, "", kInstalls},
    Kind{"kustomize.toolkit.fluxcd.io", "Kustomization", "kustomizations", nullptr, "", kInstalls},
    Kind{"fluxcd.controlplane.io", "ResourceSet", "resourcesets", nullptr, "", kInstalls},
    Kind{"argoproj.io", "Application", "applications", nullptr, "", kInstalls},
    Kind{"argoproj.io", "ApplicationSet", "applicationsets", nullptr, "", kInstalls},
    Kind{"helm.cattle.io", "HelmChart", "helmcharts", nullptr, "", kInstalls},
    Kind{"kappctrl.k14s.io", "App", "apps", nullptr, "", kInstalls},
    Kind{"packaging.carvel.dev", "PackageInstall", "packageinstalls", nullptr, "", kInstalls},
    Kind{"core.oam.dev", "Application", "applications", nullptr, "", kInstalls},
    Kind{"operators.coreos.com", "Subscription", "subscriptions", nullptr, "", kInstalls},
    Kind{"tekton.dev", "PipelineRun", "pipelineruns", nullptr, "", kInstalls},
    Kind{"tekton.dev", "TaskRun", "taskruns", nullptr, "", kInstalls},
    Kind{"flagger.app", "Canary", "canaries", nullptr, "", kInstalls},
};

const Kind* FindIn(std::span<const Kind> kinds, std::string_view group, std::string_view kind) {
  for (const Kind& known : kinds) {
    if (known.group == group && known.kind == kind) return &known;
  }
  return nullptr;
}

}  // namespace

std::optional<Object> Subject::Refer(Reference reference, Workload& workload) const {
  constexpr size_t kMaxSpecBytes = size_t{16} << 10U;
  const std::optional<Source> source = SourceOf(reference);
  Json spec = object["spec"].ToJson();
  DropMembers({"env", "envFrom", "command", "args"}, spec);
  reference.spec = DumpJson(spec);
  if (!source || reference.spec.size() > kMaxSpecBytes) return std::nullopt;
  workload.reference = reference;
  return around.find ? around.find(*source, reference.ns, reference.name) : std::nullopt;
}

std::span<const Kind> BuiltInKinds() {
  return {kKinds.begin(), std::ranges::find_if(kKinds, [](const Kind& kind) { return kind.rule == nullptr; })};
}

const Kind* FindKind(std::string_view group, std::string_view kind) { return FindIn(BuiltInKinds(), group, kind); }

bool KarmadaDivides(std::string_view group, std::string_view kind) {
  const Kind* known = FindIn(kKinds, group, kind);
  return known != nullptr && known->Has(kDivided);
}

bool KnownToRunPods(std::string_view group, std::string_view kind) { return FindIn(kKinds, group, kind) != nullptr; }

bool Installs(std::string_view group, std::string_view kind) {
  const Kind* known = FindIn(kKinds, group, kind);
  return known != nullptr && known->Has(kInstalls);
}

}  // namespace fedquota::quota
