#include "quota/queue/patches.h"

#include <fmt/format.h>

#include <nlohmann/json.hpp>

#include "base/text.h"

namespace fedquota::quota {
namespace {

constexpr int64_t kMicrosInSecond = 1'000'000;

std::string Patch(const Object& binding, const Json& annotations, const Json& flag, Json spec = Json::object()) {
  spec["suspension"] = {{"scheduling", flag}};
  Json patch = {{"metadata", {{"resourceVersion", binding.revision.text}}}, {"spec", std::move(spec)}};
  if (!annotations.is_null()) patch["metadata"]["annotations"] = annotations;
  return DumpJson(patch);
}

}  // namespace

std::string ParkPatch(const Object& binding, int64_t arrived, const std::vector<Target>& refused) {
  Json annotations = {{kParkedAnnotation, "true"}, {kArrivedAnnotation, std::to_string(arrived)}};
  std::vector<std::string> targets;
  targets.reserve(refused.size());
  for (const Target& target : refused) targets.push_back(fmt::format("{}={}", target.cluster, target.replicas));
  if (!targets.empty())
    annotations[kRefusedAnnotation] =
        binding.As<Binding>()->parking.value_or(Parking()).policy + ' ' + Join(targets, ",");
  return Patch(binding, annotations, true);
}

std::string ReleasePatch(const Object& binding) { return Patch(binding, {{kParkedAnnotation, nullptr}}, nullptr); }

// Without Karmada's note of the last placement, its scheduler places any binding afresh.
std::string TakeBackPatch(const Object& binding, int64_t now_seconds) {
  return Patch(binding,
               {{kParkedAnnotation, "true"},
                {kArrivedAnnotation, std::to_string(now_seconds * kMicrosInSecond)},
                {kTakenBackAnnotation, std::to_string(now_seconds)},
                {kRefusedAnnotation, nullptr},
                {"policy.karmada.io/applied-placement", nullptr}},
               true, {{"clusters", nullptr}});
}

std::string WakePatch(const Object& binding) {
  return Patch(binding, nullptr, binding.As<Binding>()->suspended ? Json() : Json(false));
}

Json ParkAtCreation(const Field& binding, int64_t arrived) {
  const auto with = [](const Field& mapping, const Json& more) {
    Json merged = mapping.IsObject() ? mapping.ToJson() : Json::object();
    merged.update(more);
    return merged;
  };
  return {{{"op", "add"},
           {"path", "/metadata/annotations"},
           {"value", with(binding["metadata"]["annotations"],
                          {{kParkedAnnotation, "true"}, {kArrivedAnnotation, std::to_string(arrived)}})}},
          {{"op", "add"},
           {"path", "/spec/suspension"},
           {"value", with(binding["spec"]["suspension"], {{"scheduling", true}})}}};
}

}  // namespace fedquota::quota
