#include "quota/karmada/forecast/propagation.h"

#include <fmt/format.h>

#include <algorithm>

#include "quota/cost/placement.h"
#include "quota/cost/workload.h"
#include "quota/karmada/forecast/scheduling.h"
#include "quota/karmada/forecast/selectors.h"

namespace fedquota::quota {
namespace {

ObjectName ObjectNameOf(const Json& object) {
  return {GroupOf(TextAt(object, {"apiVersion"})), TextAt(object, {"kind"}), TextAt(object, {"metadata", "name"})};
}

void AddBinding(const Propagated& subject, const Json& policy, const Schedule& schedule,
                std::optional<int64_t> replicas, Propagation& result) {
  const Json& object = subject.object;
  Json spec = {
      {"resource",
       {{"apiVersion", object["apiVersion"]}, {"kind", object["kind"]}, {"name", ObjectNameOf(object).name}}},
      {"replicas", replicas.value_or(0)},
      {"clusters", Json::array()},
      {"placement", At(policy, {"spec", "placement"}).is_object() ? At(policy, {"spec", "placement"}) : Json::object()},
      {"preserveResourcesOnDeletion", At(policy, {"spec", "preserveResourcesOnDeletion"})}};
  for (const Schedule::Share& share : schedule.shares) {
    spec["clusters"].push_back({{"name", TextAt(share.cluster, {"metadata", "name"})}, {"replicas", share.replicas}});
  }
  const Json metadata = {{"namespace", object["metadata"]["namespace"]}, {"name", BindingName(ObjectNameOf(object))}};
  result.writes.emplace_back(SourceOf(Role::kBinding), Json{{"metadata", metadata}, {"spec", std::move(spec)}});
}

// The overriders of an image, a command or a text field change no price, so they are not applied.
void ApplyOverriders(const Json& overriders, Json& manifest) {
  for (const std::string field : {"labels", "annotations"}) {
    for (const Json& overrider : ItemsAt(overriders, {field + "Overrider"})) {
      const bool removes = TextAt(overrider, {"operator"}) == "remove";
      for (const auto& item : At(overrider, {"value"}).items()) {
        manifest.merge_patch({{"metadata", {{field, {{item.key(), removes ? Json() : item.value()}}}}}});
      }
    }
  }
  for (const Json& patch : ItemsAt(overriders, {"plaintext"})) {
    manifest.patch_inplace(Json::array(
        {{{"op", At(patch, {"operator"})}, {"path", At(patch, {"path"})}, {"value", At(patch, {"value"})}}}));
  }
}

// The template as it is before overrides, with one cluster's count.
Json CopyFor(const Propagated& subject, const Schedule& schedule, const Schedule::Share& share) {
  Json manifest = subject.object;
  manifest.erase("status");
  const Workload& workload = *subject.workload;
  if (!HasReplicas(workload) || !At(manifest, {"spec"}).is_object()) return manifest;
  const bool job = workload.self.kind == "Job";
  manifest["spec"][job ? "parallelism" : "replicas"] = share.replicas;
  if (job && schedule.divided && workload.most_running > 0) {
    manifest["spec"]["completions"] = Product(*workload.most_running, share.replicas) / workload.sets.front().replicas;
  }
  return manifest;
}

// Returns the policies that have changed it.
Json ApplyOverrides(const std::vector<const Json*>& overrides, const Json& cluster, Json& manifest,
                    Propagation& result) {
  Json applied = Json::array();
  for (const Json* policy : overrides) {
    const Json& listed = ItemsAt(*policy, {"spec", "overrideRules"});
    for (const Json& rule : listed.empty() ? Json::array({At(*policy, {"spec"})}) : listed) {
      const Json& target = At(rule, {"targetCluster"});
      if (!HasCluster(target, cluster)) continue;
      if (Guesses(target, cluster))
        result.unknown.push_back(fmt::format("which clusters {} selects", NameOfPolicy(*policy)));
      try {
        ApplyOverriders(At(rule, {"overriders"}), manifest);
        applied.push_back(
            {{"policyName", TextAt(*policy, {"metadata", "name"})}, {"overriders", At(rule, {"overriders"})}});
      } catch (const Json::exception& error) {
        result.unknown.push_back(fmt::format("what {} does, since it cannot be applied to the manifest: {}",
                                             NameOfPolicy(*policy), error.what()));
      }
    }
  }
  return applied;
}

void AddWork(const Propagated& subject, const Schedule& schedule, const Schedule::Share& share,
             const std::vector<const Json*>& overrides, Propagation& result) {
  const std::string cluster = TextAt(share.cluster, {"metadata", "name"});
  std::string name = BindingName(ObjectNameOf(subject.object));
  Json annotations = {{kBindingNamespaceAnnotation, subject.object["metadata"]["namespace"]},
                      {kBindingNameAnnotation, name}};
  for (const Object& stored : subject.entry.stored) {
    const auto* work = stored.As<Work>();
    if (work == nullptr || work->cluster != cluster) continue;
    if (work->remaining == 0) return;
    name = stored.name;
  }
  Json manifest = CopyFor(subject, schedule, share);
  const Json applied = ApplyOverrides(overrides, share.cluster, manifest, result);
  if (applied.empty()) return;
  annotations["policy.karmada.io/applied-overrides"] = DumpJson(applied);
  const Json metadata = {
      {"namespace", std::string(kWorkNamespacePrefix) + cluster}, {"name", name}, {"annotations", annotations}};
  result.writes.emplace_back(
      SourceOf(Role::kWork),
      Json{{"metadata", metadata}, {"spec", {{"workload", {{"manifests", Json::array({manifest})}}}}}});
}

void NoteUnknowns(const Propagated& subject, const Json& policy, const Schedule& schedule, bool overridden,
                  Propagation& result) {
  const auto any = [&](const auto& test) { return std::ranges::any_of(subject.limits, test); };
  const bool sliced = any([](const Terms* terms) {
    const auto by_cluster = [&](const KeyLimit& limit) {
      const Flavor* flavor = terms->flavors->Find(limit.resource);
      return flavor != nullptr && !flavor->clusters.empty();
    };
    return (!terms->id.cluster.empty() || std::ranges::any_of(terms->limits, by_cluster)) &&
           terms->enforcement != Enforcement::kWarn;
  });
  if (!schedule.clusters_known && !schedule.divided) {
    result.unknown.push_back(
        fmt::format("how many clusters {} selects, since the Clusters are not known", NameOfPolicy(policy)));
  } else if (!schedule.shares_known && (sliced || overridden)) {
    result.unknown.push_back(fmt::format("how the scheduler shares it among the clusters of {}", NameOfPolicy(policy)));
  }
  const auto of_dependencies = [](const KeyLimit& limit) {
    return limit.resource.ends_with("configmaps") || limit.resource.ends_with("secrets") || IsStorage(limit.resource);
  };
  if (TextAt(policy, {"spec", "propagateDeps"}) == "true" &&
      any([&](const Terms* terms) { return std::ranges::any_of(terms->limits, of_dependencies); })) {
    result.unknown.push_back(fmt::format("which dependencies {} ships with it", NameOfPolicy(policy)));
  }
}

// As Karmada counts them, if it divides them.
std::optional<int64_t> ReplicasOf(const Workload& workload) {
  if (HasReplicas(workload)) return workload.sets.front().replicas;
  Quantity shared;
  for (const PodSet& set : workload.sets) shared += Quantity::Of(set.shared ? set.replicas : 0);
  const Quantity one = Quantity::Of(1);
  return shared.IsZero() ? std::nullopt : std::optional((shared + one).FloorDivide(one));
}

// No tenant may list cluster-wide policies, so those alone do not make the answer unsure.
void NoteHidden(const std::string& kind, const Policies& policies, Propagation& result) {
  if (!policies.hidden().contains(kind) || kind.starts_with("Cluster")) return;
  result.unknown.push_back(fmt::format("which {} applies, since you may not list them", kind));
}

void NotePreemption(const Propagated& subject, const Policies& policies, const Json& policy, Propagation& result) {
  const Json* rival = policies.PolicyFor(subject.object, Json());
  if (rival == &policy || TextAt(*rival, {"spec", "preemption"}) != "Always") return;
  result.unknown.push_back(fmt::format("whether {} preempts it, which is up to a feature gate", NameOfPolicy(*rival)));
}

// Whether a quota counts the copies of a kind that is not priced.
bool Counted(const Propagated& subject) {
  const ObjectName name = ObjectNameOf(subject.object);
  const Charge one = {{{ObjectCountName(name.group, name.kind)}, Quantity::Of(1)},
                      {{std::string(CopyCountName(name.group, name.kind))}, Quantity::Of(1)}};
  return std::ranges::any_of(subject.limits, [&](const Terms* terms) { return !terms->Share(one).empty(); });
}

}  // namespace

Amounts AddedByOverrides(const Json& object, const Schedule& schedule, const Policies& policies,
                         const std::function<std::optional<Workload>(const Json&)>& read) {
  const std::optional<Workload> workload = read(object);
  if (!workload) return {};
  const auto price = [&](const Json& manifest) { return PodsOf(read(manifest).value_or(*workload)); };
  const Entry entry;
  const std::vector<const Json*> overrides = policies.OverridesFor(object);
  Amounts added;
  for (const Schedule::Share& share : schedule.shares) {
    Json manifest = CopyFor({object, object, &*workload, entry, {}}, schedule, share);
    const Amounts plain = price(manifest);
    Propagation unknowns;
    ApplyOverrides(overrides, share.cluster, manifest, unknowns);
    added.Add(price(manifest).Beyond(plain));
  }
  return added;
}

Propagation Propagate(const Propagated& subject, const Policies& policies) {
  Propagation result;
  const auto* stored = subject.entry.StoredContent<Binding>();
  const Json* policy = policies.PolicyFor(subject.object, subject.live);
  // Karmada's own figures for a kind that is not priced cannot be foreseen.
  const bool has_figures = stored != nullptr && (stored->replicas > 0 || stored->has_components);
  if (subject.limits.empty() || (subject.workload == nullptr && (has_figures || !Counted(subject)))) return result;
  if (policy == nullptr) {
    if (stored != nullptr) return result;
    if (subject.workload == nullptr) AddBinding(subject, Json(), {{{Json(), 0}}}, std::nullopt, result);
    for (const char* kind : {"PropagationPolicy", "ClusterPropagationPolicy"}) NoteHidden(kind, policies, result);
    return result;
  }

  const std::optional<int64_t> replicas = subject.workload != nullptr ? ReplicasOf(*subject.workload) : std::nullopt;
  const Schedule schedule = ScheduleOf(*policy, policies, replicas, stored);
  result.how = fmt::format("with {} on {} cluster{}", NameOfPolicy(*policy), schedule.shares.size(),
                           schedule.shares.size() == 1 ? "" : "s");
  AddBinding(subject, *policy, schedule, replicas, result);

  std::vector<const Json*> overrides =
      subject.workload != nullptr ? policies.OverridesFor(subject.object) : std::vector<const Json*>();
  std::erase_if(overrides, [](const Json* one) { return !ChangesCost(DumpJson(At(*one, {"spec"}))); });
  for (const Schedule::Share& share : schedule.shares) {
    if (!overrides.empty()) AddWork(subject, schedule, share, overrides, result);
  }
  NoteUnknowns(subject, *policy, schedule, !overrides.empty(), result);
  NotePreemption(subject, policies, *policy, result);
  for (const char* kind : {"PropagationPolicy", "OverridePolicy", "ClusterOverridePolicy"})
    NoteHidden(kind, policies, result);
  return result;
}

}  // namespace fedquota::quota
