#pragma once

#include <atomic>
#include <functional>
#include <optional>
#include <set>
#include <string>

#include "quota/ledger/ledger.h"
#include "webhook/forwarder.h"
#include "webhook/metrics.h"

namespace fedquota::webhook {

inline constexpr const char* kValidatePath = "/validate";
inline constexpr const char* kMemberPathPrefix = "/validate/members/";
inline constexpr const char* kMemberNamePrefix = "fedquota:member:";

// How to act as one of several replicas.
struct Replicas {
  std::function<bool()> leading;
  std::function<std::string()> leader_address;  // empty if there is none
  std::function<void()> recheck_leader;
  std::function<void(uint64_t ticket, std::function<void(bool stored)>)> commit;
  Forwarder* forwarder = nullptr;
};

struct ReviewerOptions {
  std::set<std::string> members;
  // Whether callers have certificates. If so, each may speak only for its own cluster.
  bool checks_clients = false;
  // The common names of the control plane's API servers. If empty, any that is not a member's.
  std::set<std::string> control_plane_names;
  // Reviews that wait: for a delete to show, for a handover to be stored, or for a leader.
  size_t max_waiting = 1024;
  std::optional<Replicas> replicas;
  std::function<void(const quota::Object&, const quota::Verdict&)> on_exceeded;
  Clock clock = std::chrono::steady_clock::now;
};

// Takes AdmissionReviews from the server and answers them.
class Reviewer {
 public:
  Reviewer(quota::Ledger& ledger, Metrics& metrics, ReviewerOptions options)
      : ledger_(ledger), metrics_(metrics), options_(std::move(options)) {}

  void Handle(const std::shared_ptr<Exchange>& exchange);

 private:
  class Case;

  // Why this request may not be a review for `cluster`, if it may not.
  std::optional<Response> Refusal(const Request& request, const std::string& cluster) const;

  quota::Ledger& ledger_;
  Metrics& metrics_;
  const ReviewerOptions options_;
  std::atomic<size_t> waiting_ = 0;
};

}  // namespace fedquota::webhook
