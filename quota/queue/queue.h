#pragma once

#include <optional>
#include <set>
#include <string>
#include <vector>

#include "quota/queue/refusals.h"
#include "quota/queue/rivals.h"
#include "quota/queue/round.h"

namespace fedquota::quota {

struct QueueSettings {
  // How long smaller workloads may pass one that does not fit.
  Duration patience = std::chrono::minutes(10);
  size_t max_waiting = 1000;  // in one namespace
  bool wakes = true;
  bool open = true;  // false in audit mode, where nothing waits
};

// Something for the controller to do: patch a binding, and once that is stored, tell of it.
struct Order {
  enum class Kind { kPark, kRelease, kUnpark, kTakeBack, kWake, kTell };

  Kind kind = Kind::kTell;
  Object binding;
  std::string patch;          // empty for kTell
  std::string api_version{};  // of the template, which gets the Event
  std::string message{};      // empty for no Event
  int64_t waited_seconds = 0;
};

// The leader's queue. It reserves room for the next waiting workload and then has its binding released, takes lent room
// back, and wakes refused bindings. It only ever refuses more than the ledger does, so no fault of it can pass a limit.
//
// Like the ledger it has no lock and reads no clock: events and time go in, and orders come out.
class Queue {
 public:
  Queue(Ledger& ledger, QueueSettings settings) : ledger_(ledger), settings_(settings) {}

  // These three are in gate.cpp. Review is Evaluate with the queue's say in it.
  Evaluation Review(Write write, const Judge& judge, Instant now);
  // If a new binding is to be parked, the time of its arrival.
  std::optional<int64_t> Parks(const Object& binding, Instant now) const;
  // The most replicas that a write to `scale` can have, if that is fewer than it asks for and more than there are.
  std::optional<int64_t> PartialScale(Scaling scaling, const Judge& judge) const;

  // Does a bounded amount of work, and returns whether there is more. `epoch` is what makes an Instant a time since
  // 1970.
  bool Advance(const Judge& judge, Instant now, Duration epoch);
  std::vector<Order> TakeOrders() { return std::exchange(orders_, {}); }
  // Each order that has a patch must be answered once.
  void Done(const Order& order, bool stored, Instant now);
  // This replica does not decide, or the ledger has been read again.
  void Rest();

  const Lines& lines() const { return lines_; }
  // Whether it has to be advanced often.
  bool busy() const { return freed_ || !changed_.empty(); }

 private:
  int64_t Micros(Instant now) const {
    return std::chrono::duration_cast<std::chrono::microseconds>(now.time_since_epoch() + epoch_).count();
  }
  int64_t Seconds(Instant now) const { return Micros(now) / 1'000'000; }

  bool OthersWait(const EntryKey& key);
  std::string PlaceInLine(const EntryKey& key, int64_t priority) const;
  bool Full(const EntryKey& key) const;
  Evaluation ReviewTemplate(Evaluation evaluation, const Judge& judge, Instant now);
  void ReviewBinding(Evaluation& evaluation, Instant now);

  void Refresh(const EntryKey& key, Instant now);
  void ReconcileBinding(QueuedWorkload& queued, Instant now);
  void ReconcileReleased(QueuedWorkload& queued, Instant now);
  void Issue(QueuedWorkload& queued, Order::Kind kind, std::string patch, std::string message, Instant now);
  void FollowFreedRoom();
  void Listen(Instant now);
  void BeginRound();
  // Adds a few more lines to the round, and returns whether any are left.
  bool OpenSomeLines();
  void Act(Round::Finding finding, Instant now);
  void Reclaim(QueuedWorkload& waiting, std::vector<Shortfall> shortfalls, Instant now);

  Ledger& ledger_;
  const QueueSettings settings_;
  Duration epoch_{};
  Lines lines_;
  std::optional<Rivals> rivals_;
  // These follow the feed unless the queue rests.
  Cursor<EntryKey> changed_;
  Cursor<std::string> shapes_;
  std::optional<Cursor<std::pair<std::string, std::string>>> freed_;
  Round round_{ledger_, lines_};
  // A round that is being opened: the namespaces and the trees that it concerns, and the last line that was looked at.
  struct Opening {
    bool all = false;
    std::set<std::string> namespaces;
    std::set<std::string> roots{};
    std::string last{};
    std::optional<ResourceNames> only{};  // if nothing has happened but that room of these was freed
  };
  std::optional<Opening> opening_;
  Refusals refusals_;
  std::vector<Order> orders_;

  enum class State { kResting, kLoading, kRunning } state_ = State::kResting;
  std::set<std::pair<Instant, EntryKey>> timers_;  // when to look at a workload again
  std::set<std::string> dirty_;                    // the namespaces whose line has changed since the last round began
  bool all_dirty_ = false;
  int restarts_ = 0;  // of the round that is under way
  Instant next_full_round_;
};

}  // namespace fedquota::quota
