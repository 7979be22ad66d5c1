#include <numeric>
#include <random>

#include "quota/model/quantity.h"
#include "tests/bench/api_work.h"
#include "tests/bench/installed.h"
#include "tests/bench/rows.h"
#include "tests/support/budgets.h"
#include "tests/support/karmada.h"
#include "tests/support/waiting.h"
#include "tests/support/works.h"

namespace fedquota::bench {
namespace {

using test::Cluster;
using test::InNamespace;
using test::Must;

constexpr int kClients = 8;
constexpr int kTurnsInRound = 5;
constexpr double kIdleCpuSeconds = 0.2;  // of an API server in half a second, with the scrape that tells it
constexpr const char* kNs = "team";
constexpr const char* kDeployments = "/apis/apps/v1/namespaces/team/deployments";
constexpr std::chrono::seconds kLongest{600};
constexpr const char* kNoQuota = "no quota";
constexpr const char* kOurs = "fedquota";
constexpr const char* kQueueing = "fedquota with a queue";
constexpr const char* kKarmadas = "Karmada's enforcement";

// A Karmada and an etcd of its own for each way, so that none works on what another has left.
class Fleet {
 public:
  explicit Fleet(std::string way);

  // Applies Deployments of two replicas, which one policy divides between two members, and waits until each member has
  // them all.
  void Ship(int count);
  void ExpectCounted() const;

  const std::string& way() const { return way_; }
  const std::vector<double>& seconds() const { return seconds_; }
  // These two are for each Deployment.
  ApiWork Work() const { return ApiWork::Read(EndpointOf(api_)).Since(work_before_, shipped_); }
  double OwnCpuSeconds() const { return own_cpu_seconds_ / shipped_; }

 private:
  const Cluster& WithCrds() const {
    api_.InstallKarmadaCrds();
    api_.InstallBudgetCrds();
    return api_;
  }
  int Arrived() const;

  const std::string way_;
  const test::Etcd etcd_;
  const Cluster api_{etcd_, "shipping"};
  const test::Karmada karmada_{
      etcd_, WithCrds(), {.makes_pods = false, .enforces_quotas = way_ == kKarmadas, .unthrottled = true}};
  const Json quota_ =
      InNamespace(way_ == kQueueing ? test::QueueingQuota(100'000) : test::Quota({{"cpu", "100k"}}), kNs);
  std::optional<Installed> fedquota_;
  ApiWork work_before_;
  int shipped_ = 0;
  std::vector<double> seconds_;  // of each turn
  double own_cpu_seconds_ = 0;
};

Fleet::Fleet(std::string way) : way_(std::move(way)) {
  Must(api_.Create(test::TeamNamespace(kNs, kNs)));
  Json policy = test::PolicyFor(test::Deployment("all", 2), {{"m1", 1}, {"m2", 1}});
  policy["spec"]["resourceSelectors"][0].erase("name");
  Must(api_.Create(InNamespace(policy, kNs)));
  karmada_.AwaitNamespace(kNs);
  if (way_ != kNoQuota) Must(api_.Create(quota_));
  if (way_ == kOurs || way_ == kQueueing) {
    Must(api_.Create(
        test::Budget(kNs, way_ == kOurs ? "nominal: {cpu: 100k}" : "{nominal: {cpu: 100k}, whenFull: Queue}", kNs)));
    // Karmada's proxy passes on only the users and groups that a role names.
    Must(api_.Create(test::With(test::Named("rbac.authorization.k8s.io/v1", "ClusterRoleBinding", "fedquota"), R"(
        roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: cluster-proxy-admin}
        subjects: [{kind: User, name: admin}, {kind: Group, name: 'system:masters'}])")));
    fedquota_.emplace(api_);
    test::Require("fedquota to follow the members",
                  [&] { return fedquota_->Follows("m1") && fedquota_->Follows("m2"); });
  }
  if (way_ != kNoQuota)
    test::Require("the quota's status", [&] {
      return !TextAt(api_.Get(quota_).object, {"status", "overall", "cpu"}).empty();
    });
  work_before_ = ApiWork::Read(EndpointOf(api_));
}

int Fleet::Arrived() const {
  int least = shipped_;
  for (const char* name : {"m1", "m2"}) {
    const Json page = karmada_.member(name).client().Get(kDeployments + std::string("?limit=1")).value();
    least = std::min(least, static_cast<int>(page["items"].size()) + page["metadata"].value("remainingItemCount", 0));
    if (least < shipped_) break;
  }
  return least;
}

void Fleet::Ship(int count) {
  const int first = std::exchange(shipped_, shipped_ + count);
  const double cpu_before = fedquota_ ? fedquota_->CpuSeconds() : 0;
  const Clock::time_point start = Clock::now();
  const auto create = [&](Connection& to, int index) {
    return to.Call("POST", kDeployments, test::Deployment("web-" + std::to_string(first + index), 2).dump()) == 201;
  };
  if (RunBurst(EndpointOf(api_), kClients, count, kLongest, create).failed > 0)
    throw std::runtime_error("a Deployment was refused");
  while (Arrived() < shipped_) {
    if (Clock::now() - start > kLongest) throw std::runtime_error("not all Deployments have arrived");
    std::this_thread::sleep_for(std::chrono::milliseconds(100));
  }
  seconds_.push_back(SecondsSince(start));
  // Karmada goes on to write the statuses, which must not slow the next turn.
  double cpu = ApiWork::Read(EndpointOf(api_)).cpu_seconds;
  test::Require("Karmada to come to rest", [&] {
    std::this_thread::sleep_for(std::chrono::milliseconds(500));
    const double before = std::exchange(cpu, ApiWork::Read(EndpointOf(api_)).cpu_seconds);
    return cpu - before < kIdleCpuSeconds;
  });
  if (fedquota_) own_cpu_seconds_ += fedquota_->CpuSeconds() - cpu_before;
}

// Being quick proves nothing unless the Deployments were counted.
void Fleet::ExpectCounted() const {
  if (way_ == kNoQuota) return;
  test::Require("the quota to count them under " + way_, [&] {
    const auto used = quota::Quantity::Parse(TextAt(api_.Get(quota_).object, {"status", "overallUsed", "cpu"}));
    return used && (fedquota_ ? *used == quota::Quantity::Of(int64_t{2} * shipped_) : !used->IsZero());
  });
}

double Total(const std::vector<double>& seconds) { return std::accumulate(seconds.begin(), seconds.end(), 0.0); }

}  // namespace

// The machine's speed drifts by more than the ways differ, so they take short turns.
void MeasureShipping(const std::string& karmada, const Sizes& sizes, Report& report) {
  setenv("FEDQUOTA_KARMADA_BIN", karmada.c_str(), 1);
  std::list<Fleet> fleets;
  std::map<std::string, Fleet*> by_way;
  std::vector<Fleet*> order;
  for (const char* way : {kNoQuota, kOurs, kKarmadas, kQueueing})
    order.push_back(by_way[way] = &fleets.emplace_back(way));
  const int turns = sizes.fleet_rounds * kTurnsInRound;
  std::mt19937 random(1);
  for (int turn = 0; turn < turns; ++turn) {
    std::ranges::shuffle(order, random);
    for (Fleet* fleet : order) fleet->Ship(sizes.deployments / kTurnsInRound);
  }
  for (const Fleet& fleet : fleets) {
    fleet.ExpectCounted();
    Figures figures = {{"deployments", sizes.deployments},
                       {"mean_seconds", Total(fleet.seconds()) / sizes.fleet_rounds},
                       {"turns", fleet.seconds()},
                       {"fedquota_cpu_ms_each", fleet.OwnCpuSeconds() * 1e3}};
    figures.update(fleet.Work().ToFigures());
    report.Record("shipping", fleet.way(), figures);
  }
  for (const std::string way : {kOurs, kQueueing}) {
    const auto against = [&](const char* other) {
      return [&, other](const Rounds& rounds) {
        return Total(Pick(by_way[way]->seconds(), rounds)) / Total(Pick(by_way[other]->seconds(), rounds));
      };
    };
    report.Judge("time from apply to members / with no quota: " + way, kUnderKarmada, turns, against(kNoQuota),
                 {Goal::kAtMost, 1.05});
    report.Judge("time from apply to members / under Karmada's enforcement: " + way, kUnderKarmada, turns,
                 against(kKarmadas), {Goal::kBelow, 1});
    ApiWork work = by_way[way]->Work();
    // These two come by the clock, and not with a Deployment.
    for (const char* name : {"probe.fedquota.io", "quota-status.fedquota.io"}) work.calls.erase(name);
    report.Judge("webhook calls for a Deployment on two clusters: " + way, kUnderKarmada, work.Calls(".fedquota.io"),
                 {Goal::kAtMost, 3});
  }
}

}  // namespace fedquota::bench
