#pragma once

#include <optional>
#include <thread>
#include <vector>

#include "controller/hours/bookkeeper.h"
#include "controller/members/guards.h"
#include "controller/publish/budget_status.h"
#include "controller/publish/budget_views.h"
#include "controller/publish/denials.h"
#include "controller/publish/dispatcher.h"
#include "controller/publish/quota_status.h"
#include "controller/publish/refused_works.h"
#include "controller/replicas/replica_calls.h"
#include "controller/watch/expiry.h"
#include "controller/watch/mirrors.h"

namespace fedquota::controller {

struct Options {
  Mirrors::Options mirrors;
  std::optional<quota::Candidate> election;  // without it, this is the only replica
  ElectionPlace place;
  bool write_status = true;
  std::string registration = "fedquota";  // the name of the members' ValidatingWebhookConfigurations
  // The discovered members that have a URL, and on which fedquota may therefore write. "" stands for all.
  std::set<std::string> writable_members{};
  bool registers = false;    // otherwise the members are registered by hand
  bool has_own_url = false;  // the hub is registered with a URL, which members with their own credentials then use too
};

// Everything that talks to API servers on the service's behalf. It runs from construction to destruction.
class Controller {
 public:
  Controller(Members& members, service::Service& service, const Options& options);
  Controller(const Controller&) = delete;
  Controller& operator=(const Controller&) = delete;
  ~Controller();

  // Stores the last hours and hands over cleanly, if this replica leads.
  void Retire();
  // Takes a decision of the webhook, for Events. Any thread may call it.
  void Record(const quota::Object& object, const quota::Verdict& verdict);

  // Traces a pod under review, and returns whether it could. It calls the pod's member only with `asks`, until that
  // stop.
  bool Trace(quota::Object& pod, const std::optional<std::stop_token>& asks);

  const RefusedWorks& refused_works() const { return refused_works_; }
  const Dispatcher& dispatcher() const { return dispatcher_; }
  const Denials& denials() const { return denials_; }
  const Mirrors& mirrors() const { return mirrors_; }
  const Members& members() const { return members_; }
  const Counters& counters() const { return counters_; }

 private:
  bool MayWrite(const std::string& member) const;
  std::optional<bool> HasDirect(const std::string& member) const;
  std::jthread ReleaseOnLeaving(const std::string& member, const kube::Client& client) const;

  Members& members_;
  const Options options_;
  service::Service& service_;
  Counters counters_;
  PodTracer tracer_;
  std::optional<MemberMemory> memory_;
  Guards guards_;
  Mirrors mirrors_;
  Publishing publishing_;
  Denials denials_;
  RefusedWorks refused_works_;
  Expiry expiry_;
  QuotaStatusWriter status_;
  BudgetStatusWriter budget_status_;
  BudgetViews budget_views_;
  Dispatcher dispatcher_;
  Bookkeeper bookkeeper_;
  std::optional<ReplicaCalls> replica_calls_;
  std::vector<std::jthread> workers_;
};

}  // namespace fedquota::controller
