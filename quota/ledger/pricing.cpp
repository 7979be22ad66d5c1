#include "quota/ledger/pricing.h"

#include <algorithm>
#include <map>
#include <set>

#include "quota/cost/placement.h"

namespace fedquota::quota {
namespace {

using Resources = std::set<std::string>;

void AddGrowing(const Charge& before, const Charge& after, Resources& growing) {
  for (const auto& [line, amount] : after) {
    if (amount > before[line]) growing.insert(line.resource);
  }
}

Charge Only(const Charge& charge, const Resources& resources) {
  Charge kept;
  for (const auto& [line, amount] : charge) {
    if (resources.contains(line.resource)) kept.Add(line, amount);
  }
  return kept;
}

const Workload* StoredTemplate(const Entry& entry, const ObjectName& name) {
  for (const Object& object : entry.stored) {
    const auto* workload = object.As<Workload>();
    if (workload != nullptr && workload->self == name) return workload;
  }
  return nullptr;
}

// The templates that a binding may meet. Null stands for none.
std::vector<const Workload*> TemplatesFor(const Entry& entry, const Binding& binding) {
  std::vector<const Workload*> templates;
  if (StoredTemplate(entry, binding.bound) == nullptr) templates.push_back(nullptr);
  for (const Object* object : entry.Candidates()) {
    const auto* workload = object->As<Workload>();
    if (workload != nullptr && workload->self == binding.bound) templates.push_back(workload);
  }
  return templates;
}

// The bindings that a template may meet. Null stands for none.
std::vector<const Binding*> BindingsFor(const Entry& entry, const Workload& workload) {
  std::vector<const Binding*> bindings;
  const auto* stored = entry.StoredContent<Binding>();
  if (stored == nullptr || stored->bound != workload.self) bindings.push_back(nullptr);
  for (const Object* object : entry.Candidates()) {
    const auto* binding = object->As<Binding>();
    if (binding != nullptr && binding->bound == workload.self) bindings.push_back(binding);
  }
  return bindings;
}

void AddPromises(const Entry& entry, Outcomes& outcomes) {
  for (const Hold& hold : entry.holds) {
    if (!hold.promise.empty()) outcomes.push_back(hold.promise);
  }
}

// One measure of every pairing of a binding and a template, and the promises.
void AddWorkloadOutcomes(const Entry& entry, Charge (Placement::*measure)() const, Outcomes& outcomes) {
  for (const Object* object : entry.Candidates()) {
    const auto* binding = object->As<Binding>();
    if (binding == nullptr) continue;
    for (const Workload* workload : TemplatesFor(entry, *binding)) {
      outcomes.push_back((Placement(workload, binding).*measure)());
    }
  }
  AddPromises(entry, outcomes);
}

// A claim and the copies that Karmada made of it cost the greater of the original and the copies' sum. A member's
// own claim of the same name is extra. Of several versions on one cluster, the greatest counts.
Charge ClaimCharge(const std::vector<const Object*>& versions) {
  Amounts original;
  std::map<std::string, std::pair<Amounts, Amounts>> members;  // any version, and those that are the member's own
  for (const Object* version : versions) {
    if (version->source.role() != Role::kClaim) continue;
    const auto* claim = version->As<Claim>();
    if (version->source.cluster.empty()) {
      original.Raise(claim->Cost());
      continue;
    }
    members[version->source.cluster].first.Raise(claim->Cost());
    if (!claim->copy) members[version->source.cluster].second.Raise(claim->Cost());
  }
  Charge charge;
  for (const auto& [cluster, costs] : members) {
    for (const auto& [resource, amount] : costs.first) {
      charge.Add({resource, cluster}, amount);
      original.Set(resource, original[resource].Beyond(amount.Beyond(costs.second[resource])));
    }
  }
  for (const auto& [resource, amount] : original) charge.Add({resource}, amount);
  return charge;
}

// Adds what one pairing asks for, and the resources that grow in it.
void Judge(const Placement& before, const Placement& after, bool of_template, Demand& demand, Resources& growing) {
  const Charge stored_before = before.Stored();
  const Charge stored = after.Stored();
  Charge settled_before = before.Settled();
  const Charge settled = after.Settled();
  Resources grows;
  AddGrowing(stored_before, stored, grows);
  AddGrowing(AcrossClusters(settled_before), AcrossClusters(settled), grows);
  demand.shrinks |= !stored.Covers(stored_before);
  if (of_template) {
    const Charge projected_before = AcrossClusters(before.Projected());
    const Charge projected = AcrossClusters(after.Projected());
    AddGrowing(projected_before, projected, grows);
    demand.shrinks |= !projected.Covers(projected_before);
  }
  demand.wanted.push_back(Only(of_template ? after.Projected() : settled, grows));

  // Karmada resizes in two writes, so an edit to fewer, larger replicas is judged by where it is going.
  const bool resizing =
      after.WantedReplicas() < before.WantedReplicas() && after.PlacedReplicas() <= before.PlacedReplicas();
  if (!resizing) {
    Resources rises;
    AddGrowing(AcrossClusters(stored_before), AcrossClusters(stored), rises);
    demand.wanted.push_back(Only(stored, rises));
  }
  demand.granted.push_back(std::move(settled_before));
  growing.merge(grows);
}

void JudgeTemplate(const Entry& entry, const Workload* before, const Workload& after, Demand& demand) {
  Resources growing;
  Charge projected;
  for (const Binding* binding : BindingsFor(entry, after)) {
    const Placement placement(&after, binding);
    Judge(Placement(before, binding), placement, true, demand, growing);
    projected.Raise(AcrossClusters(placement.Projected()));
  }
  // What grows is checked, so all of it is promised. Of the rest, only what the entry has already: an edit from
  // 2 x 4 to 8 x 1 keeps its 8 while just two replicas are placed.
  Charge granted;
  for (const Charge& charge : demand.granted) granted.Raise(AcrossClusters(charge));
  demand.promise = projected;
  demand.promise.Lower(granted);
  demand.promise.Raise(Only(projected, growing));
}

void JudgeBinding(const Entry& entry, const Binding* before, const Binding& after, Demand& demand) {
  Resources growing;
  for (const Workload* workload : TemplatesFor(entry, after)) {
    const bool rebound = before != nullptr && before->bound != after.bound;
    const Placement old(rebound ? StoredTemplate(entry, before->bound) : workload, before);
    Judge(old, Placement(workload, &after), false, demand, growing);
    // A binding does not always show how many clusters it had, so an eviction keeps its room as a promise too.
    if (before != nullptr && after.evicted.size() > before->evicted.size()) {
      demand.promise.Raise(AcrossClusters(old.Settled()));
    }
  }
}

// A template that replaces a deleted one of its name meets that one's binding. Karmada waits for it to go and makes
// another, so it keeps no promise. Nor does it grant anything: if the old template had finished, its room is taken.
bool MeetsNamesakesBinding(const Entry& entry, const Object& object) {
  const auto* binding = entry.StoredContent<Binding>();
  const auto* workload = object.As<Workload>();
  return binding != nullptr && workload != nullptr && binding->bound == workload->self && !binding->bound_uid.empty() &&
         binding->bound_uid != object.uid;
}

Demand ReplacementDemand(const Entry& entry, const Workload* before, const Workload& after) {
  Demand demand;
  AddPromises(entry, demand.granted);
  const Outcomes promised = demand.granted;
  JudgeTemplate(entry, before, after, demand);
  if (before != nullptr) return demand;
  demand.granted = promised;
  demand.wanted.push_back(ProjectedCharge(entry, after));
  demand.promise.Raise(AcrossClusters(demand.wanted.back()));
  return demand;
}

Demand DemandOfWorkload(const Entry& entry, const Object* before, const Object& after) {
  const Workload* old_template = before != nullptr ? before->As<Workload>() : nullptr;
  if (MeetsNamesakesBinding(entry, after)) return ReplacementDemand(entry, old_template, *after.As<Workload>());
  Demand demand;
  AddWorkloadOutcomes(entry, &Placement::Settled, demand.granted);
  if (const auto* workload = after.As<Workload>()) {
    JudgeTemplate(entry, old_template, *workload, demand);
  } else {
    JudgeBinding(entry, before != nullptr ? before->As<Binding>() : nullptr, *after.As<Binding>(), demand);
  }
  return demand;
}

Demand DemandOfClaim(const Entry& entry, const Object* before, const Object& after) {
  std::vector<const Object*> versions = entry.Candidates();
  Demand demand;
  demand.granted = {ClaimCharge(versions)};
  std::erase_if(versions, [&](const Object* version) { return version->source.cluster == after.source.cluster; });
  const auto with = [&](const Object* version) {
    std::vector<const Object*> all = versions;
    if (version != nullptr) all.push_back(version);
    return ClaimCharge(all);
  };
  const Charge old_charge = with(before);
  const Charge charge = with(&after);
  Resources growing;
  AddGrowing(old_charge, charge, growing);
  demand.wanted = {Only(charge, growing)};
  demand.granted.push_back(old_charge);
  demand.shrinks = !charge.Covers(old_charge);
  return demand;
}

// A hold can outlive its object, if its review came late or a successor inherited it. Its room may have been given away
// by then. So while every hold counts, only those of a stored object, or of the one being written, grant anything.
Demand WithSureGrants(const Entry& entry, const Object* before, const Object& after, Defect defect,
                      Demand (*judge)(const Entry&, const Object*, const Object&)) {
  const auto unsure = [&](const Hold& hold) {
    const Object* stored = entry.Stored(hold.object.source);
    return hold.object.uid != after.uid && (stored == nullptr || stored->uid != hold.object.uid);
  };
  Demand demand = judge(entry, before, after);
  if (std::none_of(entry.holds.begin(), entry.holds.end(), unsure) || defect == Defect::kLendsToNamesake) return demand;
  Entry sure = entry;
  std::erase_if(sure.holds, unsure);
  Demand alone = judge(sure, before, after);
  demand.wanted.insert(demand.wanted.end(), alone.wanted.begin(), alone.wanted.end());
  demand.granted = std::move(alone.granted);
  demand.promise = std::move(alone.promise);
  return demand;
}

}  // namespace

bool Demand::Grows() const {
  return std::any_of(wanted.begin(), wanted.end(), [](const Charge& charge) { return !charge.empty(); });
}

Charge ConfirmedCharge(const Entry& entry) {
  if (const auto* binding = entry.StoredContent<Binding>()) {
    return Placement(StoredTemplate(entry, binding->bound), binding).Stored();
  }
  std::vector<const Object*> stored;
  stored.reserve(entry.stored.size());
  for (const Object& object : entry.stored) stored.push_back(&object);
  return ClaimCharge(stored);
}

Outcomes Exposure(const Entry& entry) {
  Outcomes outcomes = {entry.charge, ClaimCharge(entry.Candidates())};
  AddWorkloadOutcomes(entry, &Placement::Stored, outcomes);
  return outcomes;
}

Charge ProjectedCharge(const Entry& entry, const Workload& workload) {
  return Placement(&workload, entry.StoredContent<Binding>()).Projected();
}

void SettlePromises(Entry& entry) {
  if (entry.holds.empty()) return;
  for (Hold& hold : entry.holds) {
    const Object* current = hold.landed ? entry.Stored(hold.object.source) : nullptr;
    if (current == nullptr || hold.promise.empty()) continue;
    if (const auto* workload = current->As<Workload>()) {
      Charge projected;
      for (const Binding* binding : BindingsFor(entry, *workload)) {
        projected.Raise(AcrossClusters(Placement(workload, binding).Projected()));
      }
      hold.promise.Lower(projected);
    } else if (current->As<Binding>()->evicted.empty()) {
      hold.promise = {};
    }
  }
  // A later promise that covers an earlier one outlasts it too.
  Hold* previous = nullptr;
  for (Hold& hold : entry.holds) {
    if (!hold.landed) continue;
    if (previous != nullptr && previous->object.uid == hold.object.uid && previous->since <= hold.since &&
        hold.promise.Covers(previous->promise)) {
      previous->promise = {};
    }
    previous = &hold;
  }
  const Charge confirmed = AcrossClusters(entry.charge);
  std::erase_if(entry.holds, [&](const Hold& hold) {
    return hold.landed &&
           (MeetsNamesakesBinding(entry, hold.object) ? hold.promise.empty() : confirmed.Covers(hold.promise));
  });
}

Demand WorkloadDemand(const Entry& entry, const Object* before, const Object& after, Defect defect) {
  return WithSureGrants(entry, before, after, defect, DemandOfWorkload);
}

Demand ClaimDemand(const Entry& entry, const Object* before, const Object& after, Defect defect) {
  return WithSureGrants(entry, before, after, defect, DemandOfClaim);
}

}  // namespace fedquota::quota
