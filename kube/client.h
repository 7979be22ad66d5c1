#pragma once

#include <functional>
#include <memory>
#include <stop_token>
#include <string>

#include "base/json.h"
#include "kube/envelopes.h"
#include "kube/transport.h"
#include "kube/url.h"

namespace fedquota::kube {

// A resource type, as the API's paths name it.
struct Resource {
  std::string group;
  std::string version;
  std::string name;

  // An empty namespace or object leaves that part out.
  std::string Path(const std::string& ns = "", const std::string& object = "") const;
};

inline constexpr const char* kMergePatch = "application/merge-patch+json";
inline constexpr const char* kStrategicPatch = "application/strategic-merge-patch+json";
inline constexpr const char* kJsonPatch = "application/json-patch+json";
inline constexpr const char* kApplyPatch = "application/apply-patch+yaml";
inline constexpr const char* kMetadataList =
    "application/json;as=PartialObjectMetadataList;g=meta.k8s.io;v=v1,application/json";

struct ListOptions {
  std::string selectors{};  // "labelSelector=..." and the like, escaped
  std::string accept = "application/json";
};

// The Kubernetes REST API. It is cheap to copy, and any thread may call it. Calls block, and end early on a stop.
class Client {
 public:
  static Result<Client> Connect(const Config& config);
  // `load` is asked again, at most every 2 s, as requests are made. A changed Config gets new connections; one that
  // cannot be loaded or used leaves the last in use.
  static Result<Client> Follow(std::function<Result<Config>()> load);
  explicit Client(std::shared_ptr<Transport> transport) : transport_(std::move(transport)) {}

  // The same connections, with calls that end when `stop` is requested, or that have another time limit.
  Client Until(std::stop_token stop) const;
  Client Within(Duration timeout) const;
  // The same connections, to an API server that is reached through a proxy at this path.
  Client Under(std::string prefix) const;
  bool proxied() const { return !prefix_.empty(); }

  // Any status but 2xx is an error with the server's message. A 429 is tried again after Retry-After, within the time
  // limit, and a 401 once with fresh credentials.
  Result<std::string> Send(Request request) const;
  Result<std::unique_ptr<Stream>> Open(Request request) const;

  Result<Json> Get(const std::string& path) const;
  Result<Json> Create(const std::string& path, const Json& object) const;
  Result<Json> Replace(const std::string& path, const Json& object) const;
  Result<Json> Patch(const std::string& path, const char* patch_type, const Json& patch) const;
  // What is already gone is no error.
  Result<> Delete(const std::string& path) const;

  // A consistent list, a page at a time. Returns its resourceVersion. If the list expires between pages, that is a
  // 410 and the caller starts again.
  Result<std::string> List(const std::string& path, const std::function<void(const Json& items)>& page,
                           const ListOptions& options = {}) const;
  // The same, with each item as JSON text. An error from `page` ends the list.
  Result<std::string> ListTexts(const std::string& path, const std::function<Result<>(Texts items)>& page,
                                const ListOptions& options = {}) const;

  const std::stop_token& stop() const { return stop_; }

 private:
  Result<Json> Exchange(const char* method, const std::string& path, const Json& body, const char* content_type) const;

  std::shared_ptr<Transport> transport_;
  std::stop_token stop_;
  std::string prefix_;
  Duration timeout_ = std::chrono::seconds(30);
};

}  // namespace fedquota::kube
