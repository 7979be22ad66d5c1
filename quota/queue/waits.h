#pragma once

#include <map>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "quota/queue/lines.h"
#include "quota/queue/timetable.h"

namespace fedquota::quota {

// A key of a limit, of which a workload finds too little.
struct Lack {
  LimitId id;
  std::string resource{};
  bool firm = false;
  bool kept = false;  // the room that this Budget keeps to itself would help, while the bound is one above it

  bool operator==(const Lack&) const = default;
  bool operator<(const Lack& other) const {
    return std::tie(id, resource, firm, kept) < std::tie(other.id, other.resource, other.firm, other.kept);
  }
};

// A Contender as it stood when it was last looked at. Standings order the lines of one parent as GoesBefore does, and
// change only with their own Budget's usage.
struct Standing {
  Rank rank;
  std::string line{};
  bool fits_nominal = false;
  double share = 0;

  bool operator<(const Standing& other) const;
};

Standing StandingOf(const Ledger& ledger, const Ticket& ticket);
bool GoesBefore(const Ledger& ledger, const Standing& a, const Standing& b);

// The workloads that do not fit, by what they lack. So freed room finds the first that can use it without a look at the
// others. A workload that has waited long, or that room is taken back for, also saves what it lacks from all that come
// after it, but for those that will have ended before that room is complete.
class Waits {
 public:
  // The workloads of one parent's lines that lack the same.
  struct ListId {
    Lack lack;
    std::string cohort{};
    std::string parent{};

    bool operator<(const ListId& other) const {
      return std::tie(lack, cohort, parent) < std::tie(other.lack, other.cohort, other.parent);
    }
  };

  struct Wait {
    Lack lack;
    Quantity spare_needed{};
    bool saves = false;
  };

  explicit Waits(const Ledger& ledger) : ledger_(ledger) {}

  // What a workload waits for, from its shortfalls.
  std::vector<Wait> WaitsOf(const Ticket& ticket, const std::vector<Shortfall>& shortfalls, bool saves) const;
  // These replace all that a workload waits for, and return the lists from which it no longer saves room.
  std::vector<ListId> Put(const Ticket& ticket, std::vector<Wait> waits);
  std::vector<ListId> Erase(const EntryKey& key);
  void Clear();

  // The lists to which room that is freed in a namespace is of use.
  std::vector<ListId> ListsOver(const std::string& ns) const;
  // The first of a list, behind `passed`, for which enough is spare.
  const Standing* Next(const ListId& list, const std::optional<Standing>& passed) const;
  // Whether this workload borrows, and room is saved from it and from all behind it in a list.
  bool IsSavedFrom(const ListId& id, const Standing& standing) const;
  // What is saved at a workload's expense, if anything. With `owed`, only what its own line saves counts.
  std::optional<Lack> SavedAgainst(const Ticket& ticket, bool owed = false) const;
  // Whether anything waits for room that a charge takes in the workload's namespace.
  bool AnyFor(const Ticket& ticket, const Charge& charge) const;

 private:
  struct List {
    std::map<Standing, Quantity> waiting;  // each with the spare room that it needs
    std::multiset<Quantity> needed;
    std::set<Standing> savers;
    std::set<Standing> limited;  // those that have a run-time limit
  };

  struct Waiter {
    Standing standing;
    std::string cohort;
    std::string parent;
    std::vector<Wait> waits;
    std::optional<Booking> saves_for{};
    // When that has its room at the latest, as it was last worked out, and when that was.
    mutable std::optional<int64_t> start{};
    mutable std::optional<int64_t> start_known_at{};
  };

  using Lists = std::map<ListId, List>;

  template <typename Visit>
  void ForEachList(const Lack& lack, Visit visit) const;
  // Each key of each limit over the workload's namespace of which a charge takes some.
  std::vector<Lack> KeysTakenBy(const Ticket& ticket, const Charge& charge, const Charge& beyond) const;
  // Whether a workload will have ended when the room that is saved for another is complete.
  bool EndsBefore(const Ticket& ticket, const Rank& saver) const;
  Quantity SpareOf(const Lack& lack, const std::string& ns) const;

  const Ledger& ledger_;
  std::map<EntryKey, Waiter> waiters_;
  Lists lists_;
  std::map<std::pair<std::string, Lack>, std::set<Rank>> savers_by_line_;
};

}  // namespace fedquota::quota
