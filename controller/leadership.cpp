#include "controller/leadership.h"

#include <spdlog/spdlog.h>

namespace fedquota::controller {
namespace {

using std::chrono::milliseconds;

constexpr milliseconds kFollowInterval{500};
constexpr milliseconds kMinInterval{40};
constexpr milliseconds kCatchUpPatience{1000};

}  // namespace

Leadership::Leadership(const kube::Client& client, kube::Lease::Options options, quota::Ledger& ledger,
                       Mirrors& mirrors, Counters& counters)
    : client_(client.Within(Duration(options.duration) / 2)),
      options_(std::move(options)),
      ledger_(ledger),
      mirrors_(mirrors),
      counters_(counters),
      lease_(options_),
      journal_(options_.ns, options_.name + "-holds", options_.identity),
      thread_([this](const std::stop_token& stop) { Run(stop); }) {}

Leader Leadership::Current() const {
  const std::lock_guard lock(mutex_);
  return {committer_ && !committer_->fenced() && Now() < valid_until_, leader_address_};
}

void Leadership::Commit(uint64_t ticket, std::function<void(bool)> done) {
  std::unique_lock lock(mutex_);
  const std::shared_ptr<Committer> committer = committer_;
  lock.unlock();
  if (committer) {
    committer->Commit(ticket, std::move(done));
  } else {
    done(false);
  }
}

void Leadership::Recheck() {
  const std::lock_guard lock(mutex_);
  recheck_ = true;
  changed_.notify_all();
}

void Leadership::Retire() {
  std::unique_lock lock(mutex_);
  retiring_ = true;
  recheck_ = true;
  changed_.notify_all();
  changed_.wait_for(lock, options_.duration, [&] { return !committer_ && !recheck_; });
}

void Leadership::Run(const std::stop_token& stop) {
  Trouble trouble("use Lease " + options_.ns + '/' + options_.name);
  std::unique_lock lock(mutex_);
  while (!stop.stop_requested()) {
    const bool retiring = retiring_;
    lock.unlock();
    const bool fit = !retiring && ledger_.Ready();
    if (committer_ && !fit) StepDown(retiring ? "it is shutting down" : "it is not ready", true);
    trouble.Check(committer_ ? Renew() : Follow(fit), stop);
    if (committer_ && !Current().self) StepDown("its Lease has lapsed or was taken", false);
    lock.lock();
    if (committer_ || !leader_address_.empty()) seen_leader_ = true;
    recheck_ = retiring_ && !retiring;
    changed_.notify_all();
    changed_.wait_for(lock, stop, kMinInterval, [] { return false; });
    changed_.wait_for(lock, stop, committer_ ? Duration(options_.duration) / 6 : kFollowInterval,
                      [&] { return recheck_; });
  }
  lock.unlock();
  if (committer_) StepDown("it is shutting down", true);
}

kube::Result<> Leadership::Renew() {
  kube::Result<Instant> sent = lease_.Hold(client_);
  const bool moved = !sent && (sent.error().code == kube::kConflict || sent.error().code == kube::kNotFound);
  // A renewal that timed out may have landed after all.
  if (moved && lease_.Refresh(client_) && lease_.mine()) sent = lease_.Hold(client_);
  const std::lock_guard lock(mutex_);
  if (!lease_.mine()) valid_until_ = {};
  if (!sent) return kube::Failure(sent.error());
  // Others wait the whole duration from when they see this write. The rest is a margin for the rates of clocks.
  valid_until_ = *sent + Duration(options_.duration) * 5 / 6;
  return {};
}

kube::Result<> Leadership::Follow(bool may_lead) {
  if (kube::Result<> read = lease_.Refresh(client_); !read) return read;
  {
    const std::lock_guard lock(mutex_);
    // An address like our own is that of the process that this one has replaced.
    leader_address_ = lease_.address() == options_.address ? "" : lease_.address();
  }
  if (!may_lead || !(lease_.mine() || lease_.Vacant(Now(), false))) return {};
  if (!lease_.exists()) {
    const kube::Result<Journal::Stored> stored = journal_.Read(client_);
    if (!stored) return kube::Failure(stored.error());
    if (!lease_.Vacant(Now(), !stored->owner.empty())) return {};
  }
  kube::Result<> taken = TakeOver();
  return taken || taken.error().code == kube::kConflict ? kube::Result<>() : taken;
}

kube::Result<> Leadership::TakeOver() {
  if (kube::Result<> held = Renew(); !held) return held;
  const kube::Result<Journal::Stored> stored = journal_.Read(client_);
  if (!stored) return kube::Failure(stored.error());
  // If this process was paused after taking the Lease, what it has read may be a live leader's.
  if (Now() >= valid_until_) return kube::Failure("the Lease lapsed while taking over");
  must_inherit_ |= stored->owner != options_.identity;
  if (must_inherit_) {
    if (kube::Result<> caught_up = CatchUp(stored->handover); !caught_up) return caught_up;
  }
  // This write fences the predecessor. It fails if that one has stored anything since the read.
  if (kube::Result<> claimed = journal_.Write(client_, stored->handover); !claimed) return claimed;
  if (std::exchange(must_inherit_, false)) ledger_.Inherit(stored->handover, Now());

  const Instant patience = Now() + kCatchUpPatience;
  while (!ledger_.Lagging().empty() && Now() < patience) std::this_thread::sleep_for(milliseconds(2));
  for (const quota::Source& source : ledger_.Lagging()) mirrors_.RequestList(source);
  auto committer = std::make_shared<Committer>(client_, journal_, ledger_, counters_);
  {
    const std::lock_guard lock(mutex_);
    committer_ = std::move(committer);
    leader_address_.clear();
  }
  ledger_.Lead();
  spdlog::info("this replica leads, with {} holds and {} allowances taken over", stored->handover.holds.size(),
               stored->handover.allowances.size());
  return Renew();
}

// Under an allowance, the predecessor also saw writes land that the journal never mentions.
kube::Result<> Leadership::CatchUp(const quota::Handover& handover) {
  for (const quota::Allowance& allowance : handover.allowances) {
    for (const quota::Source& source : allowance.sources) {
      const kube::Result<quota::Revision> newest = NewestIn(client_, source, allowance.ns);
      if (!newest) return kube::Failure(newest.error());
      ledger_.Await(source, *newest);
      if (valid_until_ - Now() > Duration(options_.duration) / 2) continue;
      if (kube::Result<> held = Renew(); !held) return held;
    }
  }
  return {};
}

void Leadership::StepDown(const std::string& reason, bool release) {
  spdlog::info("this replica stops leading, because {}", reason);
  ledger_.Follow();
  // The last handover has every hold and no allowance, so the successor need not wait for anything.
  const bool stored = committer_->Finish();
  {
    const std::lock_guard lock(mutex_);
    committer_.reset();
  }
  if (release && stored && !lease_.Release(client_)) spdlog::warn("the Lease could not be released, and will lapse");
}

}  // namespace fedquota::controller
