#include "controller/api.h"

#include <spdlog/spdlog.h>

#include <nlohmann/json.hpp>

#include "kube/discovery.h"

namespace fedquota::controller {

kube::Result<quota::Document> ParseStored(std::string_view text) {
  Result<quota::Document> document = quota::Document::Parse(text, TooDeep::kPrune);
  if (!document) return kube::Failure("the answer is not JSON");
  return std::move(*document);
}

kube::Result<std::vector<quota::WatchEvent>> ReadPage(kube::Texts items,
                                                      const std::function<quota::Object(const quota::Field&)>& read) {
  std::vector<quota::WatchEvent> objects;
  objects.reserve(items.size());
  for (const std::string_view item : items) {
    kube::Result<quota::Document> document = ParseStored(item);
    if (!document) return kube::Failure(document.error());
    objects.push_back({read(document->Root())});
  }
  return objects;
}

kube::Result<quota::Revision> NewestIn(const kube::Client& client, const quota::Source& source, const std::string& ns) {
  quota::Revision newest;
  const auto page = [&](const Json& items) {
    for (const Json& item : items) newest = std::max(newest, {TextAt(item, {"metadata", "resourceVersion"})});
  };
  const kube::Result<std::string> listed = client.List(ResourceOf(source).Path(ns), page, {"", kube::kMetadataList});
  if (listed) return newest;
  const bool absent =
      listed.error().code == kube::kNotFound && kube::Discovery(client).Serves(ResourceOf(source)) == false;
  return absent ? kube::Result<quota::Revision>() : kube::Failure(listed.error());
}

kube::Result<bool> IsAllowed(const kube::Client& client, const Json& user, Json action) {
  action.update({{"user", At(user, {"username"})},
                 {"uid", At(user, {"uid"})},
                 {"groups", At(user, {"groups"})},
                 {"extra", At(user, {"extra"})}});
  const kube::Resource reviews{"authorization.k8s.io", "v1", "subjectaccessreviews"};
  return client.Create(reviews.Path(), {{"spec", action}}).map([](const Json& review) {
    return At(review, {"status", "allowed"}) == true;
  });
}

kube::Result<ServerIdentity> Identify(const kube::Client& client, Duration patience) {
  const kube::Result<Json> list =
      client.Within(patience).Get("/api/v1/namespaces?fieldSelector=metadata.name%3Dkube-system");
  if (!list) return kube::Failure(list.error());
  const Json& items = ItemsAt(*list, {"items"});
  if (items.empty()) return kube::Failure("it has no kube-system namespace yet");
  return ServerIdentity{TextAt(items.front(), {"metadata", "uid"}), {TextAt(*list, {"metadata", "resourceVersion"})}};
}

void ClaimObject(Json& object) { object["metadata"]["labels"]["resourcetemplate.karmada.io/claimed-by"] = "fedquota"; }

void FailureLog::Report(const std::string& cause) {
  const std::lock_guard lock(mutex_);
  const Duration quiet = cause == cause_ ? std::chrono::seconds(60) : std::chrono::seconds(2);
  if (!cause_.empty() && Now() - logged_ < quiet) return;
  spdlog::warn("cannot {}: {}", activity_, cause);
  cause_ = cause;
  logged_ = Now();
}

void FailureLog::Clear() {
  const std::lock_guard lock(mutex_);
  if (!std::exchange(cause_, "").empty()) spdlog::info("can {} again", activity_);
}

kube::Result<std::shared_ptr<const quota::ServedResources>> DiscoverResources(const kube::Client& client) {
  return kube::AllResources(client).map([](const auto& resources) -> std::shared_ptr<const quota::ServedResources> {
    auto served = std::make_shared<quota::ServedResources>();
    for (const auto& [resource, kind] : resources) {
      served->types[quota::Source{"", resource.group, "", resource.name, kind}.Id()] = {resource.group, kind};
    }
    return resources.empty() ? nullptr : served;
  });
}

}  // namespace fedquota::controller
