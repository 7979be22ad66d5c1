#pragma once

#include <algorithm>
#include <cstdint>
#include <string>
#include <vector>

#include "base/time.h"
#include "quota/cost/reading.h"
#include "quota/cost/shipments.h"
#include "quota/model/charge.h"
#include "quota/model/demand.h"
#include "quota/model/entry_key.h"
#include "quota/model/versioned.h"

namespace fedquota::quota {

// An admitted write that the watch has not shown yet, or the promise that it left.
struct Hold {
  // The store records the number.
  enum class State {
    kInFlight,  // the write may yet be stored, so the entry counts its object as one more version
    kLanded,    // the write is stored, and only the promise is left
  };

  static Hold OfWrite(Object write, Charge promise, Until until, Instant now) {
    return {0, std::move(write), std::move(promise), State::kInFlight, until, now};
  }
  // Room that the queue gives to a stored workload, with no write behind it.
  static Hold Reservation(Object stored, Charge need, Instant now) {
    return {0, std::move(stored), std::move(need), State::kLanded, Until::kPlaced, now};
  }
  // The watch has shown the write. The promise's time to live counts from `at`.
  void Land(Instant at) {
    state = State::kLanded;
    since = at;
  }
  // This ledger's watch may have yet to show the write, so it is in flight again until that does.
  void Reopen() { state = State::kInFlight; }
  bool landed() const { return state == State::kLanded; }

  uint64_t id = 0;
  // The object as it would be stored. Its revision is the one that the write replaces, and empty for a create.
  Object object;
  // Room kept for a step that follows the write, such as placing a workload, or placing evicted replicas again.
  Charge promise;
  State state = State::kInFlight;
  Until until = Until::kCharged;
  // When the write was admitted, or landed. This is not stored: after a restart every window begins again.
  Instant since;
  // How many admissions rest on the hold. A retry shares its twin's, so one refusal must not take it from the other.
  int admissions = 1;
  // About what its record takes when it is deflated among others, in bytes.
  size_t weight = 0;
};

// The pods that one object has on one member, added up. Each pod has a row of its own, so an entry does not grow with
// their number.
struct Running {
  std::string cluster;
  ObjectName root;
  Charge live{};
  Charge terminating{};
  Charge volumes{};     // the object's PersistentVolumeClaims, which may outlive the pods
  int64_t pending = 0;  // of the live pods, how many have not started
  int64_t gated = 0;    // how many pods wait behind our scheduling gate. Those cost nothing

  bool HasPods() const { return !live.empty() || !terminating.empty(); }
  bool empty() const { return !HasPods() && volumes.empty() && gated == 0; }
  // A pod's cost foresees the claims of its ephemeral volumes, so those are not added again.
  Charge All() const {
    Charge all = live;
    all.Add(terminating);
    all.Raise(volumes);
    return all;
  }
  bool operator==(const Running&) const = default;
};

struct Entry {
  std::vector<Object> stored;  // as the watches last showed them; one from each source, and a copy for each cluster
  Charge charge;               // confirmed: a function of `stored`, the transition and the pods
  std::vector<Hold> holds;

  Transition transition{};
  // These are kept while any namespace asks for pods, and count only by `pod_mode`. That follows its namespace's.
  std::vector<Running> running{};
  PodMode pod_mode = PodMode::kOff;
  Charge unpaid{};                                            // what pods add to its charge
  Preemptibility preemptibility = Preemptibility::kByBudget;  // of what is confirmed
  bool has_run = false;  // some pod has been seen to run since the workload was last placed
  Charge resting{};      // the part of its charge that is kept for pods which do not exist between scheduled runs
  // For work that may have a run-time limit: when the ledger first found it placed, in seconds since 1970, and whether
  // it had known it unplaced.
  int64_t placed_at = 0;
  bool saw_placing = false;

  // The confirmed charge as the limits have it.
  Charge Posted() const { return Classed(charge, preemptibility); }
  bool HasRecord() const { return !stored.empty() || !running.empty(); }

  const Object* Stored(const Source& source) const;
  const Object* StoredVersionOf(const Object& object) const;
  // The stored object that has this type of content, if there is one.
  template <typename T>
  const T* StoredContent() const {
    for (const Object& object : stored) {
      if (const T* content = object.As<T>()) return content;
    }
    return nullptr;
  }
  // The stored binding, or the direct workload that stands for one. Null if there is none.
  const Object* StoredBinding() const {
    const auto found = std::ranges::find_if(stored, [](const Object& object) { return object.binding() != nullptr; });
    return found != stored.end() ? &*found : nullptr;
  }

  // Every version that is stored or may yet be, without repeats and without parts.
  std::vector<const Object*> Candidates() const;
  // The same, for an entry that has one object.
  Versions ToVersions() const;

  // Whether the stored version shows that this write has landed or never can.
  bool Decided(const Object& write) const;

  // Whether a version from the watch says anything new.
  bool IsChangedBy(const Object& version) const;
  // The entry with that version, or without it, and with the holds that it decides landed or gone. The entry's consumer
  // has yet to price the result.
  Entry After(const Object& version, bool deleted, Instant now) const;
};

}  // namespace fedquota::quota
