#include "controller/controller.h"

#include <spdlog/spdlog.h>

#include "controller/publish/releases.h"
#include "controller/publish/taint_rules.h"

namespace fedquota::controller {

using std::chrono::milliseconds;

namespace {

// Only replicas and discovery are sure to have a namespace of their own.
std::optional<MemberMemory> MemoryFor(const Members& members, service::Service& service, Counters& counters,
                                      const Options& options) {
  if (!members.discovers() && (!options.election || members.given().size() == 1)) return std::nullopt;
  return std::make_optional<MemberMemory>(members, options.place.ns, options.place.lease_name + "-members", service,
                                          counters);
}

}  // namespace

Controller::Controller(Members& members, service::Service& service, const Options& options)
    : members_(members),
      options_(options),
      service_(service),
      memory_(MemoryFor(members, service, counters_, options)),
      guards_(members, service, options.registration),
      mirrors_(members, memory_ ? &*memory_ : nullptr, service, counters_, tracer_, options.mirrors,
               [this](const std::string& member) { return HasDirect(member); }),
      publishing_{members.control_plane(), service, counters_},
      denials_(publishing_),
      refused_works_(publishing_),
      expiry_(members, service, counters_),
      status_(publishing_),
      budget_status_(publishing_),
      budget_views_(publishing_),
      dispatcher_(members, publishing_, tracer_),
      bookkeeper_(members, service, counters_, tracer_) {
  if (options.election) {
    replica_calls_.emplace(members.control_plane(), options.place, *options.election, service.leadership, counters_);
  }
  workers_.push_back(
      Repeat(milliseconds(50), [this](const std::stop_token& /*stop*/) { service_.upkeep.FollowPodModes(); }));
  workers_.push_back(
      Repeat(milliseconds(1000), [this](const std::stop_token& /*stop*/) { service_.upkeep.WriteOff(Now()); }));
  workers_.push_back(Repeat(milliseconds(250), [this](const std::stop_token& /*stop*/) {
    const Members::Names members = members_.All().value_or(Members::Names());
    service_.timekeeping.Tick(Now(), std::chrono::system_clock::now().time_since_epoch(), members);
  }));
  workers_.push_back(Repeat(milliseconds(100), [this](const std::stop_token& stop) { bookkeeper_.Step(stop); }));
  // These only hand work to their pools.
  workers_.push_back(Repeat(milliseconds(1000), [this](const std::stop_token& /*stop*/) { expiry_.Step(); }));
  workers_.push_back(Repeat(milliseconds(500), [this, options](const std::stop_token& stop) {
    if (options.write_status) status_.Step(stop);
    // No other controller writes these.
    budget_status_.Step(stop);
    denials_.Step(stop);
    refused_works_.Step(stop);
  }));
  // Each has a thread, so that one slow server holds up nothing else.
  workers_.push_back(ForEachCluster(members, [this, &service](const std::string& cluster, const kube::Client& client) {
    if (!MayWrite(cluster)) return std::jthread();
    const auto rules = std::make_shared<TaintRules>(cluster, client, service, counters_);
    return Repeat(milliseconds(200), [this, rules, cluster](const std::stop_token& stop) {
      // A hub that is a member itself has its devices as that member.
      if (!cluster.empty() || members_.hub().empty()) rules->Step(stop);
    });
  }));
  workers_.push_back(Repeat(milliseconds(500), [this](const std::stop_token& stop) { budget_views_.Step(stop); }));
  if (memory_)
    workers_.push_back(Repeat(milliseconds(5000), [this](const std::stop_token& stop) { memory_->Save(stop); }));
  workers_.push_back(Repeat(milliseconds(2000), [this](const std::stop_token& stop) {
    // Karmada may be installed later. The mirrors report it if the hub does not answer.
    if (!members_.hub().empty()) (void)members_.LearnHub(stop);
  }));
  if (!members.discovers()) return;
  workers_.push_back(ForEachCluster(members, [this](const std::string& cluster, const kube::Client& client) {
    return ReleaseOnLeaving(cluster, client);
  }));
  workers_.push_back(
      Repeat(milliseconds(2000), [this, failures = std::make_shared<FailureLog>("discover the members")](
                                     const std::stop_token& stop) { failures->Check(members_.Refresh(stop), stop); }));
}

bool Controller::MayWrite(const std::string& member) const {
  const std::set<std::string>& writable = options_.writable_members;
  return !members_.IsProxied(member) || writable.contains(member) || writable.contains("");
}

// A registration that was made by hand for a hub without Karmada is taken to have the workloads, so that the first of
// those does not wait for a look at it.
std::optional<bool> Controller::HasDirect(const std::string& member) const {
  const std::string hub = members_.hub();
  if (!options_.registers) return !hub.empty() ? true : guards_.ReviewsWorkloads(member);
  return member == hub || members_.given().contains(member) || options_.writable_members.contains(member) ||
         options_.writable_members.contains("") || (!members_.IsProxied(member) && options_.has_own_url);
}

// The client still has the member's credentials when its Secret has gone.
std::jthread Controller::ReleaseOnLeaving(const std::string& member, const kube::Client& client) const {
  if (members_.given().contains(member) || member == members_.hub() || !MayWrite(member)) return {};
  return std::jthread([this, member, client](const std::stop_token& stop) {
    while (kube::Sleep(std::chrono::hours(1), stop)) continue;
    if (!members_.HasLeft(member)) return;
    const kube::Result<int> released = Caught([&] { return ReleaseDirect(client); });
    if (released && *released > 0)
      spdlog::info("member {} has left, and its {} parked workloads are released", member, *released);
    if (!released)
      spdlog::warn("member {} has left; if anything waits there, run `fedquota unregister` against it: {}", member,
                   released.error().message);
  });
}

Controller::~Controller() {
  for (std::jthread& worker : workers_) worker.request_stop();
  publishing_.statuses.Stop();
  publishing_.events.Stop();
}

void Controller::Record(const quota::Object& object, const quota::Verdict& verdict) {
  denials_.Record(object, verdict);
  refused_works_.Record(object, verdict, Now());
}

bool Controller::Trace(quota::Object& pod, const std::optional<std::stop_token>& asks) {
  PodTracer::Inputs inputs;
  if (!pod.As<quota::MemberPod>()->node.empty()) inputs.node_labels = service_.admissions.NodeLabels();
  if (!asks) return tracer_.Trace(pod, inputs) != PodTracer::Traced::kMustAsk;
  const kube::Result<kube::Client> member = members_.ClientOf(pod.source.cluster);
  if (!member) return false;
  const kube::Client client = member->Until(*asks);
  inputs.client = &client;
  return tracer_.Trace(pod, inputs) != PodTracer::Traced::kMemberFailed;
}

void Controller::Retire() {
  bookkeeper_.Store({});
  if (replica_calls_) replica_calls_->Retire();
}

}  // namespace fedquota::controller
