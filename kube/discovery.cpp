#include "kube/discovery.h"

#include <nlohmann/json.hpp>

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

Result<std::optional<Resource>> Discovery::Find(const std::string& group, const std::string& kind) {
  const Result<std::vector<std::string>> versions = Versions(group);
  if (!versions) return Failure(versions.error());
  for (const std::string& version : *versions) {
    const std::string path = Resource{group, version, ""}.Path();
    if (!resources_.contains(path)) {
      const Result<Json> list = client_.Get(path);
      if (!list && list.error().code == kNotFound) continue;
      if (!list) return Failure(list.error());
      for (const Json& resource : ItemsAt(*list, {"resources"})) {
        const std::string name = TextAt(resource, {"name"});
        if (name.find('/') == std::string::npos) resources_[path].emplace(TextAt(resource, {"kind"}), name);
      }
    }
    if (resources_[path].contains(kind)) return Resource{group, version, resources_[path][kind]};
  }
  return std::nullopt;
}

}  // namespace fedquota::kube
