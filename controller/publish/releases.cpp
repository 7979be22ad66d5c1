#include "controller/publish/releases.h"

#include <fmt/format.h>

#include <nlohmann/json.hpp>
#include <vector>

#include "base/time.h"
#include "kube/discovery.h"
#include "quota/cost/direct.h"
#include "quota/cost/kinds/kinds.h"
#include "quota/cost/reading.h"
#include "quota/queue/levers.h"
#include "quota/queue/patches.h"

namespace fedquota::controller {
namespace {

constexpr std::chrono::seconds kTimeForPatch{5};

kube::Resource Pods() { return {"", "v1", "pods"}; }

// The paths of the objects whose metadata passes a test.
kube::Result<std::vector<std::string>> PathsOf(const kube::Client& client, const kube::Resource& resource,
                                               const std::string& ns, const std::string& selectors,
                                               const std::function<bool(const Json&)>& test) {
  std::vector<std::string> paths;
  const auto page = [&](const Json& items) {
    for (const Json& item : items) {
      const Json& metadata = At(item, {"metadata"});
      if (test(metadata)) paths.push_back(resource.Path(TextAt(metadata, {"namespace"}), TextAt(metadata, {"name"})));
    }
  };
  const kube::Result<std::string> listed = client.List(resource.Path(ns), page, {selectors, kube::kMetadataList});
  if (!listed && listed.error().code != kube::kNotFound) return kube::Failure(listed.error());
  return paths;
}

kube::Result<Json> Ungate(const kube::Client& member, const std::string& ns, const std::string& selectors,
                          int64_t most) {
  const auto paths = PathsOf(member, Pods(), ns, selectors, [&](const Json& /*metadata*/) { return most-- > 0; });
  if (!paths) return kube::Failure(paths.error());
  for (const std::string& path : *paths) {
    kube::Result<Json> written = member.Within(kTimeForPatch).Patch(path, kube::kStrategicPatch, quota::UngatePatch());
    if (!written && !Outdated(written)) return written;
  }
  return Json();
}

// An object may have changed since the list, or have been parked by a review that was under way.
kube::Result<int> ReleaseParked(const kube::Client& client, const quota::Source& source) {
  constexpr int kMaxTries = 10;
  // A ReplicaSet has a copy of its Deployment's annotations.
  const auto is_parked = [&](const Json& metadata) {
    return TextAt(metadata, {"annotations", quota::kParkedAnnotation}) == "true" &&
           (!source.IsDirect() || ItemsAt(metadata, {"ownerReferences"}).empty());
  };
  int released = 0;
  for (int tries = 0; tries < kMaxTries; ++tries) {
    const auto parked = PathsOf(client, ResourceOf(source), "", "", is_parked);
    if (!parked) return kube::Failure(parked.error());
    bool any = false;
    for (const std::string& path : *parked) {
      const kube::Result<Json> written = client.Get(path).and_then([&](const Json& stored) {
        const quota::Object object = quota::ReadObject(source, stored, {}, Now, {.has_karmada = false}).object;
        return object.binding() != nullptr ? PatchForQueue(client, object, quota::UnparkPatch(object)) : Json();
      });
      if (!written && !Outdated(written)) return kube::Failure(written.error());
      released += written && !written->is_null() ? 1 : 0;
      any |= !written || !written->is_null();
    }
    if (!any) return released;
  }
  return kube::Failure(source.resource +
                       " are still being parked; is a MutatingWebhookConfiguration of another name registered?");
}

}  // namespace

kube::Result<Json> PatchForQueue(const kube::Client& client, const quota::Object& object, const std::string& patch) {
  return client.Within(kTimeForPatch)
      .Patch(ResourceOf(object.source).Path(object.ns, object.name) + "?fieldManager=" + quota::kFieldManager,
             kube::kMergePatch, Json::parse(patch));
}

kube::Result<Json> UngatePods(const kube::Client& member, const quota::Object& workload, int64_t most) {
  return Ungate(
      member, workload.ns,
      fmt::format("labelSelector={}%3D{}", quota::kGatedLabel, GatedLabelOf(workload.As<quota::Workload>()->self)),
      most);
}

kube::Result<Json> EvictPods(const kube::Client& member, const quota::Object& workload, PodTracer& tracer) {
  const quota::Source source = quota::SourceOf(quota::Role::kMemberPod, workload.source.cluster);
  std::vector<std::string> names;
  const std::string since = WaitsForFirstRun(*workload.direct()) ? FormatSeconds(workload.binding()->created) : "";
  const auto read = [&](const quota::Field& item) {
    quota::Object object = quota::ReadObject(source, item, {}, Now).object;
    tracer.Trace(object, {{}, &member, true});
    const auto* pod = object.As<quota::MemberPod>();
    if (pod != nullptr && pod->root == workload.As<quota::Workload>()->self && !pod->gated && !pod->terminating &&
        item["metadata"]["creationTimestamp"].Text() >= since)
      names.push_back(object.name);
    return object;
  };
  const auto page = [&](kube::Texts items) { return Done(ReadPage(items, read)); };
  kube::Result<> done = Done(member.ListTexts(Pods().Path(workload.ns), page, {SelectorsOf(source)}));
  for (const std::string& name : names) {
    if (done) done = member.Delete(Pods().Path(workload.ns, name));
  }
  return done.map([] { return Json(); });
}

kube::Result<int> ReleaseBindings(const kube::Client& client) {
  const quota::Source bindings = quota::SourceOf(quota::Role::kBinding);
  // RBAC answers before the router does.
  return kube::Discovery(client).Serves(ResourceOf(bindings)) == false ? 0 : ReleaseParked(client, bindings);
}

kube::Result<int> ReleaseDirect(const kube::Client& client) {
  const kube::Client member = client.Within(std::chrono::seconds(10));
  kube::Discovery discovery(member);
  int released = 0;
  for (const quota::Kind& kind : quota::BuiltInKinds()) {
    quota::Source source{"member", std::string(kind.group), "", std::string(kind.resource), std::string(kind.kind)};
    if (!source.IsDirect()) continue;
    const auto served = discovery.Find(source.group, source.kind);
    if (!served) return kube::Failure(served.error());
    if (!*served) continue;
    source.version = (*served)->version;
    const kube::Result<int> some = ReleaseParked(member, source);
    if (!some) return some;
    released += *some;
  }
  return Ungate(member, "", fmt::format("labelSelector={}", quota::kGatedLabel), INT64_MAX)
      .map([&](const Json& /*none*/) { return released; });
}

}  // namespace fedquota::controller
