#include "tests/support/pricing.h"

namespace fedquota::test {
namespace {

using testing::HasSubstr;

// "$1" in the YAML stands for a pod template of 1 CPU, and likewise "$2".
Json Object(const std::string& api_version, const std::string& kind, std::string yaml) {
  for (size_t at = yaml.find('$'); at != std::string::npos; at = yaml.find('$')) {
    yaml.replace(at, 2, Json{{"spec", PodSpec(yaml.substr(at + 1, 1))}}.dump());
  }
  return With(Named(api_version, kind, "x"), yaml);
}

std::string Cpu(const Json& object, const std::string& patch = "{}") { return Priced(With(object, patch))({"cpu"}); }

TEST(Kinds, ReplicatedKindsDefaultToOneReplica) {
  for (const char* kind : {"Deployment", "ReplicaSet", "StatefulSet"}) {
    EXPECT_EQ(Cpu(Object("apps/v1", kind, "spec: {template: $2}")), "2");
    EXPECT_EQ(Cpu(Object("apps/v1", kind, "spec: {replicas: '3', template: $2}")), "6");
  }
  EXPECT_EQ(Cpu(Object("apps/v1", "Deployment", "spec: {replicas: 3}")), "0 spec.template: is required");
}

TEST(Kinds, AJobRunsItsParallelismUpToItsCompletions) {
  EXPECT_EQ(Cpu(Job("j", 4)), "4");
  EXPECT_EQ(Cpu(Job("j", 4), "spec: {completions: 3}"), "3");
  EXPECT_EQ(Cpu(Job("j", 4), "spec: {suspend: true}"), "0");
  EXPECT_EQ(Cpu(Job("j", 4), "status: {conditions: [{type: Failed, status: 'True'}]}"), "0");
  EXPECT_EQ(Cpu(Job("j", 4), "status: {conditions: [{type: Complete, status: 'False'}]}"), "4");
}

TEST(Kinds, ACronJobGoesByItsConcurrencyPolicy) {
  const Json cron = Object("batch/v1", "CronJob", "spec: {jobTemplate: {spec: {parallelism: 2, template: $1}}}");
  const Json busy = With(cron, "status: {active: [{name: a}, {name: b}, {name: c}]}");
  EXPECT_EQ(Cpu(cron), "2");
  EXPECT_EQ(Cpu(busy), "6");
  EXPECT_EQ(Cpu(busy, "spec: {concurrencyPolicy: Forbid}"), "2");
  EXPECT_EQ(Cpu(busy, "spec: {concurrencyPolicy: Replace}"), "2");
  EXPECT_EQ(Cpu(cron, "spec: {suspend: true}"), "0");
  EXPECT_EQ(Cpu(busy, "spec: {suspend: true}"), "6");
}

TEST(Kinds, ADaemonSetGoesByItsStatus) {
  const Json daemons = Object("apps/v1", "DaemonSet", "spec: {template: $2}");
  EXPECT_EQ(Cpu(daemons), "2") << "one pod, until a member reports";
  EXPECT_EQ(Cpu(daemons, "status: {desiredNumberScheduled: 5}"), "10");
}

Json Flink(const std::string& patch) {
  return With(Object("flink.apache.org/v1beta1", "FlinkDeployment", R"(
    spec:
      flinkConfiguration: {taskmanager.numberOfTaskSlots: "2"}
      jobManager: {resource: {cpu: 1, memory: 2048m}}
      taskManager: {resource: {cpu: 2, memory: 2048m}}
      job: {parallelism: 4})"),
              patch);
}

TEST(Flink, TaskManagersFollowParallelismAndSlots) {
  EXPECT_EQ(Priced(Flink("{}"))({"cpu", "memory", "limits.memory"}), "5 6Gi 6Gi");
  EXPECT_EQ(Priced(Flink("spec: {job: {parallelism: 8}}"))({"cpu", "memory"}), "9 10Gi");
  EXPECT_EQ(Priced(Flink("spec: {job: {parallelism: 20}, flinkConfiguration: null}"))({"pods"}), "21");
}

TEST(Flink, OtherWaysToSetTheCount) {
  const Strings pods = {
      {"spec: {job: {parallelism: 5}}", "4"},
      {"spec: {taskManager: {replicas: 7}, jobManager: {replicas: 2}}", "9"},
      {"spec: {flinkConfiguration: {taskmanager.numberOfTaskSlots: null, taskmanager: {numberOfTaskSlots: 4}}}", "2"},
      {"spec: {flinkConfiguration: {pipeline.jobvertex-parallelism-overrides: 'a:2,b:10'}}", "6"},
      {"spec: {flinkConfiguration: {job.autoscaler.enabled: 'true'}}", "101"},
      {"spec: {flinkConfiguration: {job.autoscaler.enabled: true, job.autoscaler.vertex.max-parallelism: 12}}", "7"},
      {"spec: {job: null, flinkConfiguration: {slotmanager.number-of-slots.max: 6}}", "4"},
      {"spec: {job: {state: suspended}}", "0"}};
  for (const auto& [patch, expected] : pods) EXPECT_EQ(Priced(Flink(patch))({"pods"}), expected) << patch;
}

TEST(Flink, MemoryIsInFlinksUnitsAndSidecarsCount) {
  for (const std::string size : {"2g", "2 GB", "2048mb", "2Gi", "2147483648", "2 gibibytes"}) {
    EXPECT_EQ(Priced(Flink("spec: {taskManager: {resource: {memory: " + size + "}}}"))({"memory"}), "6Gi") << size;
  }
  EXPECT_THAT(Priced(Flink("spec: {jobManager: {resource: {memory: lots}}}"))({}),
              HasSubstr("spec.jobManager.resource.memory: \"lots\""));
  EXPECT_EQ(Priced(Flink("spec: {flinkConfiguration: {kubernetes.taskmanager.cpu.limit-factor: 1.5}}"))({"limits.cpu"}),
            "7");
  EXPECT_EQ(Priced(Flink("spec: {taskManager: {resources: {requests: {cpu: 3}}}}"))({"cpu"}), "7");
  EXPECT_EQ(Priced(Flink(R"(
    spec:
      podTemplate: {spec: {containers: [{name: flink-main-container}, {name: logs, resources: {requests: {cpu: 100m}}}]}}
      taskManager: {podTemplate: {spec: {containers: [{name: flink-main-container, resources: {limits: {nvidia.com/gpu: 1}}}]}}})"))(
                {"cpu", "nvidia.com/gpu"}),
            "5300m 2");
}

Json Spark(const std::string& patch) {
  return With(
      Object("sparkoperator.k8s.io/v1beta2", "SparkApplication",
             "spec: {type: Scala, driver: {cores: 1, memory: 512m}, executor: {cores: 1, instances: 2, memory: 10g}}"),
      patch);
}

TEST(Spark, DynamicAllocationIsChargedAtItsMaximum) {
  EXPECT_EQ(Cpu(Spark("{}")), "3");
  EXPECT_EQ(Cpu(Spark("spec: {dynamicAllocation: {enabled: true, initialExecutors: 2, maxExecutors: 10}}")), "11");
  EXPECT_EQ(
      Cpu(Spark(
          "spec: {sparkConf: {spark.dynamicAllocation.enabled: 'true', spark.dynamicAllocation.maxExecutors: '10'}}")),
      "11");
  EXPECT_EQ(Cpu(Spark("spec: {dynamicAllocation: {enabled: false, maxExecutors: 10}}")), "3");
  EXPECT_THAT(Priced(Spark("spec: {dynamicAllocation: {enabled: true}}")).Warnings(), HasSubstr("maxExecutors"));
  EXPECT_EQ(Cpu(Spark("spec: {executor: {cores: 4, coreRequest: 500m}}")), "2");
  EXPECT_EQ(Cpu(Spark("status: {applicationState: {state: COMPLETED}}")), "0");
}

TEST(Spark, MemoryHasItsOverheads) {
  // The driver has 512 + 384 MiB throughout.
  const Strings memory = {
      {"{}", "23424Mi"},
      {"spec: {type: Python}", "29568Mi"},
      {"spec: {executor: {memoryOverhead: '100'}}", "21576Mi"},
      {"spec: {memoryOverheadFactor: '0.25'}", "26496Mi"},
      {"spec: {sparkConf: {spark.memory.offHeap.enabled: 'true', spark.memory.offHeap.size: 1g}}", "25472Mi"},
      {"spec: {type: Python, sparkConf: {spark.executor.pyspark.memory: 512m}}", "30592Mi"}};
  for (const auto& [patch, expected] : memory) EXPECT_EQ(Priced(Spark(patch))({"memory"}), expected) << patch;
  EXPECT_EQ(Priced(Spark("spec: {executor: {gpu: {name: nvidia.com/gpu, quantity: 2}}}"))({"nvidia.com/gpu"}), "4");
}

TEST(Volcano, EveryReplicaOfATaskCountsWithItsSidecar) {
  Json job = Object("batch.volcano.sh/v1alpha1", "Job",
                    "spec: {minAvailable: 2, tasks: [{name: t, replicas: 10, minAvailable: 2, template: $1}]}");
  job["spec"]["tasks"][0]["template"]["spec"]["containers"].push_back(Container("sidecar", {{"cpu", "250m"}}));
  EXPECT_EQ(Cpu(job), "12500m");
  EXPECT_EQ(Cpu(job, "status: {state: {phase: Completed}}"), "0");
}

TEST(Kubeflow, RolesAddUpAndElasticWorkersCountAtTheirMaximum) {
  const Json torch =
      Object("kubeflow.org/v1", "PyTorchJob",
             "spec: {pytorchReplicaSpecs: {Master: {template: $1}, Worker: {replicas: 2, template: $2}}}");
  EXPECT_EQ(Cpu(torch), "5");
  EXPECT_EQ(Cpu(torch, "spec: {elasticPolicy: {maxReplicas: 5, metrics: []}}"), "11");
  EXPECT_EQ(Cpu(torch, "spec: {runPolicy: {suspend: true}}"), "0");
  EXPECT_EQ(Cpu(torch, "status: {conditions: [{type: Succeeded, status: 'True'}]}"), "0");
  EXPECT_EQ(Cpu(Object("kubeflow.org/v1", "TFJob",
                       "spec: {tfReplicaSpecs: {PS: {replicas: 3, template: $1}, Worker: {template: $2}}}")),
            "5");
  EXPECT_EQ(Cpu(Object("kubeflow.org/v2beta1", "MPIJob",
                       "spec: {mpiReplicaSpecs: {Launcher: {template: $1}, Worker: {replicas: 4, template: $2}}}")),
            "9");
}

TEST(Ray, GroupsCountTheirHostsAndTheAutoscalersMaximum) {
  const Json cluster = Object("ray.io/v1", "RayCluster", R"(
    spec:
      headGroupSpec: {template: $1}
      workerGroupSpecs: [{groupName: g, replicas: 1, minReplicas: 2, maxReplicas: 5, numOfHosts: 2, template: $2}])");
  EXPECT_EQ(Cpu(cluster), "9");
  EXPECT_EQ(Cpu(cluster, "spec: {enableInTreeAutoscaling: true}"), "21500m");
  EXPECT_EQ(Cpu(cluster, "spec: {suspend: true}"), "0");

  Json job = Named("ray.io/v1", "RayJob", "j");
  job["spec"]["rayClusterSpec"] = cluster["spec"];
  EXPECT_EQ(Cpu(job), "9500m");
  EXPECT_EQ(Cpu(job, "spec: {submissionMode: HTTPMode}"), "9");
  EXPECT_EQ(Cpu(job, "status: {jobDeploymentStatus: Complete}"), "9");
  EXPECT_EQ(Cpu(job, "{spec: {shutdownAfterJobFinishes: true}, status: {jobDeploymentStatus: Complete}}"), "0");
}

TEST(Kinds, ObjectCountsAreNamedByThePlural) {
  EXPECT_EQ(quota::ObjectCountName("apps", "Deployment"), "count/deployments.apps");
  EXPECT_EQ(quota::ObjectCountName("", "ConfigMap"), "count/configmaps");
  EXPECT_EQ(quota::ObjectCountName("networking.k8s.io", "Ingress"), "count/ingresses.networking.k8s.io");
  EXPECT_EQ(quota::ObjectCountName("networking.k8s.io", "NetworkPolicy"), "count/networkpolicies.networking.k8s.io");
  EXPECT_EQ(quota::ObjectCountName("x.io", "Gateway"), "count/gateways.x.io");
}

}  // namespace
}  // namespace fedquota::test
