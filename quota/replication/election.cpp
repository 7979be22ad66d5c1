#include "quota/replication/election.h"

#include <algorithm>

namespace fedquota::quota {
namespace {

constexpr std::chrono::milliseconds kWatchInterval{500};
constexpr std::chrono::milliseconds kLeastInterval{40};

}  // namespace

bool Election::Vacant(Instant now) const { return lease_.holder.empty() || now - changed_ >= lease_.duration; }

// An address like our own is that of the process that this one has replaced.
std::string Election::OtherAddress() const { return Mine() || lease_.address == self_.address ? "" : lease_.address; }

Lease Election::Written(bool hold) const {
  return {lease_.version,
          hold ? self_.identity : "",
          hold ? self_.address : "",
          self_.lease_duration,
          lease_.transitions + (Mine() || lease_.version.empty() ? 0 : 1),
          Mine() ? lease_.acquired : ""};
}

std::optional<LeaseCall> Election::Next(Wish wish, Instant now) {
  if (pending_ != Pending::kNothing) return std::nullopt;
  const bool holds = current_ && wish == Wish::kHold && (Mine() || Vacant(now));
  const bool releases = current_ && wish == Wish::kRelease && Mine();
  const Duration renewal = Duration(self_.lease_duration) / 6;
  Instant due = answered_ + (recheck_ || !current_ ? kLeastInterval : kWatchInterval);
  if (holds || releases) due = holds && Holds(now) ? sent_ + renewal : answered_;
  if (failed_) due = answered_ + std::min<Duration>(renewal, kWatchInterval);
  if (now < due) return std::nullopt;

  sent_ = now;
  recheck_ = false;
  pending_ = holds ? Pending::kHold : (releases ? Pending::kRelease : Pending::kRead);
  if (releases) valid_until_ = {};
  return LeaseCall{holds || releases ? std::optional(Written(holds)) : std::nullopt};
}

void Election::Answer(const Reply<Lease>& reply, Instant now) {
  const Pending pending = std::exchange(pending_, Pending::kNothing);
  answered_ = now;
  failed_ = !reply && reply.error() == CallError::kUnknown;
  if (!reply) {
    // The write may have lost to a renewal of our own that timed out and then landed. A read will tell.
    // And once the Lease has lapsed, a replica whose writes fail must still learn who has taken it.
    if (!failed_ || !Holds(now)) current_ = false;
    return;
  }
  const bool first = changed_ == Instant();
  if (reply->version.empty() && (first || !lease_.version.empty())) {
    unknown_holder_until_ = now + std::max(lease_.duration, self_.lease_duration);
  }
  if (first || reply->version != lease_.version) changed_ = now;
  lease_ = *reply;
  current_ = true;
  if (!Mine()) valid_until_ = {};
  if (pending != Pending::kHold) return;
  if (!Holds(now)) ++term_;
  // Others wait the whole duration from when they see this write. The rest is a margin for the rates of clocks.
  valid_until_ = sent_ + Duration(self_.lease_duration) * 5 / 6;
}

}  // namespace fedquota::quota
