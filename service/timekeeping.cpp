#include "service/timekeeping.h"

#include <algorithm>
#include <map>
#include <tuple>

namespace fedquota::service {

namespace {

using std::chrono::seconds;

// How long a replica that has just synced waits for a member's pods: for their list, and for that to begin. Until it
// has them, the charge would stand in for them.
constexpr seconds kTimeToListPods{30};
constexpr seconds kTimeToAskForPods{3};
// The figures of time in the statuses move this often, and less often the more Budgets there are.
constexpr seconds kShowInterval{3};
constexpr std::chrono::milliseconds kShowIntervalOfEach{250};

}  // namespace

bool Timekeeping::IsCurrent(Instant now, const std::set<std::string>& members) {
  using quota::SourceState;
  if (!core_.sources.Ready()) {
    ready_since_.reset();
    return current_ = false;
  }
  // A member's pods are asked for only after its workloads.
  if (!ready_since_ || !core_.UnlistedMember(now).empty()) ready_since_ = now;
  std::set<std::string> followed;
  Duration patience = core_.ledger.pod_modes().UpToDate() ? Duration() : kTimeToListPods;
  for (const std::string& member : members) {
    if (member.empty() || core_.ledger.StrongestPodMode() == quota::PodMode::kOff) continue;
    const quota::SourceSync* pods = core_.sources.Find(quota::SourceOf(quota::Role::kMemberPod, member));
    const SourceState state = pods != nullptr ? pods->state() : SourceState::kClosed;
    const bool reads = state == SourceState::kUnread || state == SourceState::kCatchingUp;
    if (state == SourceState::kCurrent || (reads && pods->Known())) {
      followed.insert(member);
    } else if (reads || state == SourceState::kClosed) {
      patience = std::max<Duration>(patience, reads ? kTimeToListPods : kTimeToAskForPods);
    }
  }
  core_.ledger.SetFollowed(std::move(followed));
  return current_ = current_ || now - *ready_since_ >= patience;
}

void Timekeeping::Tick(Instant now, Duration wall, const std::set<std::string>& members) {
  quota::Timekeeper& keeper = core_.timekeeper;
  const bool current = core_.Locked([&] {
    core_.calendar.Follow(now, wall);
    core_.SetTime(now);
    return IsCurrent(now, members);
  });
  core_.InSteps([&] { return !keeper.Measure(); });
  const bool books = core_.AfterOthers([&] {
    keeper.Note(now, current);
    keeper.Book(core_.calendar.epoch());
    return core_.ledger.limits().timesheet() != nullptr;
  });
  if (!books) return;
  const auto budgets = [&]() -> const auto& { return core_.ledger.limits().stored_budgets().nodes(); };
  core_.ForEach(budgets, Core::kStep, [&](const auto& item) {
    keeper.Show(item.second, now, std::max<Duration>(kShowInterval, kShowIntervalOfEach * budgets().size()));
  });
}

bool Timekeeping::HasBudgets() const {
  return core_.Locked([&] { return !core_.ledger.limits().budgets().empty(); });
}

bool Timekeeping::HasHours() const {
  return core_.Locked([&] { return core_.ledger.limits().has_hours(); });
}

Duration Timekeeping::Epoch() const {
  return core_.Locked([&] { return core_.calendar.epoch(); });
}

void Timekeeping::Open(quota::Timesheet timesheet, Instant through) {
  core_.Locked([&] {
    core_.without_hours = "is adding up the hours that were spent while no replica counted";
    core_.timekeeper.Open(std::move(timesheet), through);
  });
}

void Timekeeping::Close() {
  core_.Locked([&] { core_.timekeeper.Close(); });
}

void Timekeeping::SetCause(std::string cause) {
  core_.Locked([&] { core_.without_hours = std::move(cause); });
}

std::optional<Timekeeping::Gap> Timekeeping::Book() {
  return core_.AfterOthers([&] { return core_.timekeeper.Book(core_.calendar.epoch()); });
}

std::set<std::string> Timekeeping::Followed() const {
  return core_.Locked([&] { return core_.ledger.followed(); });
}

void Timekeeping::Fill(const Gap& gap, std::vector<quota::Object> ended_pods, Duration skew) {
  const Duration epoch = Epoch();
  quota::Ledger::RunSearch search{(gap.from.time_since_epoch() + epoch - skew) / seconds(1), gap.to,
                                  std::move(ended_pods)};
  // Most runs span the whole gap, and those of one namespace are booked together.
  std::map<std::tuple<std::string, int64_t, int64_t>, quota::Charge> sums;
  core_.InSteps([&] {
    const bool done = core_.ledger.FindRuns(search, Core::kStep);
    for (const quota::PastRun& run : std::exchange(search.found, {}))
      sums[{run.ns, std::max(run.time.from, search.since), run.time.to}].Add(run.use);
    return done;
  });
  // Nothing but pods shows when it began, and nothing else can grow while no replica decides.
  const auto namespaces = [&]() -> const auto& { return core_.ledger.limits().namespaces(); };
  core_.ForEach(namespaces, Core::kStep, [&](const auto& item) {
    if (item.second.candidates.empty()) return;
    const quota::Charge use = core_.ledger.UseOf(item.first);
    sums[{item.first, search.since, 0}].Add(use.Beyond(OfPods(use)));
  });
  core_.ForEach(
      [&]() -> const auto& { return sums; }, Core::kStep,
      [&](const auto& item) {
        const auto& [ns, from, to] = item.first;
        core_.timekeeper.Fill(gap, {ns, item.second, {from, to}}, epoch - skew, epoch);
      });
  core_.AfterOthers([&] { core_.timekeeper.EndGap(gap, epoch); });
}

std::vector<int64_t> Timekeeping::TakeChangedDays() {
  return core_.Locked([&] { return core_.timekeeper.TakeChangedDays(); });
}

Json Timekeeping::SpecOf(int64_t day) const {
  return core_.AfterOthers([&] {
    const quota::Timesheet* timesheet = core_.timekeeper.timesheet();
    return timesheet != nullptr && timesheet->days().contains(day) ? timesheet->SpecOf(day) : Json();
  });
}

}  // namespace fedquota::service
