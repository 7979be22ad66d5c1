#include "quota/ledger/references.h"

#include <fmt/format.h>

#include <algorithm>

#include "quota/cost/workload.h"

namespace fedquota::quota {
namespace {

const Reference* ReferenceIn(const Object& object) {
  const auto* workload = object.As<Workload>();
  const auto* work = object.As<Work>();
  if (workload != nullptr && workload->reference) return &*workload->reference;
  return work != nullptr && work->reference ? &*work->reference : nullptr;
}

void RaiseSets(const std::vector<PodSet>& other, std::vector<PodSet>& sets) {
  if (CostOf(other).Covers(CostOf(sets)) && !CostOf(sets).Covers(CostOf(other))) {
    sets = other;
  } else if (sets.size() == other.size()) {
    for (size_t i = 0; i < sets.size(); ++i) sets[i].cost.Raise(other[i].cost);
  }
}

// A Work keeps only its price, so it is priced as the template that its manifest is.
Workload TemplateOf(const Object& referrer) {
  const auto* work = referrer.As<Work>();
  if (work == nullptr) return *referrer.As<Workload>();
  Workload shipped;
  shipped.self = work->object;
  shipped.divisible = work->divisible;
  shipped.reference = work->reference;
  return shipped;
}

// The versions of a referrer that an edit of `referent` would make dearer, each as a write.
std::vector<Write> WritesFor(const Ledger& ledger, const EntryKey& referrer, const Object& referent) {
  const Entry entry = ledger.Get(referrer);
  std::vector<Write> writes;
  // One that holds no room is judged when it is placed.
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

std::optional<EntryKey> ReferentOf(const Object& object) {
  const Reference* reference = ReferenceIn(object);
  const std::optional<Source> source = reference != nullptr ? SourceOf(*reference) : std::nullopt;
  return source ? std::optional(KeyOf(*source, reference->ns, reference->name)) : std::nullopt;
}

bool PriceWith(const std::vector<const Object*>& versions, const Scripts& scripts, Object& referrer) {
  const Reference& reference = *ReferenceIn(referrer);
  std::optional<Workload> dearest;
  for (const Object* version : versions) {
    if (version->source.group != reference.group || version->source.kind != reference.kind) continue;
    Workload priced = Repriced(TemplateOf(referrer), *version, scripts);
    if (dearest) RaiseSets(dearest->sets, priced.sets);
    dearest = std::move(priced);
  }
  if (!dearest) return false;
  if (const auto* read = referrer.As<Work>()) {
    Work work = *read;
    work.each = CostOfOne(*dearest);
    if (!work.rollout.pod.empty()) work.rollout.pod = CostOfPod(*dearest);
    referrer.content = std::make_shared<const Content>(std::move(work));
  } else {
    referrer.content = std::make_shared<const Content>(std::move(*dearest));
  }
  return true;
}

void KeepPrice(const Object* stored, Object& referrer) {
  const auto* before = stored != nullptr && stored->uid == referrer.uid ? stored->As<Workload>() : nullptr;
  if (before == nullptr || ReferentOf(*stored) != ReferentOf(referrer)) return;
  Workload workload = *referrer.As<Workload>();
  if (workload.reference->spec == before->reference->spec) {
    workload.sets = before->sets;
  } else if (workload.sets.size() == 1 && before->sets.size() == 1) {
    workload.sets.front().cost.Raise(before->sets.front().cost);
    workload.sets.front().scope = before->sets.front().scope;
  }
  referrer.content = std::make_shared<const Content>(std::move(workload));
}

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
      holds.emplace_back(key, ledger.AddHold(key, evaluation.entry,
                                             {0, evaluation.write.object, evaluation.demand.promise, false, now}));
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
