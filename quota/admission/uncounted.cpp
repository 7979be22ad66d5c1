#include "quota/admission/uncounted.h"

#include <fmt/format.h>

#include <algorithm>

#include "base/text.h"
#include "quota/cost/kinds/kinds.h"
#include "quota/cost/unknown_kinds.h"
#include "quota/cost/workload.h"
#include "quota/karmada/pairings.h"
#include "quota/model/resource_names.h"

namespace fedquota::quota {
namespace {

// What a write leaves unknown.
struct Unknowns {
  Charge unstated;     // buckets that its pods leave out
  Charge left_behind;  // buckets that will outlast it
  std::string whole;   // why it is not known under any key, if so
  std::string_view silent = "a container";
  bool new_pods = false;
  bool if_propagated = false;  // only the binding is refused, and this write draws a warning
  std::string device_class{};  // that its pods ask for, and that no known cluster has
};

Charge UnstatedOf(const Workload* workload) {
  if (workload == nullptr || workload->finished) return {};
  return OnCluster(UnstatedOfOne(*workload), "", HasReplicas(*workload) ? workload->sets.front().replicas : 1);
}

Charge UnstatedOf(const Binding& binding) {
  Workload figures;
  figures.sets = binding.sets;
  return UnstatedOfOne(figures);
}

Unknowns OfTemplate(const Workload* before, const Workload& after) {
  const bool newly = !after.finished && (before == nullptr || before->unknown != after.unknown);
  return {UnstatedOf(&after).Beyond(UnstatedOf(before)),
          {},
          newly ? after.unknown : "",
          "a container",
          before == nullptr && std::ranges::any_of(after.sets, [](const PodSet& set) { return set.scope.pod; })};
}

// What its template leaves unknown was reported at apply.
Unknowns OfWork(const Entry& entry, const Work* before, const Work& after, bool referred_to) {
  Charge known = before != nullptr ? before->unstated : Charge();
  Charge foreseen = before != nullptr ? before->each : Charge();
  bool priced = before == nullptr || !before->unpriced;
  for (const Object* object : entry.Candidates()) {
    const auto* workload = object->As<Workload>();
    if (workload == nullptr) continue;
    known.Raise(UnstatedOfOne(*workload));
    foreseen.Raise(CostOfOne(*workload));
    priced &= workload->unknown.empty() && workload->unbounded.empty();
  }
  Charge unstated;
  const Amounts reported = ByResource(known);
  for (const auto& [bucket, pods] : after.unstated) {
    if (reported[bucket.resource].IsZero()) unstated.Add({bucket.resource, after.cluster, bucket.scope}, pods);
  }
  if (referred_to && !after.overrides.empty() && !foreseen.Covers(after.each))
    return {unstated, {}, "an override changes pods that another workload takes from it; change the template instead"};
  return {unstated, {}, priced && after.unpriced ? "its manifest cannot be priced in full; look at its overrides" : ""};
}

Charge OnePodOfEachSet(const Binding& binding, const std::vector<const Workload*>& templates) {
  Charge pods;
  for (const Workload* workload : templates) {
    for (const PodSet& set : workload != nullptr ? workload->sets : binding.sets) {
      if (set.replicas == 0) continue;
      for (const auto& [resource, amount] : set.cost) pods.Add(set.BucketOf(resource), amount);
    }
  }
  return pods;
}

Unknowns OfBinding(const Entry& entry, const Binding* before, const Binding& after, bool scripted) {
  Unknowns unknowns;
  // Where there is a template to go by, the binding's figures do not matter.
  const std::vector<const Workload*> templates = TemplatesFor(entry, after);
  if (FindKind(after.bound.group, after.bound.kind) == nullptr && templates == std::vector<const Workload*>{nullptr}) {
    unknowns.silent = "its kind has no rule or script, and its binding";
    unknowns.unstated = UnstatedOf(after).Beyond(before != nullptr ? UnstatedOf(*before) : Charge());
    if (before == nullptr && !scripted && KnownToRunPods(after.bound.group, after.bound.kind))
      unknowns.whole = WhyUnknown(after.bound.group, after.bound.kind);
  } else if (before != nullptr && before->unguarded.empty() && !after.unguarded.empty() && after.evicted.empty()) {
    // The binding's template was admitted because pods were enforced wherever it could go.
    for (const Workload* workload : templates) {
      if (workload == nullptr) continue;
      unknowns = OfTemplate(nullptr, *workload);
      if (!workload->unbounded.empty()) unknowns.whole = workload->unbounded + " is not set";
    }
  }
  if (after.preserves && (before == nullptr || !before->preserves))
    unknowns.left_behind = OnePodOfEachSet(after, templates);
  return unknowns;
}

Unknowns OfPod(const MemberPod& pod) {
  Unknowns unknowns;
  for (const auto& [bucket, amount] : pod.cost) {
    if (bucket.resource != kPods) continue;
    for (const std::string& resource : pod.unstated)
      unknowns.unstated.Add({resource, bucket.cluster, bucket.scope}, amount);
  }
  return unknowns;
}

Unknowns OfWrite(const Ledger& ledger, const EntryKey& key, const Entry& entry, const Object* before,
                 const Object& after) {
  const Object none;
  const Object& old = before != nullptr ? *before : none;
  if (const auto* workload = after.As<Workload>()) return OfTemplate(old.As<Workload>(), *workload);
  if (const auto* work = after.As<Work>())
    return OfWork(entry, old.As<Work>(), *work, !ledger.ReferrersOf(key).empty());
  if (const auto* binding = after.As<Binding>()) {
    return OfBinding(entry, old.As<Binding>(), *binding,
                     IsPriced(binding->bound.group, binding->bound.kind, *ledger.catalog().scripts()));
  }
  if (const auto* pod = after.As<MemberPod>()) return OfPod(*pod);
  Unknowns unknowns;
  if (const auto* uncountable = after.As<Uncountable>()) {
    unknowns.whole = uncountable->cause;
    unknowns.if_propagated = uncountable->if_propagated;
  }
  return unknowns;
}

// Returns what stays unknown where pods are enforced. A workload's pods are then held to the limit one by one, but its
// volumes are only counted, and its Services are not counted at all.
Unknowns WherePodsAreEnforced(const Unknowns& unknowns) {
  Charge volumes;
  for (const auto& [bucket, amount] : unknowns.unstated)
    volumes.Add(bucket, bucket.resource == kStorageClass ? amount : Quantity());
  Charge left;
  for (const auto& [bucket, amount] : unknowns.left_behind)
    left.Add(bucket, bucket.scope.pod || IsStorage(bucket.resource) ? Quantity() : amount);
  return {.unstated = std::move(volumes), .left_behind = std::move(left), .whole = "", .new_pods = unknowns.new_pods};
}

// The pods' resources of which a write asks for more than its entry has, on all clusters together.
Amounts AddedToPods(const Demand& demand) {
  const auto peak = [](const Outcomes& outcomes) {
    Amounts most;
    for (const Charge& outcome : outcomes) {
      Amounts sum;
      for (const auto& [bucket, amount] : outcome) sum.Add(bucket.resource, bucket.scope.pod ? amount : Quantity());
      most.Raise(sum);
    }
    return most;
  };
  return peak(demand.wanted).Beyond(peak(demand.granted));
}

std::string UnknownClassIn(const Amounts& added, const Flavors& flavors) {
  for (const auto& [resource, amount] : added) {
    if (!resource.starts_with(kImplicitRequest)) continue;
    std::string name = resource.substr(kImplicitRequest.size());
    const auto known = flavors.class_names().lower_bound({name, ""});
    if (known == flavors.class_names().end() || known->first != name) return name;
  }
  return "";
}

std::string MissingFlavorOf(const Terms& terms) {
  for (const KeyLimit& limit : terms.limits) {
    if (IsFlavorKey(limit.resource) && terms.flavors->Find(limit.resource) == nullptr)
      return fmt::format("Flavor {} does not exist; an administrator has to create it or take its key out",
                         FlavorName(limit.resource));
  }
  return "";
}

// "resources.requests.cpu and resources.limits.memory"
std::string FieldsFor(const std::vector<std::string>& keys) {
  std::set<std::string> fields;
  for (const std::string& key : keys) fields.insert("resources." + ClassifyQuotaKey(key).resource);
  return fmt::format("{}", fmt::join(fields, " and "));
}

std::string CauseIn(const Terms& terms, const Unknowns& unknowns) {
  if (!unknowns.whole.empty()) return unknowns.whole;
  if (!terms.Share(unknowns.left_behind).empty()) return kLeavesCopiesBehind;
  const Amounts unstated = terms.Share(unknowns.unstated);
  std::vector<std::string> keys;
  for (const KeyLimit& limit : terms.limits) {
    if (!unstated[limit.resource].IsZero()) keys.push_back(limit.key);
    if (IsOfStorageClass(limit.resource) && !ByResource(unknowns.unstated)[kStorageClass].IsZero()) {
      return "a claim has no storageClassName, so each member gives it its default class; add storageClassName";
    }
    if (!unknowns.device_class.empty() && IsExtendedRequest(limit.resource) &&
        !limit.resource.starts_with(kImplicitRequest)) {
      return fmt::format(
          "DeviceClass {} is not known, and may stand for {}; ask for the devices by their extended resource name",
          Quoted(unknowns.device_class), limit.key);
    }
  }
  if (keys.empty()) return "";
  return fmt::format("{} does not specify {}; {}", unknowns.silent, fmt::join(keys, ","),
                     unknowns.silent == Unknowns().silent ? "add " + FieldsFor(keys) + " to every container"
                                                          : "give the kind a ResourceInterpreterCustomization");
}

}  // namespace

bool IsGuarded(const Ledger& ledger, const Entry& entry, const Object& object) {
  if (entry.pod_mode != PodMode::kEnforce &&
      (KeyOf(object).workload || ledger.pod_modes().Of(object.ns) != PodMode::kEnforce))
    return false;
  const Guarded* guarded = ledger.guarded();
  if (guarded == nullptr || object.direct() != nullptr) return true;
  if (const auto* work = object.As<Work>()) return guarded->members.contains(work->cluster);
  const auto* binding = object.As<Binding>() != nullptr ? object.As<Binding>() : entry.StoredContent<Binding>();
  return binding != nullptr && !binding->placed.empty() ? binding->unguarded.empty() : guarded->all;
}

std::vector<Uncounted> FindUncounted(const Ledger& ledger, const EntryKey& key, const Entry& entry,
                                     const Object* before, const Object& after, const Demand& demand) {
  std::vector<Uncounted> found;
  const std::vector<const Terms*> all_terms = ledger.limits().TermsOf(key.ns);
  if (all_terms.empty()) return found;
  Unknowns unknowns = OfWrite(ledger, key, entry, before, after);
  const bool pod = after.As<MemberPod>() != nullptr;
  if (!pod && IsGuarded(ledger, entry, after)) unknowns = WherePodsAreEnforced(unknowns);
  const Amounts added = AddedToPods(demand);
  unknowns.device_class = UnknownClassIn(added, *ledger.limits().flavors());
  if (unknowns.whole.empty() && unknowns.unstated.empty() && unknowns.left_behind.empty() && !unknowns.new_pods &&
      added.empty())
    return found;

  for (const Terms* terms : all_terms) {
    if (!terms->Bounds() || !terms->id.cluster.empty() || (pod && terms->when_full.admits_pods)) continue;
    const bool refuses = terms->refuses_uncounted && !unknowns.if_propagated;
    Uncounted one{terms->id, refuses ? terms->enforcement : Enforcement::kWarn, CauseIn(*terms, unknowns)};
    // A Budget keeps what a deleted Flavor meant, so a missing one is a slip in a name, which should not stop all work
    // of a tree.
    if (one.cause.empty() && !terms->id.OfBudget() && !added.empty()) one.cause = MissingFlavorOf(*terms);
    if (one.cause.empty() && unknowns.new_pods) one = {terms->id, Enforcement::kWarn, MissingFlavorOf(*terms)};
    if (!one.cause.empty() && std::ranges::count(found, one) == 0) found.push_back(std::move(one));
  }
  return found;
}

}  // namespace fedquota::quota
