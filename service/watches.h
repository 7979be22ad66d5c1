#pragma once

#include <functional>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "service/core.h"

namespace fedquota::service {

// What the lists and watches tell. quota/sync/source_sync.h has the meaning of each step.
class Watches {
 public:
  using Source = quota::Source;
  using Events = std::span<const quota::WatchEvent>;

  explicit Watches(Core& core) : core_(core) {}

  // Discards the store if it mirrors another API server.
  void BindTo(const std::string& cluster_identity, Instant now);
  void SetSynced(const std::string& cluster, bool synced);
  void Invalidate(const std::string& cluster);
  void SetHasKarmada(bool has_karmada);
  // Growth where pods are enforced waits until then for the first list of a member's direct workloads. Without a time,
  // it waits no longer.
  void AwaitWorkloads(const std::string& member, std::optional<Instant> until);
  // Returns the sources that are stored, watched or awaited, unless they are known not to be served.
  std::vector<Source> Sources() const;
  // Returns nothing for any other source.
  std::optional<quota::Position> PositionOf(const Source& source) const;

  // Runs one of the steps that need no repeating.
  template <typename Step>
  auto With(const Source& source, Step step) {
    return core_.Locked([&] { return step(core_.sources[source]); });
  }

  void Observe(const Source& source, Events events, const quota::Revision& revision, Instant now);
  void Amend(const Source& source, Events events, Instant now);
  int ObserveListed(const Source& source, Events page, Instant now);
  void EndList(const Source& source, const quota::Revision& revision, Instant now);
  // A request got 404. Returns whether the source is absent; its objects are then deleted.
  bool NotFound(const Source& source, quota::Served served, Instant now);
  // Deletes all that is known of a source that is no longer wanted.
  void Forget(const Source& source, Instant now);

  // A check is BeginCheck, CheckListed for each page, Differs, then EndCheck. The first two return false if a real list
  // has made it needless. Ask Differs again if the watch may be behind.
  bool BeginCheck(const Source& source);
  bool CheckListed(const Source& source, Events page);
  bool Differs(const Source& source);
  void EndCheck(const Source& source);

  // As a list that shows nothing would. It must be listed before it is watched again.
  void DeleteObjects(const Source& source, Instant now);
  // The wanted objects that the ledger has of a source that is not Works. They are read a few at a time, and so not of
  // one moment.
  std::vector<quota::Object> Stored(const Source& source,
                                    const std::function<bool(const quota::Object&)>& wanted = nullptr) const;
  // Counts these until the source is first listed, unless something is known of it already.
  void Assume(const Source& source, Events objects, Instant now);

  void SetServed(std::shared_ptr<const quota::ServedResources> served);
  Duration write_window() const { return core_.options.write_window; }

 private:
  Core& core_;
};

}  // namespace fedquota::service
