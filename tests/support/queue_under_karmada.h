#pragma once

#include <set>
#include <string>
#include <vector>

#include "tests/support/budgets.h"
#include "tests/support/under_karmada.h"
#include "tests/support/works.h"

namespace fedquota::test {

using Names = std::set<std::string>;

inline Json PolicyForJobs(const Clusters& clusters = {{"m1", 1}}, const std::string& scheduling = "Divided") {
  return With(PolicyFor(Job("jobs", 1), clusters, scheduling),
              "spec: {resourceSelectors: [{apiVersion: batch/v1, kind: Job}]}");
}

inline std::string JobOf(const Json& pod) {
  return TextAt(pod, {"metadata", "labels", "batch.kubernetes.io/job-name"});
}

// For tests of the queue, whose oracle is the pods and the claims on the members.
class QueueUnderKarmada : public UnderKarmada {
 protected:
  Names Running(const std::string& ns = "") const {
    Names names;
    for (const Json& pod : karmada_.Pods(ns.empty() ? ns_ : ns)) names.insert(JobOf(pod));
    return names;
  }
  void Finish(const std::string& job, const std::string& ns = "") const {
    for (const Json& pod : karmada_.Pods(ns.empty() ? ns_ : ns)) {
      if (JobOf(pod) == job) karmada_.SetStatus(pod, "phase: Succeeded");
    }
  }
  Json BindingFor(const std::string& job) const { return api_.Get(Here(Unplaced(Job(job, 1)))).object; }
  void Submit(const Json& job) const {
    Must(Create(job));
    Require("its binding", [&] { return BindingFor(job["metadata"]["name"]).is_object(); });
  }
  std::string Events(const std::string& ns) const { return api_.Kubectl({"get", "events", "-n", ns}).out; }
  void NoteOrders(const std::vector<std::string>& released, const std::vector<std::string>& taken_back = {}) {
    Note({{"released", released}, {"takenBack", taken_back}});
  }

  // The messages of the Events of one reason.
  std::string Told(const std::string& reason, const std::string& ns = "") const {
    std::string messages;
    for (const Json& event : api_.List(InNamespace(Named("v1", "Event", ""), ns.empty() ? ns_ : ns))) {
      if (At(event, {"reason"}) == reason)
        messages += TextAt(event, {"involvedObject", "name"}) + ": " + TextAt(event, {"message"}) + '\n';
    }
    return messages;
  }

  // Makes a namespace that a Budget of its name selects, and returns the name. For "" that is the test's own. The
  // Budget has a queue and takes its room back, under a parent with the test's name, unless `spec` says otherwise.
  std::string Team(const std::string& suffix, const std::string& spec) {
    const std::string ns = suffix.empty() ? ns_ : ns_ + '-' + suffix;
    const std::string team = suffix.empty() ? ns_ + "-own" : ns;
    api_.Create(Budget(ns_, "{}"));
    Must(api_.Create(
        With(Budget(team, "{parent: " + ns_ + ", whenFull: Queue, reclaim: true}", team), "spec: " + spec)));
    if (suffix.empty()) {
      Must(api_.Patch(TeamNamespace(ns, ""), TeamNamespace(ns, team)));
      Must(Create(Quota({{"cpu", "1000"}})));
    } else {
      Must(api_.Create(TeamNamespace(ns, team)));
      karmada_.AwaitNamespace(ns);
      others_.push_back(ns);
    }
    return ns;
  }

  // Applies a workload with a policy of its own, and waits for its binding. `policy` is YAML for that policy's spec.
  void Start(const std::string& ns, const Json& workload, const Clusters& clusters = {{"m1", 1}},
             const std::string& scheduling = "Divided", const std::string& policy = "{}") const {
    Must(api_.Create(InNamespace(With(PolicyFor(workload, clusters, scheduling), "spec: " + policy), ns)));
    Must((ns == ns_ ? tenant_ : static_cast<const User&>(api_)).Create(InNamespace(workload, ns)));
    Require("its binding", [&] { return api_.Get(InNamespace(Unplaced(workload), ns)).code == 200; });
  }

  // Empty if the member does not have the claim, or is deleting it.
  std::string ClaimOn(const std::string& member, const std::string& ns, const std::string& name) const {
    const Json claim = karmada_.member(member).Get(InNamespace(Named("v1", "PersistentVolumeClaim", name), ns)).object;
    return At(claim, {"metadata", "deletionTimestamp"}).is_null() ? TextAt(claim, {"metadata", "uid"}) : "";
  }

  void TearDown() override {
    for (const std::string& ns : others_) {
      if (HasFailure())
        std::cerr << Events(ns) << RunFedquota({"queue", "-n", ns, "--kubeconfig", api_.kubeconfig()}).out;
    }
    if (HasFailure()) std::cerr << Events(ns_) << Run({"queue"}).out;
    for (const std::string& ns : others_) {
      EXPECT_EQ(api_.Kubectl({"delete", "jobs,deployments,pvc", "--all", "--wait=false", "-n", ns}).code, 0);
      // This control plane lacks the controller that lets a claim go.
      for (const Json& claim : api_.List(InNamespace(Named("v1", "PersistentVolumeClaim", ""), ns)))
        api_.Patch(claim, Yaml("metadata: {finalizers: null}"));
    }
    for (const std::string& ns : others_) Empty(ns);
    UnderKarmada::TearDown();
  }

  std::vector<std::string> others_;  // the namespaces of Team
};

}  // namespace fedquota::test
