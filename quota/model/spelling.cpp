#include "quota/model/spelling.h"

#include <fmt/format.h>

#include <algorithm>

#include "base/text.h"
#include "quota/model/quota_spec.h"
#include "quota/model/resource_names.h"

namespace fedquota::quota {
namespace {

constexpr std::string_view kCount = "count/";
constexpr size_t kSlips = 3;
// Comparing names takes a while, and nobody reads more.
constexpr size_t kMaxWarnings = 12;

std::string_view WithoutGroup(std::string_view resource) { return resource.substr(0, resource.find('.')); }

// A resource of the same name in another group is preferred to a resource that is spelt alike.
std::optional<std::string> NearestResource(const std::string& resource, const ServedResources& served) {
  const std::string written = Lowercase(resource);
  std::vector<std::string> all;
  std::vector<std::string> namesakes;
  for (const auto& [name, type] : served.types) {
    all.push_back(name);
    const std::string_view given = WithoutGroup(written);
    const bool by_kind =
        given == Lowercase(type.kind) || ObjectCountName(type.group, type.kind) == std::string(kCount) + written;
    if (given == WithoutGroup(name) || by_kind) namesakes.push_back(name);
  }
  return namesakes.empty() ? Nearest(written, all, kSlips) : Nearest(written, namesakes, resource.size() + 253);
}

void WarnOfCount(const std::string& key, const ServedResources& served, Findings& findings) {
  const std::string resource = key.substr(kCount.size());
  if (served.types.contains(resource)) return;
  std::optional<std::string> nearest = NearestResource(resource, served);
  if (!nearest && !served.complete) return;
  if (nearest) nearest->insert(0, kCount);
  findings.warnings.push_back(fmt::format("{} limits nothing, since no such namespaced resource is {}{}", key,
                                          served.complete ? "served" : "known", Suggestion(nearest)));
}

// A slip in the fixed part of a class's key makes it an extended resource that no pod asks for.
void WarnOfClassKey(const std::string& key, Findings& findings) {
  const size_t dot = std::min(key.find(".deviceclass"), key.find(".storageclass"));
  if (dot == std::string::npos) return;
  const std::string name = key.substr(0, dot);
  const std::vector<std::string> right = {DeviceCountName(name), DeviceCapacityName(name, key),
                                          StorageClassName(name, kStorage), StorageClassName(name, kVolumeClaims)};
  if (std::ranges::count(right, key) > 0) return;
  findings.warnings.push_back(key + " limits nothing" + Suggestion(Nearest(key, right, key.size())));
}

// Any name with a slash may be an extended resource, so only what is a slip away from a well-known one is suspect.
void WarnOfAccelerator(const std::string& key, Findings& findings) {
  static const std::vector<std::string> kKnown = {"nvidia.com/gpu", "amd.com/gpu", "google.com/tpu", "habana.ai/gaudi",
                                                  "aws.amazon.com/neuron"};
  const std::string resource = ClassifyQuotaKey(key).resource;
  const std::string name = resource.substr(resource.find('.') + 1);
  if (name.find('/') == std::string::npos || std::ranges::count(kKnown, name) > 0) return;
  std::string plain = Lowercase(name);
  for (const std::string_view suffix : {"-hours", "_hours", "hours"}) {
    if (plain.ends_with(suffix)) plain.resize(plain.size() - suffix.size());
  }
  // Other vendors' resources differ from these in a letter or two, as amd.com/npu does.
  const std::optional<std::string> nearest = Nearest(plain, kKnown, plain.size() > 12 ? 2 : 1);
  if (nearest && !plain.ends_with("/vgpu") && !plain.ends_with("/npu") && !plain.ends_with("/pgpu"))
    findings.warnings.push_back(key + " limits nothing unless pods ask for that very name" + Suggestion(nearest));
}

}  // namespace

std::string CountedName(const std::string& key, const ServedResources* served) {
  const QuotaKey known = ClassifyQuotaKey(key);
  if (served == nullptr || !known.resource.starts_with(kCount)) return known.resource;
  const auto type = served->types.find(key.substr(kCount.size()));
  return type == served->types.end() ? known.resource : ObjectCountName(type->second.group, type->second.kind);
}

std::string Suggestion(const std::optional<std::string>& name) { return name ? " (did you mean " + *name + "?)" : ""; }

std::string SuggestKey(const std::string& key) {
  static const std::vector<std::string> kUsual = {"cpu",
                                                  "memory",
                                                  "requests.cpu",
                                                  "requests.memory",
                                                  "limits.cpu",
                                                  "limits.memory",
                                                  kPods,
                                                  "ephemeral-storage",
                                                  kStorage,
                                                  kVolumeClaims,
                                                  kServices,
                                                  "services.loadbalancers",
                                                  "services.nodeports",
                                                  "configmaps",
                                                  "secrets",
                                                  "hugepages-2Mi",
                                                  "hugepages-1Gi"};
  const std::string lower = Lowercase(key);
  if (lower.find("gpu") != std::string::npos) return Suggestion("nvidia.com/gpu");
  return Suggestion(Nearest(lower, kUsual, std::min(kSlips, key.size() / 2)));
}

void WarnOfKey(const std::string& key, const ServedResources* served, Findings& findings) {
  if (findings.warnings.size() >= kMaxWarnings) return;
  if (ClassifyQuotaKey(key).support == KeySupport::kUnknown)
    return findings.warnings.push_back(key + " limits nothing, since it is no resource" + SuggestKey(key));
  const std::string flavor = FlavorKey(key.substr(key.find('/') + 1));
  if (!IsFlavorKey(CountedName(key, nullptr)) && (key.ends_with(flavor) || Nearest(key, {flavor}, kSlips))) {
    return findings.warnings.push_back(key + " limits nothing" + Suggestion(flavor));
  }
  WarnOfAccelerator(key, findings);
  if (!key.starts_with(kCount)) return WarnOfClassKey(key, findings);
  if (served != nullptr) WarnOfCount(key, *served, findings);
}

void WarnOfAnnotations(const Field& metadata, Findings& findings) {
  const std::vector<std::string> known(kQuotaAnnotations.begin(), kQuotaAnnotations.end());
  for (const auto& [name, value] : metadata["annotations"].Members()) {
    if (std::ranges::count(known, name) > 0 || findings.warnings.size() >= kMaxWarnings || name.size() > 100) continue;
    const std::optional<std::string> nearest =
        Nearest(name, known, name.starts_with("fedquota.io/") ? name.size() : kSlips);
    if (nearest)
      findings.warnings.push_back(fmt::format("the annotation {} has no effect{}", Quoted(name), Suggestion(nearest)));
  }
  for (const std::string& name : known) {
    if (metadata["labels"][name])
      findings.warnings.push_back(name + " has no effect as a label; make it an annotation");
  }
}

}  // namespace fedquota::quota
