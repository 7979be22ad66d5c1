#pragma once

#include <optional>
#include <string>
#include <vector>

#include "quota/replication/calls.h"
#include "quota/sync/sources.h"

namespace fedquota::quota {

// The allowances of leaders that crashed. Under each, writes were admitted that no handover names: some have landed,
// and the rest add up to no more than the allowance. So its room is held for a write window. Only its own namespaces,
// and those that share a tree of Budgets with them, wait for the lists that this takes. Nobody waits for a member: the
// room stays held until that member's watch works.
class CarriedAllowances {
 public:
  CarriedAllowances(Ledger& ledger, const Sources& sources, Duration write_window)
      : ledger_(ledger), sources_(sources), write_window_(write_window) {}

  void Replace(const std::vector<Allowance>& allowances, Instant now);
  // Returns where it has freed room.
  std::vector<std::string> Advance(Instant now);
  std::vector<ListCall> NextLists(Instant now);
  void Answer(uint64_t id, const Reply<std::vector<Revision>>& reply, Instant now);

  // Whether writes may have landed in the namespace that the ledger has not seen.
  bool Behind(const std::string& ns) const;
  // For the next successor, with their ages.
  std::vector<Allowance> Aged(Instant now) const;

 private:
  // Catching up and releasing each make a list on the control plane, and end when the watches have reached all that it
  // showed.
  enum class Stage { kCatchingUp, kHolding, kReleasing, kAwaitingMembers };

  struct Carried {
    uint64_t id = 0;
    Allowance allowance;
    Instant since;
    Stage stage = Stage::kCatchingUp;
    Instant next_list{};  // the end of time while one is under way
    std::optional<std::vector<Revision>> listed{};
  };

  bool Reached(const Carried& carried) const;
  bool MembersAreLive(const Carried& carried) const;
  void Hold();

  Ledger& ledger_;
  const Sources& sources_;
  const Duration write_window_;
  std::vector<Carried> carried_;
  uint64_t last_id_ = 0;
};

}  // namespace fedquota::quota
