#pragma once

#include <optional>
#include <string>
#include <vector>

#include "service/core.h"

namespace fedquota::service {

// A hold whose write window is over, and whose fate the watch has not shown.
struct ExpiredHold {
  quota::Object write;
  uint64_t id = 0;
  Instant since;
};

// What keeps the ledger right over time.
class Upkeep {
 public:
  explicit Upkeep(Core& core) : core_(core) {}

  // Ends the promises and lags that have run out, and returns the holds that need a consistent read.
  std::vector<ExpiredHold> Expire(Instant now);
  // Frees the hold unless `current`, read after its window, shows that the write landed. Null means not found. Returns
  // whether it was freed.
  bool Unreserve(const ExpiredHold& hold, const quota::Object* current);

  // Carries each change of a namespace's PodMode to its entries.
  void FollowPodModes();
  void SetGuarded(const quota::Guarded& guarded);
  // The taints that a cluster's devices should have now.
  std::vector<quota::Taint> PlanTaints(const std::string& cluster, Instant now);

  // Adds up all entries again and repairs the totals. Holds are not touched. Returns how many figures were wrong.
  int Recount();
  // Whether a total has been found too small, so that a recount should not wait for its time.
  bool NeedsRecount() const;
  // For tests: it keeps the lock while it reads the whole store.
  std::optional<std::string> BrokenInvariant() const;

  // Why the store cannot be used, if it cannot. Growth is refused until Recover succeeds.
  std::optional<std::string> StoreFailure() const;
  // Reads the store again, or starts an empty one if it is damaged. Holds are kept. The watches must be stopped.
  void Recover(Instant now);
  // Gives back the room of pods that are past their grace period and of lost clusters.
  void WriteOff(Instant now);

 private:
  Core& core_;
};

}  // namespace fedquota::service
