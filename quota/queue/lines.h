#pragma once

#include <deque>
#include <map>
#include <set>
#include <string>
#include <utility>

#include "quota/queue/order.h"

namespace fedquota::quota {

// A ticket, and what only the leader knows of it. None of that is needed for safety, and a successor learns it again.
struct Member {
  Ticket ticket;
  bool in_line = false;

  std::optional<std::vector<Target>> refused{};  // a placement was refused, and the binding does not show that yet
  bool idle = false;     // the scheduler cannot place it, so it is out of line until that tries again
  bool relearn = false;  // its last placement can never fit, and is to be forgotten
  std::optional<Instant> hopeless_since{};
  std::optional<Instant> released_at{};
  Instant reclaims_until{};  // room is being taken back for it
  Instant next_release{};
  bool woken = false;         // since it was released
  Instant take_back_until{};  // it is a victim
  std::string taken_back_for{};
  bool patching = false;
  Revision patched{};  // the version that the last patch was for
  Instant next_patch{};
};

// The members of the roster, with those that wait indexed so that the next is found without looking at the rest.
class Lines {
 public:
  // A template that has been told to wait, and whose binding has yet to come.
  struct Arrival {
    int64_t micros = 0;
    int64_t priority = 0;
    Instant until;
  };

  struct Namespace {
    std::map<std::string, Member> members;  // by name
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
  Member* Find(const EntryKey& key);
  const Member* Find(const EntryKey& key) const;
  const Namespace* Find(const std::string& ns) const;
  // Takes a member's new ticket, and leaves it out of line.
  Member& Put(Ticket ticket);
  void Erase(const EntryKey& key);
  void SetInLine(Member& member, bool in_line);
  void TakeBack(Member& victim, Instant until);

  void Arrive(const EntryKey& key, Arrival arrival);
  // Forgets an arrival, and returns its time or 0.
  int64_t TakeArrival(const EntryKey& key);
  void ExpireArrivals(Instant now);

  std::map<std::string, Namespace>& namespaces() { return namespaces_; }
  const std::map<std::string, Namespace>& namespaces() const { return namespaces_; }
  // Those in which something waits.
  const std::set<std::string>& waiting() const { return waiting_; }
  // The namespaces that have joined or left those since this was last asked.
  std::set<std::string> TakeSwitched() { return std::exchange(switched_, {}); }
  // The namespaces in which something is preemptible or leaving.
  const std::set<std::string>& yielding() const { return yielding_; }
  // Grows with every change of how many wait.
  uint64_t changes() const { return changes_; }

 private:
  void Count(const std::string& ns, int64_t priority, bool joins);
  void IndexYielding(const Member& member, bool present);
  void Tidy(const std::string& ns);

  std::map<std::string, Namespace> namespaces_;
  std::set<std::string> waiting_;
  std::set<std::string> switched_;
  std::set<std::string> yielding_;
  std::deque<std::pair<Instant, EntryKey>> arrivals_by_age_;
  uint64_t changes_ = 0;
};

}  // namespace fedquota::quota
