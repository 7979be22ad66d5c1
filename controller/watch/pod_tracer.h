#pragma once

#include <mutex>
#include <optional>
#include <string>
#include <unordered_map>
#include <vector>

#include "controller/api.h"

namespace fedquota::controller {

// Finds the root of each member's pod, and the labels of its node. It reads their metadata from the member when it
// first meets them, and remembers it for some minutes. A watch of every kind that can own a pod would cost more, and
// would still be behind the review of a new owner's first pod. Any thread may call it.
class PodTracer {
 public:
  struct Inputs {
    std::vector<std::string> node_labels;  // the keys that Flavors go by
    const kube::Client* client = nullptr;  // of the pod's member; without one, only what is remembered is used
    bool in_bulk = false;                  // many pods are to come, so owners are listed and not read one by one
  };

  enum class Traced {
    kFully,
    kOrphaned,  // a volume claim whose maker has gone, or is yet to come
    kMustAsk,   // there is no client, and the pod is left as it is
    // In these two it is traced as far as is known. Anyone can name an owner whose API is broken, but no tenant can
    // make the member fail to show its own kinds.
    kOwnerUnknown,
    kMemberFailed,
  };

  Traced Trace(quota::Object& pod, const Inputs& inputs);

 private:
  class Search;

  // About a kind, an owner or a node.
  struct Fact {
    enum class State { kFound, kMissing, kUnknown } state = State::kMissing;
    std::string text{};  // a kind's resource, which is empty if it has no namespace, or a node's labels
    quota::OwnerReference owner{};
    Instant until{};
  };

  std::optional<Fact> Recall(const std::string& key) const;
  Fact Remember(const std::string& key, Fact fact);
  void ForgetMiss(const std::string& key);

  FailureLog failures_{"read the owner or the node of a member's pod"};
  mutable std::mutex mutex_;  // guards the two below
  std::unordered_map<std::string, Fact> facts_;
  Instant next_sweep_;
};

// For a list or a watch: they leave out a member's pods that have ended.
std::string SelectorsOf(const quota::Source& source);

}  // namespace fedquota::controller
