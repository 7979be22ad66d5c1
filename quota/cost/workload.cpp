#include "quota/cost/workload.h"

#include <fmt/format.h>

#include <nlohmann/json.hpp>

#include "quota/cost/kinds/kinds.h"
#include "quota/cost/narrowing.h"
#include "quota/cost/script/script.h"
#include "quota/model/member_pod.h"
#include "quota/model/quota_spec.h"
#include "quota/model/size_caps.h"

namespace fedquota::quota {
namespace {

// A script may say how the replicas are counted and raise what they cost, but not lower what the kind's rule has found.
void RaiseByScript(std::vector<PodSet> scripted, Workload& workload) {
  const Amounts ruled = ByResource(CostOf(workload.sets));
  if (!workload.divisible || scripted.size() != 1 || scripted.front().replicas == 0) {
    const Amounts more = ByResource(CostOf(scripted)).Beyond(ruled);
    if (!more.empty()) workload.sets.push_back({"script", 1, more, scripted.front().scope, {}});
    return;
  }
  PodSet& set = scripted.front();
  for (const auto& [resource, amount] : ruled) {
    set.cost.Raise(resource, Quantity::Milli(amount.CeilDivide(Quantity::Milli(set.replicas))));
  }
  if (!workload.sets.empty()) {
    set.scope = workload.sets.front().scope;
    set.claim_templates = workload.sets.front().claim_templates;
  }
  set.unstated.clear();
  for (const auto& [resource, pods] : ByResource(UnstatedOfOne(workload))) set.unstated.push_back(resource);
  workload.sets = std::move(scripted);
}

// Every kind spells these fields as Kubernetes does, wherever in its spec they are. An ephemeral volume is a pod's own.
Volumes VolumesOf(const ObjectName& self, const Field& spec) {
  const std::string text = spec.Dump();
  const auto has = [&](std::string_view mark) { return text.find(mark) != std::string::npos; };
  if (!has("laim") && !has("dataVolume")) return Volumes::kNone;
  if (has("\"volumeClaimTemplates\"")) {
    const bool kept =
        self.kind == "StatefulSet" && spec["persistentVolumeClaimRetentionPolicy"]["whenScaled"].Text() != "Delete";
    return kept ? Volumes::kKept : Volumes::kOwned;
  }
  if (has("\"volumeClaimPolicies\"") || has("\"dataVolumeTemplates\"") || has("\"volumeClaim\""))
    return Volumes::kOwned;
  return has("claimName\"") || has("\"volumeClaimName\"") || has("\"dataVolume\"") ? Volumes::kKept : Volumes::kNone;
}

void ApplyScript(Result<std::vector<PodSet>> scripted, bool has_rule, Workload& workload, Findings& findings) {
  if (!scripted) {
    findings.warnings.push_back(fmt::format(
        "the ResourceInterpreterCustomization for {} failed, so {}: {}", workload.self.kind,
        has_rule ? "the built-in rule alone applies" : "the binding's figures are charged", scripted.error()));
    workload.priced = has_rule;
    if (!has_rule)
      workload.unknown = "its script failed, so its cost is not known; mend its ResourceInterpreterCustomization";
  } else if (has_rule) {
    RaiseByScript(std::move(*scripted), workload);
    findings.notes.emplace_back("priced at the greater of the built-in rule and its ResourceInterpreterCustomization");
  } else {
    workload.sets = std::move(*scripted);
    findings.notes.emplace_back("priced by its ResourceInterpreterCustomization");
  }
}

// Far enough from overflow to be added to a time and multiplied by an amount.
constexpr int64_t kLongestDeadline = int64_t{1} << 32;

// A pod that is started again whenever it ends is a service.
void ReadTimes(const Kind& kind, const Subject& subject, Workload& workload) {
  const Field spec = subject.object["spec"];
  workload.between_runs = kind.Has(kRecurs) && subject.status["active"].Items().empty();
  if (!kind.Has(kRunsOnce) || (kind.kind == "Pod" && spec["restartPolicy"].Text("Always") == "Always")) return;
  workload.run_time.ends = true;
  if (kind.Has(kHasDeadline) || kind.Has(kHasRunPolicy) || kind.kind == "Pod") {
    const std::optional<int64_t> deadline =
        (kind.Has(kHasRunPolicy) ? spec["runPolicy"] : spec)["activeDeadlineSeconds"].Count();
    if (deadline && *deadline <= kLongestDeadline) workload.run_time.deadline = deadline;
  }
  workload.started = subject.status["startTime"].Seconds();
  if (!workload.finished) return;
  workload.ended =
      subject.status["completionTime"].Or(subject.status["endTime"]).Or(subject.status["terminationTime"]).Seconds();
  if (workload.ended > 0) return;
  for (const Field& condition : subject.status["conditions"].Items())
    workload.ended = std::max(workload.ended, condition["lastTransitionTime"].Seconds());
}

}  // namespace

bool IsPriced(const std::string& group, const std::string& kind, const Scripts& scripts) {
  const Script* script = scripts.Find(group, kind);
  return FindKind(group, kind) != nullptr || (script != nullptr && script->Prices());
}

std::optional<Workload> ReadWorkload(const Source& source, const Subject& subject, const Scripts& scripts,
                                     const Clock& clock, Findings& findings) {
  const Field& root = subject.object;
  if (!root || !IsPriced(source.group, source.kind, scripts)) return std::nullopt;
  const Kind* kind = FindKind(source.group, source.kind);
  const Script* script = scripts.Find(source.group, source.kind);

  Workload workload;
  workload.self = {source.group, source.kind, root["metadata"]["name"].Text()};
  workload.divisible = KarmadaDivides(source.group, source.kind) || scripts.Divides(source.group, source.kind);
  const OwnerReference owner = ReadOwnerReference(root["metadata"]);
  workload.owner = {GroupOf(owner.api_version), owner.kind, owner.name};
  workload.owner_uid = owner.uid;
  workload.created = root["metadata"]["creationTimestamp"].Seconds();
  workload.preemptible = root["metadata"]["labels"][kPreemptibleLabel].Text() == "true";
  workload.volumes = VolumesOf(workload.self, root["spec"]);
  workload.run_time.stated = ReadLength(subject.Annotation(kMaxRunTimeAnnotation));
  if (kind != nullptr) {
    kind->rule(subject, workload, findings);
    ReadTimes(*kind, subject, workload);
  }
  if (script != nullptr && script->Prices()) {
    ApplyScript(RunScript(*script, root.ToJson(), clock), kind != nullptr, workload, findings);
  }
  NarrowSets(root["spec"].Or(root), workload.sets);
  NarrowSets(root["spec"].Or(root), workload.leftover);

  if (workload.finished) {
    findings.notes.emplace_back(workload.leftover.empty() ? "finished: it costs nothing"
                                                          : "finished: only what its operator leaves is charged");
  }
  if (!workload.unbounded.empty()) {
    findings.warnings.push_back("it can scale without bound, but is charged at its present size; set " +
                                workload.unbounded);
  }
  if (workload.priced && !workload.unknown.empty())
    findings.warnings.push_back("it may run more than is charged, because " + workload.unknown);
  return workload;
}

std::optional<Source> SourceOf(const Reference& reference) {
  const Kind* kind = FindKind(reference.group, reference.kind);
  if (kind == nullptr) return FindSource(reference.group, reference.kind);
  return Source{"", reference.group, "", std::string(kind->resource), reference.kind};
}

Workload Repriced(Workload workload, const Object& referred, const Scripts& scripts) {
  Result<Document> document = Document::Parse(R"({"spec":)" + workload.reference->spec + '}');
  if (!document) return workload;
  const Field root = document->Root();
  const ReadContext around{[&](const auto& /*source*/, const auto& /*ns*/, const auto& /*name*/) { return referred; }};
  Workload fresh;
  fresh.self = workload.self;
  Findings findings;
  FindKind(fresh.self.group, fresh.self.kind)->rule({root, root.Absent(), around}, fresh, findings);
  NarrowSets(root["spec"], fresh.sets);
  if (fresh.sets.size() == 1 && workload.sets.size() == 1) {
    // The count may have come through `scale`, or from a script.
    if (FindKind(fresh.self.group, fresh.self.kind)->subresource == "scale")
      fresh.sets.front().replicas = workload.sets.front().replicas;
  }
  const Script* script = scripts.Find(fresh.self.group, fresh.self.kind);
  if (script != nullptr && script->Prices() && CostOf(workload.sets).Covers(CostOf(fresh.sets))) return workload;
  workload.sets = std::move(fresh.sets);
  workload.unknown = std::move(fresh.unknown);
  return workload;
}

Charge CostOfPod(const Workload& workload) {
  if (workload.sets.size() != 1) return {};
  std::vector<PodSet> one = workload.sets;
  one.front().replicas = 1;
  return CostOf(one);
}

Charge CostOf(const std::vector<PodSet>& sets) {
  Charge charge;
  for (const PodSet& set : sets) {
    for (const auto& [resource, amount] : set.cost) charge.Add(set.BucketOf(resource), amount.Times(set.replicas));
  }
  charge.Cap();
  return charge;
}

Charge CostOfOne(const Workload& workload) {
  return HasReplicas(workload) ? CostOfPod(workload) : CostOf(workload.sets);
}

Charge UnstatedOfOne(const Workload& workload) {
  Charge buckets;
  for (const PodSet& set : workload.sets) {
    const Quantity pods = Quantity::Of(HasReplicas(workload) ? 1 : set.replicas);
    for (const std::string& resource : set.unstated) buckets.Add({resource, "", set.scope}, pods);
  }
  return buckets;
}

}  // namespace fedquota::quota
