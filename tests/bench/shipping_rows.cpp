#include <fmt/format.h>

#include "tests/bench/rows.h"
#include "tests/support/budgets.h"
#include "tests/support/karmada.h"
#include "tests/support/waiting.h"
#include "tests/support/works.h"

namespace fedquota::bench {
namespace {

using test::Cluster;
using test::InNamespace;
using test::Json;
using test::Must;

constexpr int kClients = 8;
constexpr const char* kNoQuota = "no quota";
constexpr const char* kOurs = "fedquota";
constexpr const char* kKarmadas = "Karmada's enforcement";

struct Shipped {
  double seconds = 0;
  int deployments = 0;
};

// Applies Deployments of two replicas, which one policy divides between two members, and waits until each member has
// all.
Shipped Ship(const Cluster& api, const test::Karmada& karmada, const std::string& ns, int count,
             std::chrono::seconds limit) {
  Json policy = test::PolicyFor(test::Deployment("all", 2), {{"m1", 1}, {"m2", 1}});
  policy["spec"]["resourceSelectors"][0].erase("name");
  Must(api.Create(InNamespace(policy, ns)));
  for (const char* name : {"m1", "m2"})
    test::Require("the namespace",
                  [&] { return karmada.member(name).Get(test::Named("v1", "Namespace", ns)).code == 200; });
  const std::string path = "/apis/apps/v1/namespaces/" + ns + "/deployments";
  const auto arrived = [&] {
    int least = count;
    for (const char* name : {"m1", "m2"}) {
      const Json page = karmada.member(name).client().Get(path + "?limit=1").value();
      least = std::min(least, static_cast<int>(page["items"].size()) + page["metadata"].value("remainingItemCount", 0));
    }
    return least;
  };
  const Clock::time_point start = Clock::now();
  const auto create = [&](Connection& to, int index) {
    return to.Call("POST", path, test::Deployment("web-" + std::to_string(index), 2).dump()) == 201;
  };
  if (RunBurst(EndpointOf(api), kClients, count, limit, create).failed > 0)
    throw std::runtime_error("a Deployment was refused");
  while (arrived() < count && Clock::now() - start < limit) std::this_thread::sleep_for(std::chrono::milliseconds(200));
  return {SecondsSince(start), arrived()};
}

// Each run has a Karmada and an etcd of its own, so that none works on what another has left.
Shipped ShipUnder(const std::string& way, int count, std::chrono::seconds limit) {
  const std::string ns = "team";
  const test::Etcd etcd;
  const Cluster api(etcd, "shipping");
  api.InstallKarmadaCrds();
  api.InstallBudgetCrds();
  const test::Karmada karmada(etcd, api,
                              {.makes_pods = false, .enforces_quotas = way == kKarmadas, .unthrottled = true});
  Must(api.Create(test::TeamNamespace(ns, ns)));
  std::list<test::Replica> replicas;
  for (int i = 0; way == kOurs && i < 2; ++i) {
    test::Replica& replica = replicas.emplace_back(api);
    replica.flags = replica.Electing();
    replica.Start();
  }

  if (way == kOurs) {
    test::Register(api, api, replicas.front().webhook_port());
    test::RegisterMutating(api, replicas.front().webhook_port());
    Must(api.Create(test::Budget(ns, "{nominal: {cpu: 100k}, whenFull: Queue}", ns)));
  }
  const Json quota = InNamespace(test::QueueingQuota(100'000), ns);
  if (way != kNoQuota) {
    Must(api.Create(quota));
    test::Require("the quota's status", [&] {
      return !TextAt(api.Get(quota).object, {"status", "overall", "cpu"}).empty();
    });
  }
  const Shipped shipped = Ship(api, karmada, ns, count, limit);
  if (way != kNoQuota)
    test::Require("the quota to count them", [&] {
      return std::stoi('0' + TextAt(api.Get(quota).object, {"status", "overallUsed", "cpu"})) > 0;
    });
  return shipped;
}

}  // namespace

void MeasureShipping(const std::string& karmada, const Sizes& sizes, Report& report) {
  setenv("FEDQUOTA_KARMADA_BIN", karmada.c_str(), 1);
  std::map<std::string, std::vector<double>> times;
  for (int round = 0; round < sizes.fleet_rounds; ++round) {
    for (const char* way : {kNoQuota, kOurs}) {
      const Shipped shipped = ShipUnder(way, sizes.deployments, std::chrono::seconds(600));
      if (shipped.deployments < sizes.deployments)
        throw std::runtime_error(fmt::format("under {}, not all Deployments arrived", way));
      times[way].push_back(shipped.seconds);
    }
  }
  for (const auto& [way, seconds] : times)
    report.Record("shipping", way, {{"deployments", sizes.deployments}, {"seconds", seconds}});
  const auto ratio = [&](const Rounds& rounds) {
    return Median(Pick(times[kOurs], rounds)) / Median(Pick(times[kNoQuota], rounds));
  };
  report.Judge("time from apply to members / with no quota", kUnderKarmada, sizes.fleet_rounds, ratio,
               {Goal::kAtMost, 1.1});
  // This is run once, and cut off at three times the time with no quota.
  const Shipped theirs =
      ShipUnder(kKarmadas, sizes.deployments, std::chrono::seconds(std::lround(3 * Median(times[kNoQuota])) + 1));
  report.Record("shipping", kKarmadas, {{"deployments", theirs.deployments}, {"seconds", {theirs.seconds}}});
}

}  // namespace fedquota::bench
