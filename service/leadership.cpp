#include "service/leadership.h"

namespace fedquota::service {

using quota::ReplicaState;
using quota::Replication;

template <typename Step>
void Leadership::Change(Instant now, Step step) {
  std::vector<std::pair<Done, bool>> answers;
  core_.Locked([&] {
    Replication& replication = *core_.replication;
    step(replication);
    std::erase_if(waiters_, [&](Waiter& waiter) {
      const std::optional<bool> stored = replication.Covers(waiter.sequence);
      if (!stored && now < waiter.deadline) return false;
      answers.emplace_back(std::move(waiter.done), stored.value_or(false));
      return true;
    });
    const std::lock_guard lock(mutex_);
    const ReplicaState state = replication.state();
    view_ = {state, replication.LeadsUntil(), replication.LeaderAddress(), view_.leader_seen, replication.Retired()};
    if (now < view_.leads_until || state == ReplicaState::kWaitingOut) view_.leader_seen = now;
  });
  for (const auto& [done, stored] : answers) done(stored);
}

LeaderView Leadership::View() const {
  const std::lock_guard lock(mutex_);
  return view_;
}

bool Leadership::InCharge(Instant now) const { return Leads(now) || View().state == ReplicaState::kWaitingOut; }

void Leadership::NoteLeader(Instant now) {
  const std::lock_guard lock(mutex_);
  view_.leader_seen = now;
}

bool Leadership::HasLeader(Instant now) const {
  if (!core_.replication) return true;
  constexpr std::chrono::seconds kTimeToTakeOver{3};
  const std::optional<Instant> seen = View().leader_seen;
  return seen && now - *seen < 2 * core_.options.election->lease_duration + kTimeToTakeOver;
}

void Leadership::Wake() {
  const std::lock_guard lock(mutex_);
  woken_ = true;
  wake_.notify_one();
}

void Leadership::AwaitHandoverWork(Duration patience, const std::stop_token& stop) {
  std::unique_lock lock(mutex_);
  wake_.wait_for(lock, stop, patience, [&] { return std::exchange(woken_, false); });
}

void Leadership::Commit(uint64_t sequence, Instant deadline, Done done, Instant now) {
  Change(now, [&](Replication& /*replication*/) { waiters_.push_back({sequence, deadline, std::move(done)}); });
  Wake();
}

void Leadership::Recheck(Instant now) {
  Change(now, [](Replication& replication) { replication.Recheck(); });
}

void Leadership::Retire(Instant now) {
  Change(now, [&](Replication& replication) {
    replication.Retire();
    replication.Advance(now);
  });
  Wake();
}

std::optional<quota::LeaseCall> Leadership::NextLeaseCall(Instant now) {
  std::optional<quota::LeaseCall> call;
  Change(now, [&](Replication& replication) { call = replication.NextLeaseCall(now); });
  return call;
}

void Leadership::AnswerLease(const quota::Reply<quota::Lease>& reply, Instant now) {
  Change(now, [&](Replication& replication) { replication.AnswerLease(reply, now); });
  Wake();
}

std::optional<quota::HandoverCall> Leadership::NextHandoverCall(Instant now) {
  core_.InSteps([&] { return !core_.replication->Advance(now); });
  std::optional<quota::HandoverCall> call;
  Change(now, [&](Replication& replication) { call = replication.NextHandoverCall(now); });
  return call;
}

void Leadership::AnswerHandover(quota::Reply<quota::StoredHandover> reply, Instant now) {
  Change(now, [&](Replication& replication) { replication.AnswerHandover(std::move(reply), now); });
}

std::vector<quota::ListCall> Leadership::NextLists(Instant now) {
  std::vector<quota::ListCall> calls;
  Change(now, [&](Replication& replication) {
    replication.Advance(now);
    calls = replication.carried().NextLists(now);
  });
  return calls;
}

void Leadership::AnswerList(uint64_t id, const quota::Reply<std::vector<quota::Revision>>& reply, Instant now) {
  Change(now, [&](Replication& replication) { replication.carried().Answer(id, reply, now); });
}

std::vector<quota::Notice> Leadership::TakeNotices() {
  return core_.Locked([&] { return core_.replication->TakeNotices(); });
}

}  // namespace fedquota::service
