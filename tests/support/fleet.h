#pragma once

#include <map>
#include <string>

#include "tests/support/budgets.h"
#include "tests/support/e2e.h"
#include "tests/support/plain_cluster.h"
#include "tests/support/pod_checker.h"

namespace fedquota::test {

// The number of running pods of each workload that has any.
using Runs = std::map<std::string, int>;

// A test on two clusters that have no Karmada. `hub_` has the Budgets, and the test's namespace is on both.
class FleetTest : public testing::Test {
 protected:
  FleetTest() {
    for (const PlainCluster* cluster : {&hub_, &west_}) Must(cluster->Create(TeamNamespace(ns_, ns_)));
    checker_.emplace(std::vector<const Cluster*>{&hub_, &west_}, ns_);
  }

  void TearDown() override {
    for (const PlainCluster* cluster : {&hub_, &west_}) {
      if (HasFailure())
        std::cerr << cluster->Kubectl({"get", "deployments,jobs,pods,events", "-n", ns_}).out.substr(0, 4000);
      Unregister(*cluster);
      cluster->Kubectl({"delete", "deployments,statefulsets,jobs,cronjobs", "--all", "-A", "--wait=false"});
    }
    hub_.Kubectl({"delete", "budgets", "--all"});
  }

  static PlainCluster& Shared(const std::string& name) {
    static Etcd& etcd = SharedEtcd();
    static std::map<std::string, PlainCluster> clusters;
    return clusters.try_emplace(name, etcd, name).first->second;
  }

  Json Here(Json object) const { return InNamespace(std::move(object), ns_); }
  // Even numbers go to the hub.
  const PlainCluster& ClusterOf(int number) const { return number % 2 == 0 ? hub_ : west_; }

  Runs Running(const std::string& ns = "") const {
    Runs runs;
    for (const PlainCluster* cluster : {&hub_, &west_}) {
      for (const Json& pod : cluster->Running(ns.empty() ? ns_ : ns)) ++runs[WorkloadOf(pod)];
    }
    return runs;
  }
  // Whether this runs now, and still does a while later.
  void ExpectSteady(const Runs& runs) const {
    EXPECT_SOON_EQ(Running(), runs);
    EXPECT_FALSE(Await([&] { return Running() != runs; }, true, 2s)) << testing::PrintToString(Running());
  }
  std::string Used(const std::string& key = "cpu") const {
    return TextAt(hub_.Get(Budget(ns_, "{}")).object, {"status", "used", key});
  }
  // Waits until each cluster refuses what the Budget could never hold.
  void AwaitLimit(const Json& too_large = Job("probe", 1000)) const {
    for (const PlainCluster* cluster : {&hub_, &west_})
      Require(
          "the Budget", [&] { return cluster->Create(Here(too_large), "?dryRun=All").code == 403; }, 60s);
  }

  PlainCluster& hub_ = Shared("hub");
  PlainCluster& west_ = Shared("west");
  const std::string ns_ = [] {
    static int count = 0;
    return "fleet-" + std::to_string(++count);
  }();
  std::optional<PodChecker> checker_;
};

}  // namespace fedquota::test
