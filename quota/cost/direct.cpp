#include "quota/cost/direct.h"

#include <algorithm>
#include <nlohmann/json.hpp>

#include "quota/cost/kinds/kinds.h"
#include "quota/cost/parking.h"
#include "quota/cost/placement.h"
#include "quota/cost/workload.h"
#include "quota/model/size_caps.h"

namespace fedquota::quota {
namespace {

// A Deployment's ReplicaSet stays a part when it is orphaned, until the next Deployment adopts it. Its selector tells
// that, and cannot be changed.
bool IsPartOfAnother(const Source& source, const Field& object) {
  const Field selected = object["spec"]["selector"]["matchLabels"];
  return !object["metadata"]["ownerReferences"].Items().empty() ||
         (source.kind == "ReplicaSet" && (selected["pod-template-hash"] || selected["rollouts-pod-template-hash"]));
}

Lever LeverOf(const ObjectName& self, const Field& object) {
  if (SuspendFieldOf(self).empty()) return Lever::kGates;
  if (object["metadata"]["labels"][kKueueLabel]) return Lever::kKueue;
  // KubeRay fails any other RayJob that is suspended.
  return self.kind != "RayJob" || object["spec"]["shutdownAfterJobFinishes"].Flag() ? Lever::kSuspend : Lever::kGates;
}

bool HasSuspendSet(const ObjectName& self, const Field& object) {
  const std::vector<std::string> path = SuspendFieldOf(self);
  Field field = object["spec"];
  for (const std::string& member : path) field = field[member];
  return !path.empty() && field.Flag();
}

// Anyone who may write the object may write these annotations. A workload is held only if its lever really holds it.
Direct ReadLever(const Source& source, const ObjectName& self, const Field& object) {
  const Field annotations = object["metadata"]["annotations"];
  Direct direct{source.cluster, LeverOf(self, object)};
  const bool parked = annotations[kParkedAnnotation].Text() == "true";
  if (direct.lever == Lever::kGates) {
    direct.held = parked || annotations[kEndedAnnotation];
    if (const Field released = annotations[kReleasedAnnotation])
      direct.released = std::max<int64_t>(IntegerIn(released.Text()), 0);
    return direct;
  }
  direct.held = parked && HasSuspendSet(self, object);
  if (direct.lever == Lever::kSuspend) return direct;
  std::vector<std::string> gates;
  for (const std::string& gate : Split(annotations[kKueueGatesAnnotation].Text(), ','))
    gates.emplace_back(Trimmed(gate));
  std::erase(gates, "");
  direct.held &= std::erase(gates, kGate) > 0;
  direct.other_gates = Join(gates, ",");
  return direct;
}

void ReadOwnBinding(const Source& source, const Field& object, Workload& workload) {
  Direct& direct = *workload.direct;
  Binding& binding = direct.binding;
  binding.bound = workload.self;
  binding.bound_uid = object["metadata"]["uid"].Text();
  binding.divided = true;
  binding.created = workload.created;
  binding.parking = ReadParking(object, binding);
  binding.parking->api_version = source.ApiVersion();
  binding.parking->home.clear();
  binding.parking->steered.clear();
  const Field status = object["status"];
  const bool surges = workload.self.kind == "Deployment" || workload.self.kind == "Rollout";
  direct.rolling = surges && object["spec"]["strategy"]["type"].Text() != "Recreate" &&
                   status["updatedReplicas"].Count().value_or(0) < status["replicas"].Count().value_or(0);
  if (!HasReplicas(workload)) direct.released.reset();
  Place(workload);
}

}  // namespace

std::optional<Content> ReadOnMember(const Source& source, const Field& object, const Scripts& scripts,
                                    const Clock& clock, const ReadContext& around, Findings& findings) {
  const Field metadata = object["metadata"];
  if (!IsPriced(source.group, source.kind, scripts) || IsPartOfAnother(source, object)) return std::nullopt;
  const ObjectName self{source.group, source.kind, metadata["name"].Text()};
  if (around.has_karmada && metadata["labels"][kKarmadaManagedLabel]) {
    const Field annotations = metadata["annotations"];
    return KarmadaCopy{self, Shortened(annotations[kBindingNamespaceAnnotation].Or(metadata["namespace"]).Text()),
                       Shortened(annotations[kBindingNameAnnotation].Text(BindingName(self)))};
  }

  ReadContext there = around;
  if (around.find) {
    there.find = [&](Source referred, const std::string& ns, const std::string& name) {
      referred.cluster = source.cluster;
      return around.find(referred, ns, name);
    };
  }
  const auto read = [&](const Field& root) {
    return ReadWorkload(source, {root, root["status"], there, true}, scripts, clock, findings);
  };
  Direct direct = ReadLever(source, self, object);
  std::optional<Workload> workload = read(object);
  // Kueue resumes a workload with no word to the queue, so what it keeps suspended has its room all the same.
  if (workload && HasSuspendSet(self, object) &&
      (direct.lever == Lever::kKueue || (direct.held && direct.lever == Lever::kSuspend))) {
    Json resumed = object.ToJson();
    resumed[Json::json_pointer(SuspendPointerOf(self))] = false;
    findings = {};
    workload = read(Document(resumed).Root());
  }
  if (!workload) return std::nullopt;
  workload->direct = std::move(direct);
  ReadOwnBinding(source, object, *workload);
  return std::move(*workload);
}

void Place(Workload& workload) {
  if (!workload.direct) return;
  Direct& direct = *workload.direct;
  Binding& binding = direct.binding;
  Parking& parking = *binding.parking;
  binding.has_components = !HasReplicas(workload);
  binding.replicas = HasReplicas(workload) ? workload.sets.front().replicas : 1;
  const int64_t placed = std::min(binding.replicas, direct.released.value_or(binding.replicas));
  binding.placed = direct.held ? std::vector<Target>() : std::vector<Target>{{direct.cluster, placed}};
  parking.parked = !workload.finished && (direct.held ? parking.annotated : placed < binding.replicas);
  binding.suspended = direct.held || parking.parked ? std::optional(true) : std::nullopt;
  if (direct.held) parking.arrived = std::max<int64_t>(parking.arrived, 1);
}

Charge PriceOfDirect(const Object* version) {
  if (version == nullptr || version->direct() == nullptr) return {};
  return Placement(version->As<Workload>(), version->binding()).Stored();
}

bool WaitsForFirstRun(const Direct& direct) {
  const Parking& parking = *direct.binding.parking;
  return direct.held && parking.annotated && parking.returned == 0 && parking.taken_back == 0 &&
         parking.timeouts.count == 0;
}

Object Released(Object object) {
  Workload workload = *object.As<Workload>();
  workload.direct->held = false;
  workload.direct->released.reset();
  Place(workload);
  object.content = std::make_shared<const Content>(std::move(workload));
  return object;
}

std::vector<std::string> SuspendFieldOf(const ObjectName& object) {
  const Kind* kind = FindKind(object.group, object.kind);
  if (kind != nullptr && kind->Has(kHasRunPolicy)) return {"runPolicy", "suspend"};
  if (kind != nullptr && kind->Has(kSuspends)) return {"suspend"};
  return {};
}

std::string SuspendPointerOf(const ObjectName& object) { return "/spec/" + Join(SuspendFieldOf(object), "/"); }

std::string GatedLabelOf(const ObjectName& root) { return Digest(root.group + '/' + root.kind + '/' + root.name); }

}  // namespace fedquota::quota
