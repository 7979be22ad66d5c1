#include "quota/hours/timekeeper.h"

#include <algorithm>
#include <cmath>

#include "quota/limits/hours.h"

namespace fedquota::quota {

namespace {

// Longer than a leader leaves its last hours unstored, and a takeover after that.
constexpr std::chrono::minutes kNotesKept{4};
// A gap that is no longer is not worth a search, and the objects' times are in whole seconds anyway.
constexpr std::chrono::seconds kShortGap{1};

int64_t MillisOf(Instant time, Duration epoch) {
  return (time.time_since_epoch() + epoch) / std::chrono::milliseconds(1);
}

bool SameStanding(const HoursStatus& a, const HoursStatus& b) {
  return a.period == b.period && a.limit == b.limit && a.in_use == b.in_use &&
         std::ranges::all_of(a.limit,
                             [&](const auto& key) { return a.Left(key.first).IsZero() == b.Left(key.first).IsZero(); });
}

}  // namespace

void Timekeeper::Note(Instant now, bool current) {
  noting_ = noting_ && now - notes_.back().to <= patience_;
  if (noting_) notes_.back().to = now;
  if (current && (!noting_ || notes_.back().use != meter_.fleet())) notes_.push_back({now, now, meter_.fleet()});
  noting_ = current;
  const Instant oldest = timesheet_ ? std::min(booked_, now - kNotesKept) : now - kNotesKept;
  while (notes_.size() > 1 && notes_.front().to < oldest) notes_.pop_front();
}

void Timekeeper::Open(Timesheet timesheet, Instant through) {
  timesheet_ = std::move(timesheet);
  booked_ = through;
  changed_days_.clear();
}

void Timekeeper::Close() {
  ledger_.SetTimesheet(nullptr);
  timesheet_.reset();
  changed_days_.clear();
  shown_at_.clear();
}

void Timekeeper::BookAll(const FleetUse& fleet, Instant to, Duration epoch) {
  const Stretch time{MillisOf(std::exchange(booked_, to), epoch), MillisOf(to, epoch)};
  if (fleet.empty()) return;
  for (const std::shared_ptr<const BudgetUse>& use : fleet) {
    timesheet_->Book(*use, time);
    timesheet_->Decay(*use, time.to - time.from);
  }
  for (const int64_t day : timesheet_->Close(time, ledger_.limits().flavors()->Resources())) {
    if (!changed_days_.empty() && changed_days_.back() == day) continue;
    std::erase(changed_days_, day);
    changed_days_.push_back(day);
  }
  timesheet_->ForgetBefore(time.to / Timesheet::kMillisInDay - Timesheet::kDaysKept);
}

std::optional<Timekeeper::Gap> Timekeeper::Book(Duration epoch) {
  if (!timesheet_ || notes_.empty()) return std::nullopt;
  for (auto notes = std::ranges::lower_bound(notes_, booked_, {}, &Notes::to); notes != notes_.end(); ++notes) {
    if (notes->from > booked_ + kShortGap && !notes->use->empty()) {
      // Nothing is decided by hours that lack the gap's.
      ledger_.SetTimesheet(nullptr);
      shown_at_.clear();
      return Gap{booked_, notes->from};
    }
    if (notes->to > booked_) BookAll(*notes->use, notes->to, epoch);
  }
  ledger_.SetTimesheet(&*timesheet_);
  return std::nullopt;
}

void Timekeeper::Fill(const Gap& gap, const PastRun& run, Duration run_epoch, Duration epoch) {
  const auto within = [&](int64_t seconds) {
    const int64_t millis = std::clamp(seconds * 1000, MillisOf(gap.from, run_epoch), MillisOf(gap.to, run_epoch));
    return millis + (epoch - run_epoch) / std::chrono::milliseconds(1);
  };
  for (const BudgetUse& use : meter_.Apportion(run.ns, run.use)) {
    // A Budget has spent nothing before it was made.
    const auto created = ParseTimestamp(ledger_.limits().stored_budgets().Find(use.name)->spec().created);
    const int64_t from = std::max(run.time.from, created ? created->time_since_epoch().count() / 1000 : 0);
    timesheet_->Book(use, {within(from), run.time.to > 0 ? within(run.time.to) : MillisOf(gap.to, epoch)});
  }
}

// What is owned and borrowed is in no object's past, so it is taken to have been as it is after the gap.
void Timekeeper::EndGap(const Gap& gap, Duration epoch) {
  FleetUse limits;
  for (const std::shared_ptr<const BudgetUse>& after :
       *std::ranges::lower_bound(notes_, gap.to, {}, &Notes::from)->use) {
    BudgetUse use{after->name, after->zone, after->half_life, after->named};
    for (auto& [key, figures] : use.named) figures = {.borrowed = figures.borrowed, .owned = figures.owned};
    limits.push_back(std::make_shared<const BudgetUse>(std::move(use)));
  }
  BookAll(limits, gap.to, epoch);
}

void Timekeeper::Show(const BudgetNode& node, Instant now, Duration interval) {
  const Limits& limits = ledger_.limits();
  const std::string& name = node.budget.name;
  const PastUse& shown = limits.PastOf(name);
  const auto borrowing =
      limits.timesheet() != nullptr ? std::optional(timesheet_->borrowing().find(name)) : std::nullopt;
  if (!borrowing || (!node.spec().hours && *borrowing == timesheet_->borrowing().end() && shown == PastUse())) return;
  PastUse past;
  if (node.spec().hours) past.hours = HoursOf(limits, node, meter_.Find(name));
  const bool turned = past.hours && shown.hours ? !SameStanding(*past.hours, *shown.hours) : past.hours || shown.hours;
  const auto [last, is_new] = shown_at_.try_emplace(name, now);
  if (!turned && !is_new && now < last->second + interval) return;
  last->second = now;
  if (*borrowing != timesheet_->borrowing().end()) {
    for (const auto& [key, amount] : (*borrowing)->second) {
      if (const double rounded = std::round(amount * 1000) / 1000; rounded > 0)
        past.borrowing[key] = Quantity::Near(rounded);
    }
  }
  ledger_.ShowPast(name, std::move(past));
}

}  // namespace fedquota::quota
