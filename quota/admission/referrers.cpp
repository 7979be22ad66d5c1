#include "quota/admission/referrers.h"

#include <fmt/format.h>

#include <algorithm>

#include "quota/cost/references.h"
#include "quota/cost/workload.h"

namespace fedquota::quota {
namespace {

// The versions of a referrer that an edit of `referent` would make dearer, each as a write.
std::vector<Write> WritesFor(const Ledger& ledger, const EntryKey& referrer, const Object& referent) {
  const Entry entry = ledger.Get(referrer);
  std::vector<Write> writes;
  // A referrer that holds no room is judged when it is placed.
  if (entry.charge.empty() && entry.holds.empty()) return writes;
  for (const Object* version : entry.Candidates()) {
    Write write{*version, *version};
    write.follows_referent = true;
    if (ReferentOf(*version) != KeyOf(referent) || !PriceWith({&referent}, *ledger.catalog().scripts(), write.object))
      continue;
    if (!write.object.SameContent(*version)) writes.push_back(std::move(write));
  }
  return writes;
}

void AddObjections(const Evaluation& referrer, Evaluation& evaluation) {
  evaluation.grows |= referrer.grows;
  evaluation.grows_others |= referrer.grows;
  if (referrer.outcome == Outcome::kAdmitted || !Admits(evaluation.outcome)) return;
  const Object& object = referrer.write.object;
  evaluation.outcome = referrer.outcome;
  evaluation.may_clear = referrer.may_clear;
  evaluation.objections.push_back(
      fmt::format("it sets the size of {} {}/{}", object.source.kind, object.ns, object.name));
  std::ranges::copy(referrer.objections, std::back_inserter(evaluation.objections));
  std::ranges::copy(referrer.shortfalls, std::back_inserter(evaluation.shortfalls));
  std::ranges::copy(referrer.uncounted, std::back_inserter(evaluation.uncounted));
}

}  // namespace

// Each referrer's growth is held while the next is judged, since they may share room in any way that limits can.
Evaluation EvaluateWithReferrers(Ledger& ledger, Write write, const std::function<Evaluation(Write)>& judge,
                                 const std::function<Evaluation(Write)>& own, Instant now) {
  const std::set<EntryKey> referrers = ledger.ReferrersOf(KeyOf(write.object));
  std::vector<Evaluation> judged;
  std::vector<std::pair<EntryKey, uint64_t>> holds;
  for (const EntryKey& key : referrers) {
    if (!judged.empty() && !Admits(judged.back().outcome)) break;
    for (Write& one : WritesFor(ledger, key, write.object)) {
      Evaluation& evaluation = judged.emplace_back(judge(std::move(one)));
      if (!Admits(evaluation.outcome)) break;
      if (!evaluation.grows) continue;
      holds.emplace_back(
          key, ledger.AddHold(key, evaluation.entry,
                              Hold::OfWrite(evaluation.write.object, evaluation.demand.promise, Until::kCharged, now)));
    }
  }
  Evaluation evaluation = own(std::move(write));
  for (const auto& [key, id] : holds) ledger.Withdraw(key, id);
  for (const Evaluation& referrer : judged) AddObjections(referrer, evaluation);
  if (evaluation.grows_others && Admits(evaluation.outcome) && !evaluation.write.dry_run && !evaluation.wants_hold) {
    evaluation.wants_hold = !evaluation.entry.Decided(evaluation.write.object);
  }
  return evaluation;
}

}  // namespace fedquota::quota
