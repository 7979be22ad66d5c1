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

}  // namespace

kube::Result<ServerIdentity> Identify(const kube::Client& client) {
  const kube::Result<Json> list =
      client.Within(seconds(5)).Get("/api/v1/namespaces?fieldSelector=metadata.name%3Dkube-system");
  if (!list) return kube::Failure(list.error());
  const Json& items = ItemsAt(*list, {"items"});
  if (items.empty()) return kube::Failure("it has no kube-system namespace yet");
  return ServerIdentity{TextAt(items.front(), {"metadata", "uid"}), {TextAt(*list, {"metadata", "resourceVersion"})}};
}

Mirror::Mirror(std::string cluster, const kube::Client& client, service::Service& service, Counters& counters,
               PodTracer& tracer, seconds watch_timeout)
    : cluster_(std::move(cluster)),
      service_(service),
      counters_(counters),
      tracer_(tracer),
      watch_timeout_(watch_timeout),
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

void Mirror::Run(const kube::Client& client) {
  FailureLog undiscovered("discover the APIs of " + ClusterName(cluster_));
  std::shared_ptr<const quota::Scripts> scripts;
  bool discovered = !cluster_.empty();
  Sources referring;
  for (Instant next_check; !outdated_ && kube::Sleep(milliseconds(synced_ ? 100 : 5), client.stop());) {
    const bool due = Now() >= next_check;
    if (due && CheckIdentity(client)) {
      LearnResources(client);
      Keep(client, FixedSources());
    }
    if (due) next_check = Now() + (reachable_ ? Duration(kDiscoveryInterval) : kube::Jittered(seconds(1)));
    if (!reachable_ || outdated_) continue;
    FollowPods(client);
    // Workloads and Works are read with the scripts, so those come first.
    if (cluster_.empty() && KnowsScripts() && (due || scripts != service_.admissions.Scripts())) {
      scripts = service_.admissions.Scripts();
      kube::Result<Sources> wanted = FindWorkloads(client, *scripts);
      if (!undiscovered.Check(wanted, client.stop())) continue;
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
    if (source.cluster.empty() && kinds.erase({source.group, source.kind}) > 0) found[source.Id()] = source;
  }
  kube::Discovery discovery(client.Within(seconds(5)));
  for (const auto& [group, kind] : kinds) {
    const kube::Result<std::optional<kube::Resource>> resource = discovery.Find(group, kind);
    if (!resource && quota::FindKind(group, kind) != nullptr) return kube::Failure(resource.error());
    if (!resource || !*resource) continue;
    const quota::Source source{"", group, (*resource)->version, (*resource)->name, kind};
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
                                           Watch::Options{source, fingerprint, server_.revision, watch_timeout_,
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

void Mirror::FollowPods(const kube::Client& client) {
  const std::optional<quota::PodMode> mode = cluster_.empty() ? std::nullopt : service_.reports.StrongestPodMode();
  if (!mode) return;
  Sources running;
  for (const quota::Source& source : quota::RunningSources(cluster_)) running[source.Id()] = source;
  const auto known = [&](const auto& item) {
    return watches_.contains(item.first) || service_.watches.PositionOf(item.second);
  };
  if (*mode != quota::PodMode::kOff) {
    Keep(client, running);
  } else if (std::ranges::any_of(running, known)) {
    Drop(FixedSources());
  }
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

// A member's claims need not wait for its pods.
bool Mirror::Synced() const {
  return std::ranges::all_of(
      watches_, [](const auto& item) { return item.second->options().tracer != nullptr || item.second->HasSynced(); });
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
