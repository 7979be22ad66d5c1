#pragma once

#include <functional>
#include <set>
#include <string>

#include "service/fair_pool.h"
#include "service/fair_slots.h"
#include "service/service.h"
#include "webhook/forwarder.h"
#include "webhook/keys.h"
#include "webhook/metrics.h"
#include "webhook/silent_leader.h"

namespace fedquota::webhook {

inline constexpr const char* kValidatePath = "/validate";
inline constexpr const char* kMutatePath = "/mutate";
// Follows either of those, before the name of a member.
inline constexpr const char* kMemberPathInfix = "/members/";
// Where one replica asks another whether it leads.
inline constexpr const char* kPeerPath = "/peer";
inline constexpr const char* kMemberNamePrefix = "fedquota:member:";

struct ReviewerOptions {
  std::set<std::string> members;
  // Set where members are discovered: whether another name is one's, or nothing if that is not known.
  std::function<std::optional<bool>(const std::string&)> is_member;
  // The hub's name as a member, if it has no Karmada.
  std::function<std::string()> hub;
  // Whether callers have certificates. If so, each may speak only for its own cluster.
  bool checks_clients = false;
  // If it is set, a caller with no certificate needs one of these keys. Otherwise every caller is heard.
  const Keys* keys = nullptr;
  // The common names of the control plane's API servers. If empty, any that is not a member's.
  std::set<std::string> control_plane_names;
  // Reviews that wait: to be read, for a delete to show, for a handover to be stored, or for a leader. Namespaces
  // share these places, and a review takes one for each 64 KiB.
  size_t max_waiting = 1024;
  // Nothing is refused, not even a review that there is no time to read.
  bool audit = false;
  bool keeps_status = true;  // of quotas, against other writers
  // Set for one of several replicas.
  Forwarder* forwarder = nullptr;
  // Told of each write that this replica decides, but not of dry runs.
  std::function<void(const quota::Object&, const quota::Verdict&)> on_decided;
  // Finds the root of a member's pod. With a stop token it may call the member. Without one it returns false if it has
  // to.
  std::function<bool(quota::Object&, const std::optional<std::stop_token>&)> trace;
  // Asks a cluster whether a user, given as a review's userInfo, has a Right with these attributes.
  std::function<Result<bool>(const std::string& cluster, const Json& user, const Json& attributes,
                             const std::stop_token&)>
      allows;
  Clock clock = std::chrono::steady_clock::now;
};

// Takes AdmissionReviews from the server and answers them.
class Reviewer {
 public:
  Reviewer(service::Service& service, Metrics& metrics, ReviewerOptions options)
      : service_(service), metrics_(metrics), options_(std::move(options)) {}

  void Handle(const std::shared_ptr<Exchange>& exchange);
  // Finds out whether reviews could be forwarded, for readiness. Call it a few times a second.
  void CallLeader();
  // Ends the reading of slow reviews. Call it before the server goes, since they hold its connections.
  void Stop() {
    slow_reads_.Stop();
    lookups_.Stop();
  }

 private:
  class Case;

  // Why this request may not be a review for `cluster`, if it may not.
  std::optional<Response> Refusal(const Request& request, const std::string& path, const std::string& cluster) const;
  bool Hears(const Request& request, const std::string& cluster) const;
  void LeaveToLeader(const std::shared_ptr<Exchange>& exchange);
  std::optional<bool> IsMember(const std::string& name) const;
  void Refuse(Exchange& exchange, Response response);

  service::Service& service_;
  Metrics& metrics_;
  const ReviewerOptions options_;
  // A review that is dropped with the server gives its places back after the reviewer has gone.
  const std::shared_ptr<service::FairSlots> waiting_ = std::make_shared<service::FairSlots>(options_.max_waiting);
  SilentLeader silent_leader_;
  service::FairPool slow_reads_{2};
  service::ClusterPools lookups_{4};  // of owners and of rights
};

}  // namespace fedquota::webhook
