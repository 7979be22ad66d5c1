#pragma once

#include <deque>
#include <map>
#include <set>
#include <string>
#include <utility>

#include "quota/queue/order.h"

namespace fedquota::quota {

// A ticket, and what only the leader knows of it. None of that is needed for safety, and a successor learns it again.
struct QueuedWorkload {
  enum class State {
    kOutside,      // the workload runs, is leaving, is suspended by someone else, or has no queue
    kPending,      // the workload is in line
    kReserved,     // room is held for the workload, and its binding has yet to be patched
    kReleased,     // the scheduler has been told, and has some time to place the workload
    kUnplaceable,  // that time has passed, so the workload is out of line until the scheduler tries again
    kPreempted,    // the workload runs, and has been chosen to give its room back
  };
  // The patches of its binding, of which one is made at a time.
  struct Patching {
    bool in_flight = false;
    Revision of{};  // the version that the last was for
    Instant next{};
  };

  bool pending() const { return state == State::kPending; }
  bool has_room() const { return state == State::kReserved || state == State::kReleased; }
  bool LeavesFor(Instant now) const { return state == State::kPreempted && now < preempted_until; }
  // The state that the workload's ticket leads to from the present one.
  State Next(const Ticket& next, bool queues) const;

  Ticket ticket;
  State state = State::kOutside;  // only Lines::Enter changes it
  Instant since{};                // of kReserved or kReleased
  Instant preempted_until{};
  std::string preempted_for{};

  std::optional<std::vector<Target>> refused{};  // a placement was refused, and the binding does not show that yet
  std::optional<Instant> hopeless_since{};
  bool forgets_placement = false;  // the workload's last placement can never fit
  Instant reclaims_until{};        // room is being taken back for it
  Instant next_release{};
  Patching patching{};
};

// The workloads that concern the queue, with those that wait indexed so that the next is found without looking at the
// rest.
class Lines {
 public:
  // A template that has been told to wait, and whose binding has yet to come.
  struct Arrival {
    int64_t micros = 0;
    int64_t priority = 0;
    Instant until;
  };

  struct Namespace {
    std::map<std::string, QueuedWorkload> workloads;  // by name
    std::map<std::string, std::set<Rank>> shapes;
    std::set<Rank> heads;                                   // the first of each shape
    std::map<int64_t, size_t, std::greater<>> by_priority;  // how many wait, arrivals included
    std::map<std::string, Arrival> arrivals;
    std::set<Rank> preemptible;
    std::set<std::string> leaving;  // by name: those whose Works have yet to go, and victims
    size_t waiting = 0;             // arrivals included
    bool queues = false;
    bool reclaims = false;
  };

  // Null if there is none.
  QueuedWorkload* Find(const EntryKey& key);
  const QueuedWorkload* Find(const EntryKey& key) const;
  const Namespace* Find(const std::string& ns) const;
  // Takes a workload's new ticket, and moves the workload to the state that follows from it.
  QueuedWorkload& Put(Ticket ticket, bool queues, Instant now);
  void Erase(const EntryKey& key);
  void Enter(QueuedWorkload& workload, QueuedWorkload::State state, Instant now);

  void Arrive(const EntryKey& key, Arrival arrival);
  // Forgets an arrival, and returns its time or 0.
  int64_t TakeArrival(const EntryKey& key);
  void ExpireArrivals(Instant now);

  std::map<std::string, Namespace>& namespaces() { return namespaces_; }
  const std::map<std::string, Namespace>& namespaces() const { return namespaces_; }
  // Returns the names of the namespaces in which something waits.
  const std::set<std::string>& waiting() const { return waiting_; }
  // The namespaces that have joined or left those since this was last asked.
  std::set<std::string> TakeSwitched() { return std::exchange(switched_, {}); }
  // The namespaces in which something is preemptible or leaving.
  const std::set<std::string>& yielding() const { return yielding_; }

 private:
  void Count(const std::string& ns, int64_t priority, bool joins);
  void Index(const QueuedWorkload& queued, bool present);
  void IndexPending(const Ticket& ticket, bool present);
  void Tidy(const std::string& ns);

  std::map<std::string, Namespace> namespaces_;
  std::set<std::string> waiting_;
  std::set<std::string> switched_;
  std::set<std::string> yielding_;
  std::deque<std::pair<Instant, EntryKey>> arrivals_by_age_;
};

}  // namespace fedquota::quota
