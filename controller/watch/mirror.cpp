#include "controller/watch/mirror.h"

#include <spdlog/spdlog.h>

#include <nlohmann/json.hpp>

#include "base/text.h"
#include "kube/discovery.h"
#include "quota/cost/kinds/kinds.h"

namespace fedquota::controller {
namespace {

using std::chrono::milliseconds;
using std::chrono::seconds;

constexpr seconds kDiscoveryInterval{2};
// Of all resources, which is a large answer.
constexpr seconds kResourcesInterval{10};
// Growth waits no longer than this for the first list of a member's workloads.
constexpr seconds kLongestFirstList{30};

}  // namespace

Mirror::Mirror(std::string cluster, const kube::Client& client, service::Service& service, Counters& counters,
               PodTracer& tracer, Options options)
    : cluster_(std::move(cluster)),
      service_(service),
      counters_(counters),
      tracer_(tracer),
      options_(std::move(options)),
      unreachable_("reach " + ClusterName(cluster_)),
      thread_([this, client](const std::stop_token& stop) {
        while (!Contained("a mirror", [&] { Run(client.Until(stop)); }) && kube::Sleep(seconds(1), stop)) continue;
        for (const auto& [id, watch] : watches_) watch->RequestStop();
        service_.watches.SetSynced(cluster_, false);
      }) {}

bool Mirror::CheckIdentity(const kube::Client& client) {
  const kube::Result<ServerIdentity> server = Identify(client);
  reachable_ = unreachable_.Check(server, client.stop());
  if (!server) return false;
  if (!server_.uid.empty() && (server->uid != server_.uid || server->revision < server_.revision)) {
    spdlog::warn("{} was replaced or restored from a backup; syncing with it again", ClusterName(cluster_));
    outdated_ = true;
    return false;
  }
  server_ = *server;
  return true;
}

// The sources that are watched whether or not discovery shows them.
Mirror::Sources Mirror::FixedSources() const {
  Sources fixed;
  for (const quota::Source& source : cluster_.empty() ? quota::ControlPlaneSources() : quota::MemberSources(cluster_)) {
    if (source.role() != quota::Role::kWork && source.role() != quota::Role::kRuntime) fixed[source.Id()] = source;
  }
  // A hub that is a member itself has its devices as that member.
  for (const quota::Source& source : quota::MemberSources("")) {
    if (!options_.hub.empty()) fixed.erase(source.Id());
  }
  return fixed;
}

// Watches what is wanted and nothing else, but for those that refer to others, which it returns.
Mirror::Sources Mirror::Follow(const kube::Client& client, Sources wanted) {
  wanted.merge(FixedSources());
  const quota::Source works = quota::SourceOf(quota::Role::kWork);
  wanted.emplace(works.Id(), works);
  Drop(wanted);
  Sources referring = wanted;
  std::erase_if(referring, [](const auto& item) { return !RefersToOthers(item.second); });
  std::erase_if(wanted, [](const auto& item) { return RefersToOthers(item.second); });
  Keep(client, wanted);
  return referring;
}

bool Mirror::KnowsScripts() const {
  return std::ranges::all_of(quota::ControlPlaneSources(), [&](const quota::Source& source) {
    return source.role() != quota::Role::kScript || Knows(source);
  });
}

bool Mirror::KnowsWhatIsReferredTo() const {
  return synced_ || std::ranges::all_of(watches_, [&](const auto& item) {
           const quota::Source& source = item.second->options().source;
           return RefersToOthers(source) || source.role() == quota::Role::kBinding || Knows(source);
         });
}

// Writes may be waiting for a first list, so the mirror then looks more often.
milliseconds Mirror::Pause() const {
  if (!synced_) return milliseconds(5);
  return milliseconds(awaited_ && !cluster_.empty() ? 20 : 100);
}

// Returns when the server is to be checked again.
Instant Mirror::CheckServer(const kube::Client& client) {
  if (CheckIdentity(client)) {
    LearnResources(client);
    Keep(client, FixedSources());
  }
  return Now() + (reachable_ ? Duration(kDiscoveryInterval) : kube::Jittered(seconds(1)));
}

void Mirror::Run(const kube::Client& client) {
  std::shared_ptr<const quota::Scripts> scripts;
  bool discovered = !cluster_.empty();
  Sources referring;
  for (Instant next_check; !outdated_ && kube::Sleep(Pause(), client.stop());) {
    const bool due = Now() >= next_check;
    if (due) next_check = CheckServer(client);
    if (!reachable_ && std::exchange(awaited_, false)) service_.watches.AwaitWorkloads(cluster_, std::nullopt);
    if (!reachable_ || outdated_) continue;

    if (!cluster_.empty()) FollowMember(client, due);
    // Workloads and Works are read with the scripts, so those come first.
    if (cluster_.empty() && KnowsScripts() && (due || scripts != service_.admissions.Scripts())) {
      scripts = service_.admissions.Scripts();
      kube::Result<Sources> wanted = options_.hub.empty() ? FindWorkloads(client, *scripts) : Sources();
      if (!undiscovered_.Check(wanted, client.stop())) continue;
      referring = Follow(client, std::move(*wanted));
      discovered = true;
    }
    if (!referring.empty() && KnowsWhatIsReferredTo()) Keep(client, std::exchange(referring, {}));
    if (!synced_ && discovered && referring.empty() && Synced() &&
        (!cluster_.empty() || scripts == service_.admissions.Scripts())) {
      spdlog::info("synced with {}", ClusterName(cluster_));
      service_.watches.SetSynced(cluster_, true);
      synced_ = true;
    }
  }
}

kube::Result<Mirror::Sources> Mirror::FindWorkloads(const kube::Client& client, const quota::Scripts& scripts) {
  std::set<std::pair<std::string, std::string>> kinds;
  for (const quota::Kind& kind : quota::BuiltInKinds()) kinds.emplace(kind.group, kind.kind);
  for (const quota::Source& source : quota::ControlPlaneSources()) {
    if (source.role() == quota::Role::kRuntime) kinds.emplace(source.group, source.kind);
  }
  for (const auto& [kind, script] : scripts.all()) {
    if (script.Prices()) kinds.insert(kind);
  }
  // A source that has been seen is kept until its own watch finds it gone, since discovery can be incomplete while a
  // server starts.
  Sources found;
  for (quota::Source source : service_.watches.Sources()) {
    const auto watch = watches_.find(source.Id());
    if (watch != watches_.end()) source.version = watch->second->served_version();
    if (source.cluster == cluster_ && kinds.erase({source.group, source.kind}) > 0) found[source.Id()] = source;
  }
  kube::Discovery discovery(client.Within(seconds(5)));
  for (const auto& [group, kind] : kinds) {
    const kube::Result<std::optional<kube::Resource>> resource = discovery.Find(group, kind);
    if (!resource && quota::FindKind(group, kind) != nullptr) return kube::Failure(resource.error());
    if (!resource || !*resource) continue;
    const quota::Source source{cluster_, group, (*resource)->version, (*resource)->name, kind};
    found[source.Id()] = source;
  }
  std::erase_if(found, [](const auto& item) {
    return item.second.role() != quota::Role::kWorkload && item.second.role() != quota::Role::kRuntime;
  });
  return found;
}

void Mirror::Keep(const kube::Client& client, const Sources& sources) {
  const std::shared_ptr<const quota::Scripts> scripts = service_.admissions.Scripts();
  quota::ReadContext around = service_.admissions.ReadContext();
  around.wall_clock = std::chrono::system_clock::now;
  for (const auto& [id, source] : sources) {
    const bool pods = source.role() == quota::Role::kMemberPod;
    const std::vector<std::string> node_labels = pods ? service_.admissions.NodeLabels() : std::vector<std::string>();
    const std::string fingerprint =
        server_.uid + ' ' + quota::ReaderFingerprint(source, *scripts, around) + Join(node_labels, " ");
    const std::lock_guard lock(mutex_);
    if (watches_.contains(id) && watches_.at(id)->options().fingerprint == fingerprint) continue;
    watches_.erase(id);
    watches_[id] = std::make_unique<Watch>(client, service_, counters_,
                                           Watch::Options{source, fingerprint, server_.revision, options_.watch_timeout,
                                                          scripts, around, pods ? &tracer_ : nullptr, node_labels});
  }
}

void Mirror::Drop(const Sources& wanted) {
  {
    const std::lock_guard lock(mutex_);
    std::erase_if(watches_, [&](const auto& item) { return !wanted.contains(item.first); });
  }
  for (const quota::Source& source : service_.watches.Sources()) {
    if (source.cluster == cluster_ && !wanted.contains(source.Id())) service_.watches.Forget(source, Now());
  }
}

// Returns whether the direct workloads have been listed, or are not to be waited for.
bool Mirror::FollowDirect(const kube::Client& client, quota::PodMode mode, bool due) {
  const std::optional<bool> wanted =
      mode >= quota::PodMode::kReview || !options_.hub.empty() ? options_.has_direct() : false;
  if (wanted == false) direct_.emplace();
  if (wanted == true && (due || !direct_ || direct_->empty())) {
    kube::Result<Sources> found = FindWorkloads(client, *service_.admissions.Scripts());
    if (!undiscovered_.Check(found, client.stop())) return Now() - began_ >= kTimeToAnswer;
    direct_ = std::move(*found);
    Keep(client, *direct_);
  }
  return !direct_ || Now() - began_ >= kLongestFirstList || std::ranges::all_of(*direct_, [&](const auto& item) {
    return watches_.at(item.first)->HasSynced() || watches_.at(item.first)->Health().errors > 0;
  });
}

// The pods come last. What is kept of a member counts until their first list, and stands for its workloads too.
void Mirror::FollowMember(const kube::Client& client, bool due) {
  const std::optional<quota::PodMode> mode = service_.reports.StrongestPodMode();
  if (!mode) {
    if (awaited_)
      service_.watches.AwaitWorkloads(cluster_, std::min(Now() + kTimeToAnswer, began_ + kLongestFirstList));
    return;
  }
  Sources wanted = FixedSources();
  const quota::Source namespaces = quota::SourceOf(quota::Role::kNamespace, cluster_);
  const bool has_namespaces = (*mode != quota::PodMode::kOff || !options_.hub.empty()) && cluster_ != options_.hub;
  if (has_namespaces) Keep(client, {*wanted.emplace(namespaces.Id(), namespaces).first});

  const bool listed = FollowDirect(client, *mode, due);
  const bool ready =
      listed && (!has_namespaces || Knows(namespaces) || watches_.at(namespaces.Id())->Health().errors > 0 ||
                 Now() - began_ >= kLongestFirstList);
  if (awaited_) service_.watches.AwaitWorkloads(cluster_, ready ? std::nullopt : std::optional(Now() + kTimeToAnswer));
  awaited_ &= !ready;

  Sources running;
  for (const quota::Source& source : quota::RunningSources(cluster_)) {
    if (*mode != quota::PodMode::kOff) running[source.Id()] = source;
  }
  if (listed) Keep(client, running);
  if (!direct_) return;
  wanted.merge(running);
  wanted.insert(direct_->begin(), direct_->end());
  std::set<std::string> ids;
  for (const auto& [id, source] : wanted) ids.insert(id);
  if (std::exchange(kept_, ids) != ids) Drop(wanted);
}

// Without it, a quota's `count/` keys go by English plurals and draw no warning.
void Mirror::LearnResources(const kube::Client& client) {
  if (!cluster_.empty() || Now() < next_resources_) return;
  const auto served = DiscoverResources(client.Within(seconds(5)));
  if (!served) return spdlog::debug("cannot discover all resources: {}", served.error().message);
  service_.watches.SetServed(*served);
  next_resources_ = Now() + kResourcesInterval;
}

// After a restart the stored objects will do: a source whose script has changed is listed again.
bool Mirror::Knows(const quota::Source& source) const {
  const std::optional<quota::Position> position = service_.watches.PositionOf(source);
  return (position && !position->revision.empty()) || watches_.at(source.Id())->HasSynced();
}

// A member's claims need not wait for its pods or its workloads.
bool Mirror::Synced() const {
  const Sources fixed = FixedSources();
  return std::ranges::all_of(watches_, [&](const auto& item) {
    return (!cluster_.empty() && !fixed.contains(item.first)) || item.second->HasSynced();
  });
}

bool Mirror::stale() const {
  const std::vector<WatchHealth> watches = Health();
  return !synced_ || !reachable_ ||
         std::any_of(watches.begin(), watches.end(), [](const WatchHealth& one) { return !one.up; });
}

std::vector<WatchHealth> Mirror::Health() const {
  const std::lock_guard lock(mutex_);
  std::vector<WatchHealth> health;
  for (const auto& [id, watch] : watches_) {
    if (!watch->absent()) health.push_back(watch->Health());
  }
  return health;
}

void Mirror::RequestChecks() {
  const std::lock_guard lock(mutex_);
  for (const auto& [id, watch] : watches_) watch->RequestCheck();
}

}  // namespace fedquota::controller
