#pragma once

#include <condition_variable>
#include <map>
#include <memory>
#include <mutex>
#include <optional>
#include <string>
#include <vector>

#include "controller/watch/pod_tracer.h"
#include "service/fair_pool.h"
#include "service/pace.h"

namespace fedquota::controller {

// Traces the pods that one watch shows. Owners are read on other threads, where namespaces take turns, and the watch
// waits for them only briefly. A pod whose owner is slow or cannot be read counts as unpaid, and is traced again by
// itself. Only the watch's thread calls it.
class WatchTracer {
 public:
  // A stop of `client` ends any wait.
  WatchTracer(PodTracer& tracer, kube::Client client, std::vector<std::string> node_labels)
      : tracer_(tracer), client_(std::move(client)), node_labels_(std::move(node_labels)) {}

  void Trace(quota::WatchEvent& event, bool listed);
  // For a pod that an earlier process has stored untraced.
  void TraceLater(const quota::Object& pod);
  // All pods are about to be listed, or have gone.
  void Clear();
  // Starts the lookups that are due, and returns the pods whose lookups have ended.
  std::vector<quota::WatchEvent> TakeTraced();
  // Whether a lookup has yet to be taken.
  bool looks_up() const { return looks_up_; }

 private:
  struct Lookup {
    quota::Object pod;
    std::optional<PodTracer::Traced> result{};  // under mutex_; until it is set, `pod` is the lookup's own
  };

  struct Untraced {
    quota::Object pod;  // the pod's latest version, as it was read
    std::shared_ptr<Lookup> lookup{};
    Instant next_lookup{};
    Duration pause{};
  };

  void StartLookup(Untraced& untraced, bool in_bulk);
  bool AwaitLookup(const Untraced& untraced, Duration patience);
  // Takes an ended lookup's pod, unless a later version has come since. Returns whether nothing is left to find.
  static bool EndLookup(Untraced& untraced, std::optional<quota::Object>& traced);
  static void BackOff(Untraced& untraced, PodTracer::Traced result);

  PodTracer& tracer_;
  const kube::Client client_;
  const std::vector<std::string> node_labels_;
  std::map<quota::QualifiedName, Untraced> untraced_;
  service::Pace pace_{std::chrono::seconds(4)};
  Duration list_waited_{};
  Instant next_look_;
  bool looks_up_ = false;
  std::mutex mutex_;
  std::condition_variable_any ended_;
  service::FairPool lookups_{2};
};

}  // namespace fedquota::controller
