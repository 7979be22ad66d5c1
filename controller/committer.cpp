#include "controller/committer.h"

namespace fedquota::controller {
namespace {

// How soon holds that have settled leave the journal, so that a successor does not hold their room again.
constexpr std::chrono::seconds kTidyInterval{1};

std::string Summary(const quota::Handover& handover) {
  std::string summary;
  for (const auto& [hold, age] : handover.holds) summary += std::to_string(hold.id) + (hold.landed ? '.' : ',');
  for (const quota::Allowance& allowance : handover.allowances) {
    summary += allowance.ns + ':' + std::to_string(allowance.sources.size());
    for (const auto& [resource, amount] : allowance.amounts) summary += resource + amount.ToNanos();
  }
  return summary;
}

}  // namespace

Committer::Committer(kube::Client client, Journal journal, quota::Ledger& ledger, Counters& counters)
    : client_(std::move(client)),
      journal_(std::move(journal)),
      ledger_(ledger),
      counters_(counters),
      published_("inherited"),
      thread_([this](const std::stop_token& stop) { Run(stop); }) {}

void Committer::Commit(uint64_t ticket, std::function<void(bool)> done) {
  std::unique_lock lock(mutex_);
  const bool stored = ticket <= stored_ticket_;
  if (stored || finished_) {
    lock.unlock();
    done(stored);
    return;
  }
  waiting_.emplace_back(ticket, std::move(done));
  wake_.notify_one();
}

bool Committer::Publish(bool only_if_changed) {
  const auto [handover, ticket] = ledger_.PrepareHandover(Now());
  std::string summary = Summary(handover);
  if (only_if_changed && summary == published_) return true;
  const kube::Result<> written =
      fenced_ ? kube::Failure("another replica has taken over") : journal_.Write(client_, handover);
  ++counters_.handover_writes;
  if (!written && written.error().code == kube::kConflict) fenced_ = true;
  if (trouble_.Check(written, {})) ledger_.Published();
  published_ = written ? std::move(summary) : "unknown";

  std::unique_lock lock(mutex_);
  if (written) stored_ticket_ = ticket;
  const auto answered = std::exchange(waiting_, {});
  for (const auto& waiter : answered) {
    if (waiter.first > ticket && !finished_) waiting_.push_back(waiter);
  }
  const bool finished = finished_;
  lock.unlock();
  for (const auto& [wanted, done] : answered) {
    if (wanted <= ticket || finished) done(written && wanted <= ticket);
  }
  return written.has_value();
}

void Committer::Run(const std::stop_token& stop) {
  for (;;) {
    std::unique_lock lock(mutex_);
    const bool wanted = wake_.wait_for(lock, stop, kTidyInterval, [&] { return !waiting_.empty(); });
    lock.unlock();
    if (stop.stop_requested()) return;
    if (wanted || !published_.empty()) Publish(!wanted);
  }
}

bool Committer::Finish() {
  thread_ = {};
  {
    const std::lock_guard lock(mutex_);
    finished_ = true;
  }
  return Publish(false);
}

}  // namespace fedquota::controller
