#include "quota/replication/publisher.h"

#include <fmt/format.h>

#include <algorithm>
#include <map>

#include "base/text.h"

namespace fedquota::quota {
namespace {

// How soon holds that have ended leave the handover, so that a successor does not hold their room again.
constexpr std::chrono::seconds kTidyInterval{1};
constexpr std::chrono::milliseconds kFirstBackoff{50};
constexpr std::chrono::seconds kLongestBackoff{2};
constexpr size_t kEntriesPerStep = 128;
// Every replica that can reach a member has seen its events by then.
constexpr std::chrono::seconds kArrivalsLast{60};
constexpr size_t kArrivalBytes = size_t{64} << 10U;

// The arrivals on members that are cut off come first, since no successor can catch up on them. Otherwise the newest
// come first.
std::vector<Object> ArrivalsOf(const Sources& sources, Instant now) {
  std::multimap<std::pair<bool, Duration>, const Object*> ranked;
  for (const auto& [id, source] : sources.all()) {
    for (const auto& [object, at] : source.arrivals()) {
      if (!source.Live() || now - at < kArrivalsLast) ranked.emplace(std::pair(source.Live(), now - at), &object);
    }
  }
  std::vector<Object> arrivals;
  size_t bytes = 0;
  for (const auto& [rank, object] : ranked) {
    bytes += Encode(*object).size();
    if (bytes > kArrivalBytes) break;
    arrivals.push_back(*object);
  }
  return arrivals;
}

}  // namespace

void Publisher::BeginTerm() {
  draft_.reset();
  ending_ = false;
  stored_summary_.reset();
  refused_ = allowances_.last_sequence();
  next_tidy_ = next_try_ = {};
  backoff_ = {};
}

void Publisher::EndTerm() {
  ending_ = true;
  next_try_ = {};
  allowances_.Withdraw();
}

void Publisher::FollowHolds() {
  while (!ended_holds_.empty()) allowances_.HoldEnded(ended_holds_.Next());
  holds_changed_ |= !changed_holds_.Take().empty();
}

uint64_t Publisher::Draw(const Evaluation& evaluation, uint64_t hold_id, Instant now) {
  FollowHolds();
  const uint64_t sequence = allowances_.Draw(ledger_, evaluation, hold_id, now);
  wanted_ = std::max(wanted_, sequence);
  return sequence;
}

// The sequence is taken first and the positions last. So each hold that the sequence covers is either met on the way,
// or has been settled by those positions.
void Publisher::Begin(Instant now) {
  const bool needed = ending_ || wanted_ > std::max(stored_, refused_);
  if (now < next_try_ || (!needed && now < next_tidy_)) return;
  next_tidy_ = now + kTidyInterval;
  if (std::exchange(holds_changed_, false)) stored_summary_.reset();
  Draft draft{{}, allowances_.last_sequence(), "", ending_};
  std::vector<Allowance>& allowances = draft.handover.allowances = allowances_.Propose(ledger_, now);
  for (Allowance& carried : carried_.Aged(now)) allowances.push_back(std::move(carried));
  for (const Allowance& allowance : allowances) {
    draft.summary += fmt::format(" {} {}", fmt::join(allowance.Namespaces(), ","), allowance.sources.size());
    for (const auto& [resource, amount] : allowance.amounts) draft.summary += resource + amount.ToNanos();
  }
  if (needed || draft.summary != stored_summary_) draft_ = std::move(draft);
}

bool Publisher::Gather(Instant now) {
  if (!draft_) Begin(now);
  if (!draft_ || !draft_->next) return false;
  const std::map<EntryKey, Entry>& entries = ledger_.entries_with_holds();
  auto entry = entries.lower_bound(*draft_->next);
  for (size_t seen = 0; entry != entries.end() && seen < kEntriesPerStep; ++entry, ++seen) {
    if (!HoldSpace::Protects(entry->first, ledger_.limits().Protects(entry->first.ns))) continue;
    for (const Hold& hold : entry->second.holds)
      draft_->handover.holds.emplace_back(hold, Milliseconds(now - hold.since));
  }
  draft_->next = entry == entries.end() ? std::nullopt : std::optional(entry->first);
  if (draft_->next) return true;
  for (const auto& [id, source] : sources_.all()) {
    if (Position position = source.ForSuccessor(); !position.latest.empty()) {
      draft_->handover.positions.push_back(std::move(position));
    }
  }
  draft_->handover.arrivals = ArrivalsOf(sources_, now);
  return false;
}

std::optional<Handover> Publisher::Take() {
  return draft_ && !draft_->next ? std::optional(std::move(draft_->handover)) : std::nullopt;
}

void Publisher::Stored() {
  allowances_.Published();
  stored_ = draft_->sequence;
  stored_summary_ = std::move(draft_->summary);
  backoff_ = {};
  draft_.reset();
}

void Publisher::NotStored(bool refuse, Instant now) {
  if (refuse) {
    refused_ = draft_ ? draft_->sequence : wanted_;
    backoff_ = std::clamp<Duration>(backoff_ * 2, kFirstBackoff, kLongestBackoff);
    next_try_ = ending_ ? now : now + backoff_;
  }
  stored_summary_.reset();
  draft_.reset();
}

std::optional<bool> Publisher::Covers(uint64_t sequence) const {
  if (sequence <= refused_) return false;
  return sequence <= stored_ ? std::optional(true) : std::nullopt;
}

}  // namespace fedquota::quota
