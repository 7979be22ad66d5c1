#include "quota/cost/references.h"

#include "quota/cost/direct.h"
#include "quota/cost/reading.h"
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

}  // namespace

std::optional<EntryKey> ReferentOf(const Object& object) {
  const Reference* reference = ReferenceIn(object);
  std::optional<Source> source = reference != nullptr ? SourceOf(*reference) : std::nullopt;
  if (source) source->cluster = object.source.cluster;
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
    Place(*dearest);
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
  Place(workload);
  referrer.content = std::make_shared<const Content>(std::move(workload));
}

}  // namespace fedquota::quota
