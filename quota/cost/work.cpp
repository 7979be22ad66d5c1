#include "quota/cost/work.h"

#include <algorithm>

#include "base/text.h"
#include "quota/cost/elastic.h"
#include "quota/cost/kinds/kinds.h"
#include "quota/model/size_caps.h"

namespace fedquota::quota {
namespace {

constexpr size_t kMaxOverrideNames = 16;

Field FirstOf(const Field& list) {
  const std::vector<Field> items = list.Items();
  return items.empty() ? list.Absent() : items.front();
}

// Karmada lists the overrides that it has applied as JSON in an annotation. It never removes one, so a count is taken
// as set by an override only while the manifest has that count.
void ReadOverrides(const Field& annotation, std::string_view kind, Work& work) {
  if (!annotation) return;
  Result<Document> applied = Document::Parse(annotation.Text());
  if (!applied) return;
  for (const Field& item : applied->Root().Items()) {
    const std::string name = std::string(kind) + '/' + BoundedName(item["policyName"]);
    if (work.overrides.size() < kMaxOverrideNames && std::ranges::count(work.overrides, name) == 0) {
      work.overrides.push_back(name);
    }
    for (const Field& patch : item["overriders"]["plaintext"].Items()) {
      const std::string path = patch["path"].Text();
      work.pinned |=
          (path == "/spec/replicas" || path == "/spec/parallelism") && patch["value"].Count() == work.replicas;
    }
  }
}

void ReadCounts(const Workload& workload, const Field& manifest, const Field& status, Work& work) {
  work.divisible = HasReplicas(workload);
  if (work.divisible) {
    work.replicas = workload.sets.front().replicas;
    work.most_running = workload.most_running;
    work.reported = status["replicas"].Or(status["active"]).Count().value_or(0);
    // Karmada honours the label on this kind alone.
    work.member_counts = workload.self.group == "apps" && workload.self.kind == "Deployment" &&
                         manifest["metadata"]["labels"]["resourcetemplate.karmada.io/retain-replicas"].Text() == "true";
    // The member starts a new copy at the manifest's count.
    if (work.member_counts && !status) work.reported = work.replicas;
  } else {
    work.replicas = workload.copies_per_cluster;
    work.reported = workload.reported_copies;
    work.member_counts = work.reported > 0;
  }
  work.remaining = workload.finished ? 0 : workload.remaining;
  work.suspended = workload.suspended;
  work.leftover = CostOf(workload.leftover);
}

Update UpdateOf(const Workload& workload, const Field& spec) {
  const Kind* kind = FindKind(workload.self.group, workload.self.kind);
  if (kind == nullptr || !kind->Has(kRolls))
    return kind != nullptr && kind->Has(kKeepsPods) ? Update::kLeavesAlone : Update::kUnknown;
  const Field strategy = spec["updateStrategy"];
  const std::string partition = strategy["rollingUpdate"]["partition"].Or(strategy["partition"]).Text("0");
  if (spec["paused"].Flag() || (partition != "0" && partition != "0%")) return Update::kStartsOld;
  if (spec["strategy"]["type"].Text() == "Recreate") return Update::kRecreates;
  // A Deployment shares a scale-up among its ReplicaSets, and a Rollout gives it to the stable one.
  return kind->kind == "Rollout" || kind->kind == "Deployment" ? Update::kScalesOld : Update::kReplaces;
}

// A StatefulSet or a Rollout takes a version for its stable one only once all its pods have been ready.
bool Reverts(const Workload& workload, const Field& status) {
  if (status["stableRS"]) return status["stableRS"].Text() != status["currentPodHash"].Text();
  if (status["currentRevision"]) return status["currentRevision"].Text() != status["updateRevision"].Text();
  return workload.self.kind == "StatefulSet" &&
         status["currentReplicas"].Count().value_or(0) < status["replicas"].Count().value_or(0);
}

// A kind with several sorts of pod has no count of them in its status.
void ReadRolloutOf(const Workload& workload, const Field& manifest, const Field& status, Work& work) {
  if (workload.sets.size() != 1 || !workload.sets.front().scope.pod) return;
  Rollout& rollout = work.rollout;
  rollout.update = UpdateOf(workload, manifest["spec"]);
  const Field daemons = status["currentNumberScheduled"];
  rollout.pods = work.divisible ? work.reported : daemons.Or(status["replicas"]).Count().value_or(0);
  if (Charge pod = CostOfPod(workload); pod != work.each && (rollout.pods > 0 || rollout.update != Update::kUnknown)) {
    rollout.pod = std::move(pod);
    rollout.wanted = workload.sets.front().replicas;
  }
  if (rollout.update == Update::kUnknown) return;
  rollout.version = Digest(manifest["spec"]["template"].Dump());
  rollout.updated = status["updatedReplicas"].Or(status["updatedNumberScheduled"]).Count().value_or(0);
  rollout.reverts = Reverts(workload, status);
  // Karmada passes the generations on for the kinds that it divides by a rule of its own, and for DaemonSets.
  if (!KarmadaDivides(workload.self.group, workload.self.kind) && workload.self.kind != "DaemonSet") return;
  if (status && !status["generation"]) return;
  rollout.template_generation =
      manifest["metadata"]["annotations"]["resourcetemplate.karmada.io/generation"].Count().value_or(0);
  rollout.reported_template_generation = status["resourceTemplateGeneration"].Count().value_or(0);
  rollout.member_generation = status["generation"].Count().value_or(0);
  rollout.observed =
      status["observedGeneration"].Count().value_or(rollout.member_generation) >= rollout.member_generation;
}

// Karmada passes on how many of a Deployment's pods are ready, but not how many of a Job's are.
Start StartOf(const Workload& workload, const Field& status, const Work& work) {
  const auto count = [&](const char* name) { return status[name].Count().value_or(0); };
  if (workload.finished || count("readyReplicas") > 0 || count("ready") > 0 || count("succeeded") > 0 ||
      count("failed") > 0)
    return Start::kShown;
  if (!status || !work.divisible || work.Shipped().empty()) return Start::kUnknown;
  const bool job = workload.self.group == "batch";
  const bool says = job ? status["ready"] || count("active") == 0 : workload.self.group == "apps";
  return says ? Start::kAwaited : Start::kUnknown;
}

void ReadEarlier(const Field& annotation, Work& work) {
  std::optional<EarlierPods> earlier = annotation ? ReadEarlierPods(annotation, work.PodVersion()) : std::nullopt;
  if (!earlier) return;
  work.rollout.earlier = std::move(*earlier);
  work.Follow(Work(work));
  if (!work.HeldUp() || !work.rollout.pod.empty()) return;
  // The member may have taken this version before it was held up. Then the status shows it.
  const Rollout& rollout = work.rollout;
  if (rollout.update != Update::kUnknown && rollout.member_generation > 0 && rollout.ShowsChange()) {
    work.rollout.earlier.shown = true;
    return;
  }
  work.earlier_each = rollout.earlier.pod;
  work.earlier_replicas = rollout.earlier.count;
}

}  // namespace

Field ManifestOf(const Field& work) { return FirstOf(work["spec"]["workload"]["manifests"]); }

Source SourceOfManifest(const Field& manifest) {
  return {"", GroupOf(BoundedName(manifest["apiVersion"])), "", "", BoundedName(manifest["kind"])};
}

std::string ChargedNamespace(const Field& work) {
  const Field annotation = work["metadata"]["annotations"][kBindingNamespaceAnnotation];
  std::string ns = annotation.Or(ManifestOf(work)["metadata"]["namespace"]).Text();
  return IsSimpleName(ns) ? ns : "";
}

std::optional<Work> ReadWork(const Field& root, const Scripts& scripts, const Clock& clock, const ReadContext& around) {
  const Field manifest = ManifestOf(root);
  const Field annotations = root["metadata"]["annotations"];
  Work work;
  work.ns = ChargedNamespace(root);
  work.cluster = ClusterOfWork(root);
  if (work.ns.empty() || work.cluster.empty()) return std::nullopt;

  // A document of its own, so that no problem quotes the manifest in a log or an answer.
  Document shipped(manifest);
  const Field status = FirstOf(root["status"]["manifestStatuses"])["status"];
  Findings findings;
  const std::optional<Workload> workload =
      ReadWorkload(SourceOfManifest(shipped.Root()), {shipped.Root(), status, around}, scripts, clock, findings);
  if (!workload) return std::nullopt;

  work.object = {workload->self.group, workload->self.kind, Shortened(workload->self.name)};
  work.entry = Shortened(annotations[kBindingNameAnnotation].Text(BindingName(work.object)));
  work.api_version = Shortened(manifest["apiVersion"].Text());
  work.template_uid = Shortened(manifest["metadata"]["annotations"]["resourcetemplate.karmada.io/uid"].Text());
  work.each = CostOfOne(*workload);
  work.other_each = LeastCostOfOne(*workload);
  work.reference = workload->reference;
  ReadCounts(*workload, shipped.Root(), status, work);
  ReadOverrides(annotations["policy.karmada.io/applied-cluster-overrides"], kClusterOverrideKind, work);
  ReadOverrides(annotations["policy.karmada.io/applied-overrides"], kOverrideKind, work);
  work.paused = root["spec"]["suspendDispatching"].Flag();
  work.unapplied = std::ranges::any_of(root["status"]["conditions"].Items(), [](const Field& condition) {
    return condition["type"].Text() == "Applied" && condition["status"].Text() == "False";
  });
  work.leaving = static_cast<bool>(root["metadata"]["deletionTimestamp"]);
  work.lets_go = work.leaving && root["spec"]["preserveResourcesOnDeletion"].Flag();
  work.created = root["metadata"]["creationTimestamp"].Seconds();
  work.start = StartOf(*workload, status, work);
  ReadRolloutOf(*workload, shipped.Root(), status, work);
  ReadEarlier(annotations[kEarlierPodsAnnotation], work);
  work.unstated = UnstatedOfOne(*workload);
  work.unpriced = !workload->unknown.empty() || !workload->unbounded.empty() ||
                  std::ranges::any_of(shipped.problems(), &Problem::past_limit);
  return work;
}

}  // namespace fedquota::quota
