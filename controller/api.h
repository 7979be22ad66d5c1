#pragma once

#include <chrono>
#include <functional>
#include <map>
#include <mutex>
#include <string>
#include <thread>

#include "base/contained.h"
#include "kube/backoff.h"
#include "kube/client.h"
#include "service/service.h"

namespace fedquota::controller {

// The API servers by cluster name. The control plane's is "".
using Clients = std::map<std::string, kube::Client>;

// On a ValidatingWebhookConfiguration that a leader keeps: those of its flags that change what is to be expected.
inline constexpr const char* kFlagsAnnotation = "fedquota.io/flags";

inline Instant Now() { return std::chrono::steady_clock::now(); }

inline kube::Resource ResourceOf(const quota::Source& source) {
  return {source.group, source.version, source.resource};
}

inline std::string ClusterName(const std::string& cluster) {
  return cluster.empty() ? "the control plane" : "member " + cluster;
}

// Whether a call has worked, without its answer.
template <typename T>
kube::Result<> Done(const kube::Result<T>& result) {
  return result ? kube::Result<>() : kube::Failure(result.error());
}

// Parses what a server has stored. No object is refused, so that none can stop a watch.
kube::Result<quota::Document> ParseStored(std::string_view text);

// Reads each item of a page.
kube::Result<std::vector<quota::WatchEvent>> ReadPage(kube::Texts items,
                                                      const std::function<quota::Object(const quota::Field&)>& read);

// Which API server this is, and how far its storage has got.
struct ServerIdentity {
  std::string uid;  // of the kube-system namespace
  quota::Revision revision;
};

kube::Result<ServerIdentity> Identify(const kube::Client& client, Duration patience = std::chrono::seconds(5));

// Null if the server is too old to say.
kube::Result<std::shared_ptr<const quota::ServedResources>> DiscoverResources(const kube::Client& client);

// The highest revision among a namespace's objects, by a consistent list. A watch that has reached it has them all.
kube::Result<quota::Revision> NewestIn(const kube::Client& client, const quota::Source& source, const std::string& ns);

// Whether a user may do something. `user` is the userInfo of an AdmissionReview or a TokenReview, and `action` has the
// resourceAttributes or the nonResourceAttributes of a SubjectAccessReview.
kube::Result<bool> IsAllowed(const kube::Client& client, const Json& user, Json action);

// For the Secrets and ConfigMaps that fedquota makes. Karmada lets no propagation policy take an object that is
// claimed.
void ClaimObject(Json& object);

// The threads of a FairPool whose tasks wait for the API. This many namespaces must be slow at once to delay another.
inline constexpr size_t kApiThreads = 4;

// A thread that runs `step`, pauses, and so on until it is destroyed.
inline std::jthread Repeat(Duration pause, std::function<void(const std::stop_token&)> step) {
  return std::jthread([pause, step = std::move(step)](const std::stop_token& stop) {
    do {
      Contained("a periodic step", [&] { step(stop); });
    } while (kube::Sleep(pause, stop));
  });
}

// A thread for a loop that runs until it is stopped. After an exception, the loop starts again.
inline std::jthread Restarting(std::function<void(const std::stop_token&)> loop) {
  return Repeat(std::chrono::seconds(1), std::move(loop));
}

// Makes a call whose failure must be answered for, also if that is an exception.
template <typename Call>
auto Caught(const Call& call) {
  std::invoke_result_t<Call> result = kube::Failure("an internal error");
  Contained("a call", [&] { result = call(); });
  return result;
}

// Logs a failure that repeats once, then once a minute, and then that it has ended. Any thread may call it.
class FailureLog {
 public:
  explicit FailureLog(std::string activity) : activity_(std::move(activity)) {}

  void Report(const std::string& cause);
  void Clear();

  // Reports or clears, and returns whether the result is good.
  template <typename T>
  bool Check(const kube::Result<T>& result, const std::stop_token& stop) {
    if (result) {
      Clear();
    } else if (!stop.stop_requested()) {
      Report(result.error().message);
    }
    return result.has_value();
  }

 private:
  const std::string activity_;  // "watch pods"
  std::mutex mutex_;            // guards the two below
  std::string cause_;
  Instant logged_;
};

}  // namespace fedquota::controller
