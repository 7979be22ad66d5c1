// Knative's Service and KServe's InferenceService. Each is charged at its maximum, with the defaults of a stock
// install.

#include <fmt/format.h>

#include <algorithm>

#include "quota/cost/kinds/rules.h"

namespace fedquota::quota {
namespace {

// The first annotations outrank the inherited ones. `serving` is the container that the percentage refers to.
Container QueueProxy(const Field& annotations, const Field& inherited, const Container& serving) {
  const auto setting = [&](const std::string& name) {
    const std::string key = "queue.sidecar.serving.knative.dev/" + name;
    return annotations[key].Or(inherited[key]);
  };
  Container proxy{"queue-proxy", {{"cpu", Quantity::Milli(25)}}, {}};
  const std::optional<Quantity> percent = setting("resource-percentage").Or(setting("resourcePercentage")).Amount();
  const auto size = [&](ResourceList Container::*side, const char* word, const ResourceList& least,
                        const ResourceList& most) {
    for (const std::string name : {"cpu", "memory", "ephemeral-storage"}) {
      if (percent && least.contains(name) && (serving.*side).contains(name)) {
        const Quantity part = (serving.*side).at(name).Times(*percent).Times(Quantity::Milli(10));
        (proxy.*side)[name] = std::clamp(part, least.at(name), most.at(name)).RoundedUpTo(Quantity::Milli(1));
      }
      if (const auto exact = setting(name + "-resource-" + word).Amount()) (proxy.*side)[name] = *exact;
    }
  };
  size(&Container::requests, "request", Sized("25m", "50Mi"), Sized("100m", "200Mi"));
  size(&Container::limits, "limit", Sized("40m", "200Mi"), Sized("500m", "500Mi"));
  return proxy;
}

// A setting of Knative's autoscaler, which has two spellings. 0 if it is not set.
int64_t Scale(const Field& annotations, const std::string& which) {
  const std::string name = "autoscaling.knative.dev/" + which;
  return annotations[name + "-scale"].Or(annotations[name + "Scale"]).Count().value_or(0);
}

// The model server: `model`, or a block that is named after its framework.
Field ModelOf(const Field& component) {
  Field model = component["model"];
  for (const char* name : {"sklearn", "xgboost", "tensorflow", "pytorch", "triton", "onnx", "huggingface", "pmml",
                           "lightgbm", "paddle", "art"}) {
    model = model.Or(component[name]);
  }
  return model;
}

PodShape ReadComponentPod(const Field& component, Workload& workload) {
  PodShape shape = ReadPodSpec(component);
  const Field model = ModelOf(component);
  if (model)
    shape.containers.insert(shape.containers.begin(), ReadResources(model["resources"]))->name = "kserve-container";
  if (shape.containers.empty()) {
    workload.unknown = component.Path() + " has no model or container that is known; list its containers";
    shape.Named("kserve-container");
  }
  // Both the stock runtimes and KServe's own defaults fill in each of these that is missing.
  Container main{"kserve-container", Sized("1", "2Gi"), Sized("1", "2Gi")};
  Overlay(main, shape.containers.front());
  Overlay(shape.containers.front(), main);

  const std::string uri = model["storageUri"].Text();
  const bool downloads = uri.empty() ? model["storage"] || component["storageUris"]
                                     : !uri.starts_with("pvc://") && !uri.starts_with("oci://");
  if (downloads) shape.init_containers.push_back({"storage-initializer", Sized("100m", "100Mi"), Sized("1", "1Gi")});
  if (uri.starts_with("oci://")) shape.containers.push_back({"modelcar", Sized("10m", "15Mi"), Sized("10m", "15Mi")});
  if (component["logger"] || component["batcher"])
    shape.containers.push_back({"agent", Sized("100m", "100Mi"), Sized("1", "1Gi")});
  return shape;
}

// The GPU resource that a container asks for, and how many. It is NVIDIA's if it names none.
std::pair<std::string, int64_t> GpusOf(const Container& container) {
  for (const ResourceList* list : {&container.requests, &container.limits}) {
    for (const auto& [name, amount] : *list) {
      if (name.ends_with("/gpu")) return {name, amount.CeilDivide(Quantity::Of(1))};
    }
  }
  return {"nvidia.com/gpu", 0};
}

// A model that spans nodes takes a GPU for each stage and shard, in as many workers as that needs.
void AddWorkers(const Field& spec, PodShape& head, int64_t replicas, Workload& workload, Findings& findings) {
  PodShape worker = ReadPodSpec(spec);
  if (worker.containers.empty()) worker.containers.push_back({"worker-container", {}, {}});
  Container main{"", Sized("2", "6Gi"), Sized("4", "12Gi")};
  Overlay(main, worker.containers.front());
  const int64_t total =
      Product(spec["pipelineParallelSize"].Count().value_or(1), spec["tensorParallelSize"].Count().value_or(1));
  const auto [worker_key, asked] = GpusOf(main);
  auto [head_key, on_head] = GpusOf(head.containers.front());
  const int64_t each = std::max<int64_t>(asked, 1);
  const int64_t workers =
      asked == 0 && on_head > 0 ? std::max<int64_t>(total - on_head, 0) : std::max<int64_t>(total - 1, 0) / each;
  if (on_head == 0) on_head = total - each * workers;
  head.containers.front().requests[head_key] = head.containers.front().limits[head_key] = Quantity::Of(on_head);
  main.requests[worker_key] = main.limits[worker_key] = Quantity::Of(each);
  Overlay(worker.containers.front(), main);
  workload.sets.push_back(PricePods("worker", Product(replicas, workers), std::move(worker), findings));
}

}  // namespace

void ReadKnativeService(const Subject& subject, Workload& workload, Findings& findings) {
  const Field revision = subject.Spec().Require("template");
  const Field annotations = revision["metadata"]["annotations"];
  PodShape shape = ReadRequiredPod(revision);
  if (!shape.containers.empty())
    shape.containers.push_back(QueueProxy(annotations, annotations, shape.containers.front()));
  const int64_t most = Scale(annotations, "max");
  const int64_t pods = std::max({most, Scale(annotations, "min"), Scale(annotations, "initial"), int64_t{1}});
  workload.sets.push_back(PricePods("revision", pods, std::move(shape), findings));
  StartsAt(workload.sets.back(), Scale(annotations, "min"));

  const std::string own = revision["metadata"]["name"].Text();
  const auto older = [&](const Field& route) { return route["revisionName"].Text(own) != own; };
  if (std::ranges::any_of(subject.Spec()["traffic"].Items(), older))
    workload.unknown = "its traffic keeps older revisions running; send all of it to the latest";
  if (most == 0)
    workload.unknown =
        "it can scale without bound; set the annotation autoscaling.knative.dev/max-scale on its template";
}

void ReadInferenceService(const Subject& subject, Workload& workload, Findings& findings) {
  const Field spec = subject.Spec();
  spec.Require("predictor");
  const std::string mode =
      subject.Annotation("serving.kserve.io/deploymentMode").Or(subject.status["deploymentMode"]).Text("Knative");
  const bool knative = mode == "Knative" || mode == "Serverless";
  const std::string scaler = subject.Annotation("serving.kserve.io/autoscalerClass").Text();
  for (const char* name : {"predictor", "transformer", "explainer"}) {
    const Field component = spec[name];
    if (!component) continue;
    const int64_t most = !knative && scaler == "none" ? 0 : component["maxReplicas"].Count().value_or(0);
    const int64_t pods = std::max({most, component["minReplicas"].Count().value_or(1), int64_t{1}});
    PodShape shape = ReadComponentPod(component, workload);
    if (component["workerSpec"]) {
      AddWorkers(component["workerSpec"], shape, pods, workload, findings);
    } else if (knative) {
      shape.containers.push_back(
          QueueProxy(component["annotations"], subject.object["metadata"]["annotations"], shape.containers.front()));
      if (most == 0) workload.unknown = fmt::format("it can scale without bound; set spec.{}.maxReplicas", name);
    }
    if (component["canaryTrafficPercent"] || spec["canary"])
      workload.unknown = "a canary runs beside it; remove canaryTrafficPercent";
    workload.sets.push_back(PricePods(name, pods, std::move(shape), findings));
    if (!component["workerSpec"]) StartsAt(workload.sets.back(), component["minReplicas"].Count().value_or(1));
  }
  if (scaler == "external") workload.unknown = "an external autoscaler sets its size; choose another autoscalerClass";
  // The stock runtimes all have the size that is assumed.
  if (const std::string runtime = spec["predictor"]["model"]["runtime"].Text("kserve-");
      !runtime.starts_with("kserve-"))
    workload.unknown = "its pods are those of runtime " + Quoted(runtime) + "; list them in spec.predictor.containers";
  if (subject.Annotation("serving.kserve.io/stop").Text() == "true") Suspend(workload, findings);
}

}  // namespace fedquota::quota
