#pragma once

#include <optional>
#include <string>

#include "quota/replication/calls.h"

namespace fedquota::quota {

struct Candidate {
  std::string identity;  // unique to this process
  std::string address;
  std::chrono::seconds lease_duration{6};
};

// An Election is one candidate's part in the Lease. The candidate waits for nothing but its own calls, so no slow
// takeover can cost it the Lease. Expiry is measured on the local clock from when a renewal was seen, so wall clocks
// need not agree.
class Election {
 public:
  enum class Wish { kWatch, kHold, kRelease };

  explicit Election(Candidate self) : self_(std::move(self)) {}

  // The call that is due, if any. There is none while one is unanswered.
  std::optional<LeaseCall> Next(Wish wish, Instant now);
  void Answer(const Reply<Lease>& reply, Instant now);
  // The leader did not answer, so look soon.
  void Recheck() { recheck_ = true; }

  bool Holds(Instant now) const { return now < valid_until_; }
  Instant valid_until() const { return valid_until_; }
  // Grows each time that it comes to hold the Lease. Between two terms another may have led.
  uint64_t term() const { return term_; }
  // As last seen, whether or not it has lapsed.
  bool Mine() const { return lease_.holder == self_.identity; }
  // Where another holder takes reviews, or empty.
  std::string OtherAddress() const;
  // If the Lease was deleted, its last holder may act until then.
  Instant unknown_holder_until() const { return unknown_holder_until_; }

 private:
  bool Vacant(Instant now) const;
  Lease Written(bool hold) const;

  const Candidate self_;
  Lease lease_;
  bool current_ = false;  // lease_ has been read, and no write has lost against it since
  Instant changed_;       // when this version was first seen
  Instant valid_until_;
  Instant unknown_holder_until_;
  uint64_t term_ = 0;

  enum class Pending { kNothing, kRead, kHold, kRelease } pending_ = Pending::kNothing;
  Instant sent_;
  Instant answered_;
  bool failed_ = false;
  bool recheck_ = false;
};

}  // namespace fedquota::quota
