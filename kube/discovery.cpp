#include "kube/discovery.h"

#include <nlohmann/json.hpp>

#include "kube/envelopes.h"

namespace fedquota::kube {

Result<std::vector<std::string>> Discovery::Versions(const std::string& group) {
  if (!versions_) {
    const Result<Json> list = client_.Get("/apis");
    if (!list) return Failure(list.error());
    versions_.emplace()[""] = {"v1"};
    for (const Json& served : ItemsAt(*list, {"groups"})) {
      for (const Json& version : ItemsAt(served, {"versions"})) {
        (*versions_)[TextAt(served, {"name"})].push_back(TextAt(version, {"version"}));
      }
    }
  }
  return (*versions_)[group];
}

Result<const std::map<std::string, std::string>*> Discovery::ResourcesOf(const std::string& group,
                                                                         const std::string& version) {
  const std::string path = Resource{group, version, ""}.Path();
  if (!resources_.contains(path)) {
    const Result<Json> list = client_.Get(path);
    if (!list) return Failure(list.error());
    for (const Json& resource : ItemsAt(*list, {"resources"})) {
      const std::string name = TextAt(resource, {"name"});
      if (name.find('/') == std::string::npos) resources_[path].emplace(TextAt(resource, {"kind"}), name);
    }
  }
  return &resources_[path];
}

Result<std::optional<Resource>> Discovery::Find(const std::string& group, const std::string& kind) {
  const Result<std::vector<std::string>> versions = Versions(group);
  if (!versions) return Failure(versions.error());
  for (const std::string& version : *versions) {
    const auto resources = ResourcesOf(group, version);
    if (!resources) return Failure(resources.error());
    if ((*resources)->contains(kind)) return Resource{group, version, (*resources)->at(kind)};
  }
  return std::nullopt;
}

Result<bool> Discovery::Serves(const Resource& resource) {
  const Result<std::vector<std::string>> versions = Versions(resource.group);
  if (!versions) return Failure(versions.error());
  if (std::count(versions->begin(), versions->end(), resource.version) == 0) return false;
  return ResourcesOf(resource.group, resource.version).map([&](const auto* resources) {
    return std::any_of(resources->begin(), resources->end(),
                       [&](const auto& one) { return one.second == resource.name; });
  });
}

Result<std::vector<std::pair<Resource, std::string>>> AllResources(const Client& client) {
  std::vector<std::pair<Resource, std::string>> all;
  for (const char* path : {"/api", "/apis"}) {
    Request request{"GET", path};
    request.accept = "application/json;g=apidiscovery.k8s.io;v=v2;as=APIGroupDiscoveryList,application/json";
    const Result<Json> list = client.Send(std::move(request)).and_then(ParseJson);
    if (!list) return Failure(list.error());
    for (const Json& group : ItemsAt(*list, {"items"})) {
      for (const Json& version : ItemsAt(group, {"versions"})) {
        for (const Json& resource : ItemsAt(version, {"resources"})) {
          if (TextAt(resource, {"scope"}) != "Namespaced") continue;
          all.emplace_back(Resource{TextAt(group, {"metadata", "name"}), TextAt(version, {"version"}),
                                    TextAt(resource, {"resource"})},
                           TextAt(resource, {"responseKind", "kind"}));
        }
      }
    }
  }
  return all;
}

}  // namespace fedquota::kube
