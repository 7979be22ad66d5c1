#include <cstdlib>
#include <future>

#include "tests/bench/decider.h"
#include "tests/bench/rows.h"
#include "tests/support/budgets.h"
#include "tests/support/karmada.h"
#include "tests/support/waiting.h"
#include "tests/support/works.h"

namespace fedquota::bench {
namespace {

using std::chrono::seconds;
using test::InNamespace;
using test::Json;
using test::Must;

// Teams of one tree, with room for one workload each and a line that keeps its length. All that waits is overdue.
class Teams {
 public:
  Teams(int teams, int waiting) : teams_(teams) {
    decider_.Store(quota::Role::kBudget, test::Budget("all", "{}"));
    for (int i = 0; i < teams_; ++i) {
      const std::string team = Numbered("t", i);
      decider_.Store(quota::Role::kBudget,
                     test::Budget(team, "{parent: all, nominal: {cpu: 1}, whenFull: Queue}", team));
      decider_.Store(quota::Role::kNamespace, test::TeamNamespace(team, team));
      Run(New(team));
    }
    for (int i = 0; i < waiting; ++i) Park(Numbered("t", i % teams_));
    Settle();
  }

  struct Times {
    double release = 0;  // from the event that frees room to the order that releases the next, with its room stored
    double rest = 0;     // until the queue has nothing more to do about it
  };

  Times Turn() {
    const Json ended = running_.front();
    running_.pop_front();
    const Clock::time_point start = Clock::now();
    decider_.Store(quota::Role::kBinding, ended, true);
    const std::vector<quota::Order> orders = Next();
    const double taken = SecondsSince(start);
    if (orders.size() != 1 || orders.front().kind != quota::Order::Kind::kRelease)
      throw std::runtime_error("not exactly one workload was released");
    Settle();
    const double rested = SecondsSince(start);
    decider_.dispatch().Done(orders.front(), true, now_);
    Run(parked_.extract(orders.front().binding.name).mapped());
    Park(orders.front().binding.ns);
    Settle();
    return {taken, rested};
  }

 private:
  Json New(const std::string& ns) {
    Json binding = test::Unplaced(InNamespace(test::Job(Numbered("j", ++count_), 1), ns));
    binding["metadata"]["uid"] = binding["metadata"]["name"];
    // Five shapes.
    binding["spec"]["replicaRequirements"]["resourceRequest"]["memory"] = Numbered("", 1 + count_ / teams_ % 5) + "Gi";
    return binding;
  }
  void Run(const Json& binding) { decider_.Store(quota::Role::kBinding, running_.emplace_back(test::Placed(binding))); }
  void Park(const std::string& ns) {
    const Json binding = New(ns);
    parked_[binding["metadata"]["name"]] = binding;
    decider_.Store(quota::Role::kBinding, test::With(test::Annotated(binding, quota::kParkedAnnotation, "true"),
                                                     "spec: {suspension: {scheduling: true}}"));
  }
  std::vector<quota::Order> Next() {
    return decider_.dispatch().Next([&] { return now_; });
  }
  void Settle() {
    while (!Next().empty()) continue;
  }

  const int teams_;
  Decider decider_;
  const Instant now_ = Clock::now() + std::chrono::hours(1);
  int count_ = 0;
  std::deque<Json> running_;
  std::map<std::string, Json> parked_;
};

// Each namespace runs one Duplicated Deployment and has no room for its second. Once Karmada's retries have reached
// their longest interval, the first ones are deleted, spread evenly over that interval. It returns the seconds from
// each delete to the second's placement.
std::vector<double> TimeWakes(const test::Cluster& api, const test::Karmada& karmada, const std::string& mode,
                              int count) {
  constexpr seconds kLongestRetry{10};
  test::Replica fedquota(api, mode == "retry" ? test::Arguments{"--no-wake"} : test::Arguments());
  fedquota.Start();
  test::Register(api, api, fedquota.webhook_port());
  test::RegisterMutating(api, fedquota.webhook_port());
  const test::Clusters both = {{"m1", 1}, {"m2", 1}};
  const Json first = test::Deployment("first", 1);
  const Json second = test::Deployment("second", 1);
  const auto placed = [&](const std::string& ns) {
    return !ItemsAt(api.Get(InNamespace(test::Unplaced(second), ns)).object, {"spec", "clusters"}).empty();
  };
  for (int i = 0; i < count; ++i) {
    const std::string ns = mode + Numbered("-", i);
    Must(api.Create(test::Named("v1", "Namespace", ns)));
    for (const Json& object :
         {mode == "queue" ? test::QueueingQuota(3) : test::Quota({{"cpu", "3"}}),
          test::PolicyFor(first, both, "Duplicated"), test::PolicyFor(second, both, "Duplicated"), first})
      Must(api.Create(InNamespace(object, ns)));
    test::Require("the first", [&] { return karmada.Cpu(ns) == 2; });
  }
  for (int i = 0; i < count; ++i) Must(api.Create(InNamespace(second, mode + Numbered("-", i))));
  std::this_thread::sleep_for(2 * kLongestRetry);
  std::vector<std::future<double>> waits;
  waits.reserve(count);
  for (int i = 0; i < count; ++i) {
    waits.push_back(std::async(std::launch::async, [&, ns = mode + Numbered("-", i)] {
      if (placed(ns)) throw std::runtime_error("the second did not have to wait");
      const Clock::time_point start = Clock::now();
      Must(api.Delete(InNamespace(first, ns)));
      test::Require("the second", [&] { return placed(ns); });
      return SecondsSince(start);
    }));
    std::this_thread::sleep_for(Duration(kLongestRetry) / count);
  }
  std::vector<double> times;
  times.reserve(count);
  for (std::future<double>& wait : waits) times.push_back(wait.get());
  test::Unregister(api);
  return times;
}

}  // namespace

void MeasureOverdueTeams(Report& report) {
  Teams few(50, 100);
  Teams many(500, 1000);
  std::map<Teams*, std::vector<double>> releases;
  std::map<Teams*, std::vector<double>> rests;
  for (int i = 0; i < 500; ++i) {
    for (Teams* teams : {&few, &many}) {
      const Teams::Times times = teams->Turn();
      releases[teams].push_back(times.release);
      rests[teams].push_back(times.rest);
    }
  }
  report.Record("queue", "handing on freed room",
                {{"among_50_us", Median(releases[&few]) * 1e6},
                 {"among_500_us", Median(releases[&many]) * 1e6},
                 {"round_of_50_us", Median(rests[&few]) * 1e6},
                 {"round_of_500_us", Median(rests[&many]) * 1e6}});
  report.Judge("handing on freed room among 500 overdue teams / among 50", kInProcess,
               Median(releases[&many]) / Median(releases[&few]), {Goal::kAtMost, 2});
  report.Judge("the whole round for it among 500 overdue teams / among 50", kInProcess,
               Median(rests[&many]) / Median(rests[&few]), {Goal::kAtMost, 2});
}

void MeasureChoosing(Report& report) {
  Teams few(10, 100);
  Teams many(10, 10'000);
  std::map<Teams*, std::vector<double>> times;
  for (int i = 0; i < 500; ++i) {
    for (Teams* teams : {&few, &many}) times[teams].push_back(teams->Turn().release);
  }
  report.Record("queue", "choosing the next",
                {{"of_100_us", Median(times[&few]) * 1e6}, {"of_10000_us", Median(times[&many]) * 1e6}});
  report.Judge("choosing the next of 10,000 waiting workloads / of 100", kInProcess,
               Median(times[&many]) / Median(times[&few]), {Goal::kAtMost, 2});
}

void MeasureWaking(const test::Etcd& etcd, const std::string& karmada, const Sizes& sizes, Report& report) {
  setenv("FEDQUOTA_KARMADA_BIN", karmada.c_str(), 1);
  const test::Cluster api(etcd, "waking");
  api.InstallKarmadaCrds();
  const test::Karmada running(etcd, api, {.unthrottled = true});
  std::map<std::string, double> medians;
  for (const char* mode : {"retry", "wake", "queue"}) {
    const std::vector<double> times = TimeWakes(api, running, mode, sizes.wakes);
    medians[mode] = Median(times);
    report.Record("queue", std::string("freed room to placement: ") + mode,
                  {{"seconds", times}, {"median", Median(times)}});
  }
  report.Judge("freed room to a refused binding's placement / Karmada's retry", kUnderKarmada,
               medians["wake"] / medians["retry"], {Goal::kBelow, 0.1});
  report.Judge("freed room to a waiting workload's placement / Karmada's retry", kUnderKarmada,
               medians["queue"] / medians["retry"], {Goal::kBelow, 0.1});
}

}  // namespace fedquota::bench
