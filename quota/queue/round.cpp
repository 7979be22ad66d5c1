#include "quota/queue/round.h"

#include <algorithm>

#include "quota/model/resource_names.h"
#include "quota/queue/reclaim.h"

namespace fedquota::quota {

void Round::Begin(const std::vector<std::string>& namespaces) {
  for (const std::string& ns : namespaces) {
    Cohort& cohort = cohorts_[CohortOf(ledger_, ns)];
    cohort.candidates.erase(ns);
    cohort.searching[ns] = {};
    saved_.erase(ns);
    lacking_[ns].clear();
  }
  // `namespaces` is sorted.
  std::erase_if(saved_[""],
                [&](const SavedRoom& saved) { return std::ranges::binary_search(namespaces, saved.key.ns); });
}

bool Round::MayUse(const std::string& ns, const ResourceNames& resources) const {
  const auto lacking = lacking_.find(ns);
  return lacking == lacking_.end() ||
         std::ranges::any_of(lacking->second, [&](const std::string& one) { return resources.contains(one); });
}

void Round::NoteLack(const std::string& ns, const std::vector<Shortfall>& shortfalls) {
  const auto lacking = lacking_.find(ns);
  if (lacking == lacking_.end()) return;
  if (shortfalls.empty()) return void(lacking_.erase(lacking));
  for (const Shortfall& shortfall : shortfalls) {
    for (const Shortfall::Figures& figures : shortfall.exceeded) {
      const std::string& key = figures.limit.resource;
      const Flavor* flavor = ledger_.limits().flavors()->Find(key);
      lacking->second.insert(flavor != nullptr ? flavor->resource : IsFlavorKey(key) ? kExtendedResources : key);
    }
  }
}

void Round::Clear() {
  lacking_.clear();
  cohorts_.clear();
  saved_.clear();
}

void Round::Save(const EntryKey& key, std::vector<Shortfall> shortfalls, bool reclaimed) {
  const bool shared = std::ranges::any_of(shortfalls, &Shortfall::Shared);
  saved_[shared ? "" : key.ns].push_back({key, std::move(shortfalls), reclaimed});
  const auto cohort = cohorts_.find(CohortOf(ledger_, key.ns));
  if (shared && cohort != cohorts_.end()) cohort->second.searching.merge(cohort->second.candidates);
}

const SavedRoom* Round::SavedAgainst(const Ticket& ticket) const {
  for (const std::string& ns : {ticket.ns(), std::string()}) {
    const auto all_saved = saved_.find(ns);
    if (all_saved == saved_.end()) continue;
    for (const SavedRoom& saved : all_saved->second) {
      const QueuedWorkload* saver = lines_.Find(saved.key);
      if (saver != nullptr && saver->pending() && Blocks(ledger_, saved, ticket)) return &saved;
    }
  }
  return nullptr;
}

const QueuedWorkload* Round::Next(const std::string& ns, const Progress& progress) const {
  const Lines::Namespace* line = lines_.Find(ns);
  if (line == nullptr) return nullptr;
  const auto head = progress.passed ? line->heads.upper_bound(*progress.passed) : line->heads.begin();
  return head == line->heads.end() ? nullptr : lines_.Find(head->key);
}

// Cohorts take turns, so that a long line holds up no other.
Round::Finding Round::Step(const Judge& judge, int64_t overdue) {
  auto cohort = cohorts_.upper_bound(last_cohort_);
  if (cohort == cohorts_.end()) cohort = cohorts_.begin();
  last_cohort_ = cohort->first;
  Cohort& own = cohort->second;
  Finding finding = own.searching.empty() ? Choose(own, judge, overdue) : FindCandidate(own, judge, overdue);
  if (own.searching.empty() && own.candidates.empty()) cohorts_.erase(cohort);
  return finding;
}

Round::Finding Round::FindCandidate(Cohort& cohort, const Judge& judge, int64_t overdue) {
  const auto line = cohort.searching.begin();
  Progress& progress = line->second;
  const QueuedWorkload* queued = Next(line->first, progress);
  if (queued == nullptr) {
    if (!progress.passed) lacking_.erase(line->first);
    cohort.searching.erase(line);
    return {};
  }
  const Ticket& ticket = queued->ticket;
  if (SavedAgainst(ticket) != nullptr) {
    lacking_.erase(line->first);
    progress.passed = ticket.rank;
    return {};
  }
  const Evaluation evaluation = TryPlacing(ledger_, ticket, judge);
  std::vector<Shortfall> shortfalls = Denying(evaluation);
  const bool hopeless = Hopeless(shortfalls);
  const bool shared = !hopeless && std::ranges::any_of(shortfalls, &Shortfall::Shared);
  progress.fitted = Admits(evaluation.outcome);
  if (progress.fitted || (shared && (ticket.since <= overdue || MayReclaim(ledger_, ticket, shortfalls)))) {
    lacking_.erase(line->first);
    cohort.candidates.insert(cohort.searching.extract(line));
    return {};
  }
  NoteLack(line->first, shortfalls);
  progress.passed = ticket.rank;
  // Nothing is known of its room for now, so nobody may pass it.
  if (evaluation.outcome == Outcome::kUnavailable) cohort.searching.erase(line);
  if (hopeless) return {Finding::kHopeless, ticket.rank.key};
  if (!shortfalls.empty() && ticket.since <= overdue) Save(ticket.rank.key, std::move(shortfalls));
  return {};
}

Round::Finding Round::Choose(Cohort& cohort, const Judge& judge, int64_t overdue) {
  std::optional<Contender> first;
  for (const auto& [ns, progress] : cohort.candidates) {
    const QueuedWorkload* queued = Next(ns, progress);
    if (queued == nullptr) continue;
    Contender contender = ContenderOf(ledger_, queued->ticket);

    if (!first || GoesBefore(contender, *first)) first = std::move(contender);
  }
  if (!first) {
    cohort.candidates.clear();
    return {};
  }
  const QueuedWorkload& queued = *lines_.Find(first->rank.key);
  const Ticket& ticket = queued.ticket;
  Progress& progress = cohort.searching.insert(cohort.candidates.extract(ticket.ns())).position->second;
  if (SavedAgainst(ticket) != nullptr) return {};
  const Evaluation evaluation = TryPlacing(ledger_, ticket, judge);
  if (Admits(evaluation.outcome)) return {Finding::kFits, ticket.rank.key};

  // The room that it had found is taken, and so is most likely the others'.
  if (progress.fitted) cohort.searching.merge(cohort.candidates);
  progress.passed = ticket.rank;
  std::vector<Shortfall> shortfalls = Denying(evaluation);
  if (shortfalls.empty() || Hopeless(shortfalls)) return {};
  if (ticket.since <= overdue) Save(ticket.rank.key, shortfalls);
  if (!MayReclaim(ledger_, ticket, shortfalls)) return {};
  return {Finding::kReclaims, ticket.rank.key, std::move(shortfalls)};
}

}  // namespace fedquota::quota
