#include "quota/queue/patches.h"

#include <algorithm>
#include <nlohmann/json.hpp>

#include "base/text.h"
#include "quota/cost/exclusions.h"
#include "quota/cost/parking.h"
#include "quota/cost/reading.h"
#include "quota/karmada/forecast/propagation.h"
#include "quota/queue/levers.h"

namespace fedquota::quota {

namespace {

// Without Karmada's note of the last placement, its scheduler places any binding afresh.
constexpr const char* kAppliedPlacementAnnotation = "policy.karmada.io/applied-placement";

Json Draft(const Object& binding, const Json& annotations = Json::object()) {
  Json patch = {{"metadata", {{"resourceVersion", binding.revision.text}}}};
  if (!annotations.empty()) patch["metadata"]["annotations"] = annotations;
  return patch;
}

std::string WithFlag(Json patch, const Json& flag) {
  patch["spec"]["suspension"] = {{"scheduling", flag}};
  return DumpJson(patch);
}

Json TextOrNull(const std::string& text) { return text.empty() ? Json() : Json(text); }

Json Parked(int64_t arrived, int64_t priority) {
  return {{kParkedAnnotation, "true"},
          {kArrivedAnnotation, std::to_string(arrived)},
          {kPriorityAnnotation, TextOrNull(priority != 0 ? std::to_string(priority) : "")}};
}

Json ClustersJson(const std::vector<Target>& targets) {
  Json clusters = Json::array();
  for (const Target& target : targets) clusters.push_back({{"name", target.cluster}, {"replicas", target.replicas}});
  return clusters;
}

// A merge patch replaces a list whole, and removes a member only by name.
void Steer(const Binding& binding, const Exclusions& exclusions, Json& patch) {
  Json placement = Json::parse(binding.placement, nullptr, false);
  if (!placement.is_object()) return;
  const bool had_affinity = placement.contains("clusterAffinity");
  const std::vector<std::string> before = TakeExclusions(placement);
  if (before == exclusions.clusters) return;
  placement = WithExclusions(std::move(placement), exclusions.clusters);
  Json& changed = patch["spec"]["placement"];
  if (placement.contains("clusterAffinities")) changed["clusterAffinities"] = placement["clusterAffinities"];
  if (placement.contains("clusterAffinity")) {
    changed["clusterAffinity"]["exclude"] = At(placement, {"clusterAffinity", "exclude"});
  } else if (had_affinity) {
    changed["clusterAffinity"] = nullptr;
  }
  patch["metadata"]["annotations"][kSteeredAnnotation] =
      TextOrNull(exclusions.clusters.empty() ? "" : exclusions.reason);
  patch["metadata"]["annotations"][kRefusedAnnotation] = nullptr;
}

Json Release(const Object& binding, const std::vector<Target>& returns_to) {
  Json patch = Draft(binding, {{kParkedAnnotation, nullptr}});
  const Binding& spec = *binding.As<Binding>();
  if (!spec.parking || spec.parking->home.empty()) return patch;
  patch["metadata"]["annotations"][kHomeAnnotation] = nullptr;
  if (!returns_to.empty()) {
    patch["spec"]["clusters"] = ClustersJson(returns_to);
  } else if (spec.Unplaced()) {
    patch["metadata"]["annotations"][kAppliedPlacementAnnotation] = nullptr;
  }
  return patch;
}

}  // namespace

std::string ParkPatch(const Ticket& ticket, int64_t arrived, const std::vector<Target>& refused) {
  // The lever holds a direct workload already. More replicas of one lack only the time at which they began to wait.
  if (ticket.direct() != nullptr)
    return DumpJson(Draft(ticket.binding, {{kArrivedAnnotation, std::to_string(arrived)}}));
  Json annotations = Parked(arrived, ticket.rank.priority);
  const Binding& binding = ticket.spec();
  const std::string policy =
      binding.parking ? binding.parking->policy : PolicyDigest(Json::parse(binding.placement, nullptr, false));
  if (!refused.empty()) annotations[kRefusedAnnotation] = policy + ' ' + AnnotationOf(refused);
  return WithFlag(Draft(ticket.binding, annotations), true);
}

std::string ReleasePatch(const Object& binding, const Attempt& attempt, int64_t now_seconds) {
  if (const Direct* direct = binding.direct()) {
    const Json returned = {{kReturnedAnnotation, std::to_string(now_seconds)}};
    return LeverPatch(binding, false, direct->held ? returned : Json::object());
  }
  Json patch = Release(binding, attempt.returns ? attempt.targets : std::vector<Target>());
  if (attempt.returns) patch["metadata"]["annotations"][kReturnedAnnotation] = std::to_string(now_seconds);
  Steer(*binding.As<Binding>(), attempt.exclusions, patch);
  const bool parked = binding.As<Binding>()->Parked();
  return WithFlag(std::move(patch), parked || binding.As<Binding>()->suspended ? Json() : Json(false));
}

std::string UnparkPatch(const Object& binding) {
  if (binding.direct() != nullptr) return LeverPatch(binding, false, Json::object());
  const Binding& spec = *binding.As<Binding>();
  std::vector<Target> home = spec.Stopped() ? spec.parking->home : std::vector<Target>();
  std::erase_if(home, [&](const Target& target) {
    return std::ranges::count(spec.placed, target.cluster, &Target::cluster) == 0;
  });
  return WithFlag(Release(binding, home), nullptr);
}

std::string SteerPatch(const Object& binding, const Exclusions& exclusions) {
  Json patch = Draft(binding);
  Steer(*binding.As<Binding>(), exclusions, patch);
  return DumpJson(patch);
}

std::string WakePatch(const Object& binding) {
  return WithFlag(Draft(binding), binding.As<Binding>()->suspended ? Json() : Json(false));
}

std::string FailOverPatch(const Object& binding, const std::vector<Target>& targets) {
  Json patch = Draft(binding);
  patch["spec"] = {{"clusters", ClustersJson(targets)}, {"gracefulEvictionTasks", nullptr}};
  return DumpJson(patch);
}

std::string RequeuePatch(const Ticket& ticket, TakeBack way, bool returns, const Json& annotations) {
  const Binding& binding = ticket.spec();
  Json all = Parked(std::max<int64_t>(ticket.rank.arrived, 1), ticket.rank.priority);
  if (ticket.direct() != nullptr) {
    all.update(annotations);
    return LeverPatch(ticket.binding, true, all);
  }
  all[kRefusedAnnotation] = nullptr;
  returns &= !binding.placed.empty();
  all[kHomeAnnotation] = TextOrNull(returns ? AnnotationOf(binding.placed) : "");
  if (!returns) all[kAppliedPlacementAnnotation] = nullptr;
  all.update(annotations);
  Json patch = Draft(ticket.binding, all);
  std::vector<Target> stopped = binding.placed;
  for (Target& target : stopped) target.replicas = 0;
  patch["spec"]["clusters"] = way == TakeBack::kStop && returns ? ClustersJson(stopped) : Json();
  if (!binding.evicted.empty()) patch["spec"]["gracefulEvictionTasks"] = nullptr;
  return WithFlag(std::move(patch), true);
}

std::string DeadlinePatch(const Object& workload, const std::vector<std::string>& field, int64_t seconds) {
  Json patch = {{"metadata", {{"uid", workload.uid}}}};
  patch[Json::json_pointer("/spec/" + Join(field, "/"))] = seconds;
  return DumpJson(patch);
}

std::string QuotePatch(const Object& binding, const Quote& quote, const Json& object, const Policies& policies,
                       const Scripts& scripts, const Clock& clock) {
  Schedule schedule{{}, quote.divided};
  for (const auto& [cluster, replicas] : quote.clusters) schedule.shares.push_back({cluster, replicas});
  const auto read = [&](const Json& manifest) -> std::optional<Workload> {
    const Object priced = ReadObject(quote.source, manifest, scripts, clock).object;
    return priced.As<Workload>() != nullptr ? std::optional(*priced.As<Workload>()) : std::nullopt;
  };
  Surcharge surcharge = quote.basis;
  if (object.is_object()) surcharge.amounts = AddedByOverrides(object, schedule, policies, read);
  return DumpJson(Draft(binding, {{kSurchargeAnnotation, AnnotationOf(surcharge)}}));
}

Json MutationPatch(const Field& binding, const Mutation& mutation) {
  Json patch = Json::array();
  const auto merge = [&](const char* path, const Field& mapping, const Json& more) {
    Json merged = mapping.IsObject() ? mapping.ToJson() : Json::object();
    merged.merge_patch(more);
    patch.push_back({{"op", "add"}, {"path", path}, {"value", std::move(merged)}});
  };
  Json annotations = Json::object();
  if (mutation.parks) {
    annotations = Parked(*mutation.parks, mutation.priority);
    merge("/spec/suspension", binding["spec"]["suspension"], {{"scheduling", true}});
  }
  if (mutation.exclusions && binding["spec"]["placement"].IsObject()) {
    const auto& [clusters, reason] = *mutation.exclusions;
    annotations[kSteeredAnnotation] = TextOrNull(clusters.empty() ? "" : reason);
    Json placement = binding["spec"]["placement"].ToJson();
    TakeExclusions(placement);
    patch.push_back(
        {{"op", "add"}, {"path", "/spec/placement"}, {"value", WithExclusions(std::move(placement), clusters)}});
  }
  if (!annotations.empty()) merge("/metadata/annotations", binding["metadata"]["annotations"], annotations);
  return patch;
}

}  // namespace fedquota::quota
