#include "service/watches.h"

#include <fmt/format.h>

#include "quota/sync/check.h"

namespace fedquota::service {

using quota::SourceState;
using quota::SourceSync;

void Watches::BindTo(const std::string& cluster_identity, Instant now) {
  core_.Locked([&] {
    quota::Positions positions(core_.rows);
    const std::string mirrored = positions.Cluster();
    if (mirrored == cluster_identity) return;
    if (!mirrored.empty()) {
      core_.rows.Discard(fmt::format("it mirrors another cluster ({}, not {})", mirrored, cluster_identity));
      core_.ledger.Reset(now);
      core_.sources.Reload();
      core_.queue.Rest();
    }
    positions.PutCluster(cluster_identity);
  });
}

void Watches::SetSynced(const std::string& cluster, bool synced) {
  core_.Locked([&] { core_.sources.SetSynced(cluster, synced); });
}

void Watches::SetServed(std::shared_ptr<const quota::ServedResources> served) {
  core_.Locked([&] { core_.served.swap(served); });
}

void Watches::SetHasKarmada(bool has_karmada) {
  core_.Locked([&] { core_.has_karmada = has_karmada; });
}

void Watches::AwaitWorkloads(const std::string& member, std::optional<Instant> until) {
  core_.Locked([&] {
    core_.unlisted.erase(member);
    if (until) core_.unlisted[member] = *until;
  });
}

void Watches::Invalidate(const std::string& cluster) {
  for (const Source& source : Sources()) {
    if (source.cluster == cluster) With(source, [](SourceSync& sync) { sync.Invalidate(); });
  }
}

std::vector<quota::Source> Watches::Sources() const {
  return core_.Locked([&] {
    std::vector<Source> sources;
    for (const auto& [id, sync] : core_.sources.all()) {
      if (sync.state() != SourceState::kAbsent) sources.push_back(sync.position().source);
    }
    return sources;
  });
}

std::optional<quota::Position> Watches::PositionOf(const Source& source) const {
  return core_.Locked([&] {
    const SourceSync* sync = core_.sources.Find(source);
    const bool read =
        sync != nullptr && sync->state() != SourceState::kAbsent && sync->state() != SourceState::kSkipped;
    return read ? std::optional(sync->position()) : std::nullopt;
  });
}

void Watches::Observe(const Source& source, Events events, const quota::Revision& revision, Instant now) {
  With(source, [&](SourceSync& sync) {
    if (!core_.rows.error()) sync.Observe(events, revision, now);
  });
}

void Watches::Amend(const Source& source, Events events, Instant now) {
  core_.InSteps(events, [&](Events some) {
    if (!core_.rows.error()) core_.sources[source].Amend(some, now);
  });
}

int Watches::ObserveListed(const Source& source, Events page, Instant now) {
  const std::vector<quota::QualifiedName> names = NamesOf(page);
  core_.InSteps([&] { return core_.sources[source].ComparePage(names, Core::kScanStep); });
  int drift = 0;
  core_.InSteps(page, [&](Events some) {
    if (!core_.rows.error()) drift += core_.sources[source].ObserveListed(some, now);
  });
  return drift;
}

void Watches::EndList(const Source& source, const quota::Revision& revision, Instant now) {
  core_.InSteps([&] { return core_.sources[source].EndList(revision, Core::kStep, now); });
}

void Watches::DeleteObjects(const Source& source, Instant now) {
  With(source, [](SourceSync& sync) { sync.BeginList(); });
  EndList(source, {}, now);
}

bool Watches::NotFound(const Source& source, quota::Served served, Instant now) {
  const auto known_absent = [](const SourceSync& sync) { return sync.state() == SourceState::kAbsent; };
  if (!With(source, known_absent)) {
    // A proxy, or an API server that is starting, answers 404 for what is there. To forget it would free all its room.
    if (served != quota::Served::kNo) return false;
    DeleteObjects(source, now);
  }
  With(source, [](SourceSync& sync) { sync.MarkAbsent(); });
  return true;
}

void Watches::Forget(const Source& source, Instant now) {
  DeleteObjects(source, now);
  With(source, [&](SourceSync& sync) {
    sync.MarkAbsent();
    core_.sources.Erase(source);
  });
}

std::vector<quota::Object> Watches::Stored(const Source& source,
                                           const std::function<bool(const quota::Object&)>& wanted) const {
  std::vector<quota::Object> objects;
  quota::QualifiedName last;
  core_.InSteps([&] {
    const std::vector<quota::QualifiedName> names =
        quota::Positions(core_.rows).Marked(source, last, std::nullopt, Core::kStep);
    for (const quota::QualifiedName& qualified : names) {
      const auto [ns, name] = quota::SplitName(last = qualified);
      quota::Object named{source, ns, name, "", {}, nullptr};
      std::optional<quota::Object> stored = core_.ledger.StoredVersionOf(named);
      if (stored && (!wanted || wanted(*stored))) objects.push_back(std::move(*stored));
    }
    return names.empty();
  });
  return objects;
}

void Watches::Assume(const Source& source, Events objects, Instant now) {
  if (PositionOf(source)) return;
  core_.InSteps(objects, [&](Events some) {
    if (!core_.rows.error()) core_.sources[source].Observe(some, {}, now);
  });
}

bool Watches::BeginCheck(const Source& source) { return With(source, quota::BeginCheck); }

bool Watches::CheckListed(const Source& source, Events page) {
  const std::vector<quota::QualifiedName> names = NamesOf(page);
  core_.InSteps([&] { return CheckNames(core_.sources[source], names, Core::kScanStep); });
  core_.InSteps(page, [&](Events some) { CheckObjects(core_.ledger, core_.sources[source], some); });
  return With(source, [](SourceSync& sync) { return sync.check().has_value(); });
}

bool Watches::Differs(const Source& source) {
  core_.InSteps([&] { return CheckMissing(core_.sources[source], Core::kScanStep); });
  return With(source, quota::Differs);
}

void Watches::EndCheck(const Source& source) {
  // The check's sets can be large, so they are freed without the lock.
  With(source, [](SourceSync& sync) { return std::exchange(sync.check(), std::nullopt); });
}

}  // namespace fedquota::service
