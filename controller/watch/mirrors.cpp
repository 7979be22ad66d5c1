#include "controller/watch/mirrors.h"

#include <spdlog/spdlog.h>

namespace fedquota::controller {

Mirrors::Mirrors(Members& members, const MemberMemory* memory, service::Service& service, Counters& counters,
                 PodTracer& tracer, Options options, HasDirect has_direct)
    : members_(members),
      memory_(memory),
      service_(service),
      counters_(counters),
      tracer_(tracer),
      options_(options),
      has_direct_(std::move(has_direct)),
      thread_(Repeat(std::chrono::milliseconds(100), [this](const std::stop_token& stop) { Step(stop); })) {}

void Mirrors::Step(const std::stop_token& stop) {
  const bool failed = service_.upkeep.StoreFailure().has_value();
  std::vector<std::string> outdated;
  {
    const std::lock_guard lock(mutex_);
    for (const auto& [cluster, mirror] : mirrors_) {
      if (mirror->outdated()) outdated.push_back(cluster);
    }
    for (const std::string& cluster : outdated) mirrors_.erase(cluster);
    if (failed || !mirrors_.contains("") || members_.hub() != hub_) mirrors_.clear();
  }
  for (const std::string& cluster : outdated) service_.watches.Invalidate(cluster);
  if (mirrors_.empty()) {
    if (Now() < next_try_) return;
    next_try_ = Now() + kube::Jittered(std::chrono::seconds(failed ? 4 : 1));
    if (!Recover() || !Bind(stop)) return;
  }
  FollowMembers();
  if ((Now() >= next_recount_ || service_.upkeep.NeedsRecount()) && service_.reports.Ready()) Recount();
}

bool Mirrors::Recover() {
  if (const std::optional<std::string> failure = service_.upkeep.StoreFailure()) {
    ++counters_.store_failures;
    broken_store_.Report(*failure);
    service_.upkeep.Recover(Now());
    if (service_.upkeep.StoreFailure()) return false;
    spdlog::info("the store is open again");
  }
  return true;
}

bool Mirrors::Bind(const std::stop_token& stop) {
  const kube::Result<ServerIdentity> server = Identify(members_.control_plane().Until(stop));
  if (!unreachable_.Check(server, stop) || !unreachable_.Check(members_.LearnHub(stop), stop)) return false;
  hub_ = members_.hub();
  // Without Karmada, all that is used is on the members, so nothing can be decided until those are known.
  if (!hub_.empty() && !members_.All()) {
    next_try_ = {};
    return false;
  }
  service_.watches.SetHasKarmada(hub_.empty());
  service_.watches.BindTo(server->uid, Now());
  followed_.reset();
  return memory_ == nullptr || unreachable_.Check(memory_->Restore(stop), stop);
}

void Mirrors::FollowMembers() {
  const std::optional<Members::Names> all = members_.All();
  if (all && all != followed_) {
    // A cluster that has only changed its name is forgotten under the old one, and listed under the new one.
    for (const auto& [cluster, client] : members_.Callable()) {
      if (!cluster.empty() && followed_ && !followed_->contains(cluster) && !members_.Aliases().empty())
        service_.watches.AwaitWorkloads(cluster, Now() + Mirror::kTimeToAnswer);
    }
    {
      const std::lock_guard lock(mutex_);
      std::erase_if(mirrors_, [&](const auto& item) { return !all->contains(item.first); });
    }
    for (const quota::Source& source : service_.watches.Sources()) {
      if (all->contains(source.cluster)) continue;
      spdlog::info("dropping {}, since {} is no longer a member", source.Id(), source.cluster);
      service_.watches.Forget(source, Now());
    }
    followed_ = all;
  }
  for (const auto& [cluster, client] : members_.Callable()) {
    // A discovered member that is not in `all` has joined since `all` was read.
    if (mirrors_.contains(cluster) || (!members_.given().contains(cluster) && !(all && all->contains(cluster))))
      continue;
    if (!cluster.empty()) service_.watches.AwaitWorkloads(cluster, Now() + Mirror::kTimeToAnswer);
    Mirror::Options options{options_.watch_timeout, hub_, [this, member = cluster] { return has_direct_(member); }};
    const std::lock_guard lock(mutex_);
    mirrors_[cluster] = std::make_unique<Mirror>(cluster, client, service_, counters_, tracer_, std::move(options));
  }
}

// Two checks: the totals against the entries here, and the entries against a list from the API.
void Mirrors::Recount() {
  if (const int wrong = service_.upkeep.Recount(); wrong > 0) {
    spdlog::warn("drift: the recount repaired {} figures", wrong);
    counters_.drift += wrong;
  }
  for (const auto& [cluster, mirror] : mirrors_) mirror->RequestChecks();
  ++counters_.recounts;
  next_recount_ = Now() + options_.recount_interval;
}

std::vector<ClusterHealth> Mirrors::Health() const {
  const std::lock_guard lock(mutex_);
  std::vector<ClusterHealth> health;
  for (const auto& [cluster, client] : members_.Callable()) {
    const auto mirror = mirrors_.find(cluster);
    if (mirror == mirrors_.end()) {
      health.push_back({cluster, true, {}});
    } else {
      health.push_back({cluster, mirror->second->stale(), mirror->second->Health()});
    }
  }
  return health;
}

}  // namespace fedquota::controller
