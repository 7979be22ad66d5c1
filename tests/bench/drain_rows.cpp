#include <fmt/format.h>

#include <condition_variable>
#include <set>

#include "tests/bench/rows.h"
#include "tests/support/budgets.h"
#include "tests/support/follow.h"
#include "tests/support/waiting.h"

namespace fedquota::bench {
namespace {

using std::chrono::milliseconds;
using test::Cluster;
using test::InNamespace;
using test::Json;
using test::Must;

// The shape of Kueue's baseline test, without its priorities and preemption.
constexpr int kCohorts = 5;
constexpr int kQueues = 6 * kCohorts;
constexpr int kNominal = 20;
constexpr int kClients = 8;
constexpr std::chrono::seconds kLongestDrain{600};

std::string Team(int queue) { return "team-" + std::to_string(queue); }
std::string Cohort(int queue) { return "cohort-" + std::to_string(queue % kCohorts); }
int SizeOf(int number) { return std::array{1, 1, 5, 1, 1, 20, 1, 1, 5, 1}.at(number % 10); }
milliseconds RunTime(int size) { return milliseconds(size == 1 ? 200 : size == 5 ? 500 : 1000); }

// What differs between the two queues.
struct System {
  std::string path;  // of all its workloads
  std::function<Json(const std::string& name, int size)> workload;
  std::function<bool(const Json&)> started;
  // For a workload that has been released but not placed: does the scheduler's part.
  std::function<void(const Json&)> place;
};

// Runs a workload by waiting, and then deletes it. It does the same for both systems.
class Runner {
 public:
  Runner(const Cluster& api, const System& system) : api_(api), system_(system) {
    for (int i = 0; i < kClients; ++i) workers_.emplace_back([this](const std::stop_token& stop) { Work(stop); });
    const std::string version =
        TextAt(api.client().Get(system.path + "?limit=1").value(), {"metadata", "resourceVersion"});
    follower_ = test::Follow(api.client(), system.path, version, [this](const Json& event) { Receive(event); });
  }

  int ended() const { return ended_; }

 private:
  void Receive(const Json& event) {
    const Json& object = event["object"];
    if (event["type"] == "ERROR" || event["type"] == "DELETED") return;
    const std::lock_guard lock(mutex_);
    if (!system_.started(object)) {
      if (system_.place) due_.emplace(Clock::now(), [this, object] { system_.place(object); });
    } else if (running_.insert(object["metadata"]["uid"]).second) {
      const std::string name = object["metadata"]["name"];
      due_.emplace(Clock::now() + RunTime(std::stoi(name.substr(1))),
                   [this, object] { ended_ += api_.Delete(object).code == 200 ? 1 : 0; });
    }
    changed_.notify_all();
  }

  void Work(const std::stop_token& stop) {
    std::unique_lock lock(mutex_);
    while (!stop.stop_requested()) {
      const Clock::time_point next = due_.empty() ? Clock::now() + milliseconds(100) : due_.begin()->first;
      if (next > Clock::now()) {
        changed_.wait_until(lock, next);
        continue;
      }
      const std::function<void()> task = std::move(due_.extract(due_.begin()).mapped());
      lock.unlock();
      task();
      lock.lock();
    }
  }

  const Cluster& api_;
  const System& system_;
  std::atomic<int> ended_ = 0;
  std::mutex mutex_;  // guards the two below
  std::multimap<Clock::time_point, std::function<void()>> due_;
  std::set<std::string> running_;
  std::condition_variable changed_;
  std::vector<std::jthread> workers_;
  std::jthread follower_;
};

// The seconds from the first create to the last delete.
double Drain(const Cluster& api, const System& system, int each, int round) {
  const Runner runner(api, system);
  const Clock::time_point start = Clock::now();
  const auto create = [&](Connection& to, int index) {
    const int size = SizeOf(index / kQueues + index % kQueues);
    const Json workload =
        InNamespace(system.workload(fmt::format("w{}-{}-{}", size, round, index), size), Team(index % kQueues));
    return to.Call("POST", test::PathOf(workload, true), workload.dump()) == 201;
  };
  if (RunBurst(EndpointOf(api), kClients, each * kQueues, kLongestDrain, create).failed > 0)
    throw std::runtime_error("a workload was refused");
  test::Require(
      "the queues to drain", [&] { return runner.ended() == each * kQueues; }, kLongestDrain);
  return SecondsSince(start);
}

double DrainBindings(const Cluster& api, int each, int round) {
  const System system{"/apis/work.karmada.io/v1alpha2/resourcebindings",
                      [](const std::string& name, int size) { return test::Unplaced(test::Job(name, size)); },
                      [](const Json& binding) { return binding["spec"].contains("clusters"); },
                      [&](const Json& binding) {
                        if (!test::IsParked(binding)) api.Replace(test::Placed(binding));
                      }};
  return Drain(api, system, each, round);
}

double DrainFedquota(const Cluster& api, int each, int round) {
  std::list<test::Replica> replicas;
  for (int i = 0; i < 2; ++i) {
    test::Replica& replica = replicas.emplace_back(api);
    replica.flags = replica.Electing();
    replica.Start();
  }
  test::Require("a leader", [&] {
    return replicas.front().Metric("fedquota_leader") + replicas.back().Metric("fedquota_leader") == 1;
  });
  const int port =
      (replicas.front().Metric("fedquota_leader") == 1 ? replicas.front() : replicas.back()).webhook_port();
  test::Register(api, api, port);
  test::RegisterMutating(api, port);
  const double seconds = DrainBindings(api, each, round);
  test::Unregister(api);
  for (test::Replica& replica : replicas) replica.Stop();
  return seconds;
}

Json KueueObject(const std::string& kind, const std::string& name, const std::string& spec) {
  return test::With(test::Named("kueue.x-k8s.io/v1beta2", kind, name), "spec: " + spec);
}

double DrainKueue(const Cluster& api, const std::string& folder, int each, int round) {
  const std::string log = api.dir() / "kueue.log";
  // Kueue gets as many workers as its own manifests give it, and a client that is not throttled.
  const std::string config = api.dir().Write("kueue.yaml", fmt::format(R"(
apiVersion: config.kueue.x-k8s.io/v1beta2
kind: Configuration
namespace: kube-system
health: {{healthProbeBindAddress: "0"}}
metrics: {{bindAddress: "0"}}
webhook: {{host: 127.0.0.1, port: {}, certDir: "{}"}}
internalCertManagement: {{enable: false}}
leaderElection: {{leaderElect: false}}
clientConnection: {{qps: 2000, burst: 2000}}
controller:
  groupKindConcurrency: {{Workload.kueue.x-k8s.io: 10, LocalQueue.kueue.x-k8s.io: 5, ClusterQueue.kueue.x-k8s.io: 5}}
integrations: {{frameworks: [batch/job]}}
featureGates: {{VisibilityOnDemand: false}}
)",
                                                                       test::FreePort(), api.dir().path()));
  test::Process kueue(
      {folder + "/kueue", "--config=" + config, "--kubeconfig=" + api.kubeconfig(), "--zap-log-level=error"}, log, log);
  const System system{
      "/apis/kueue.x-k8s.io/v1beta2/workloads",
      [](const std::string& name, int size) {
        Json workload = KueueObject("Workload", name, "{queueName: main, podSets: [{name: main}]}");
        workload["spec"]["podSets"][0].update({{"count", size}, {"template", {{"spec", test::PodSpec("1")}}}});
        return workload;
      },
      [](const Json& workload) {
        return !At(workload, {"status", "admission"}).is_null();
      },
      nullptr};
  const Json probe = InNamespace(system.workload("probe", 1), Team(0));
  Must(api.Create(probe));
  test::Require("Kueue", [&] {
    if (!kueue.Running()) throw std::runtime_error("Kueue exited: " + test::Slurp(log));
    return system.started(api.Get(probe).object);
  });
  Must(api.Delete(probe));
  std::this_thread::sleep_for(std::chrono::seconds(2));
  return Drain(api, system, each, round);
}

void Furnish(const Cluster& api, const std::string& kueue) {
  api.InstallKarmadaCrds();
  api.InstallBudgetCrds();
  for (const test::Arguments& command :
       {test::Arguments{"create", "-f", kueue + "/crds"}, {"wait", "--for=condition=Established", "crd", "--all"}}) {
    if (const test::Outcome done = api.Kubectl(command); done.code != 0) throw std::runtime_error(done.err);
  }
  Must(api.Create(KueueObject("ResourceFlavor", "any", "{}")));
  for (int i = 0; i < kQueues; ++i) {
    if (i < kCohorts) Must(api.Create(test::Budget(Cohort(i), "{}")));
    for (const Json& object :
         {test::TeamNamespace(Team(i), Team(i)),
          test::Budget(
              Team(i),
              fmt::format("{{parent: {}, nominal: {{cpu: {}}}, borrowingLimit: {{cpu: 100}}, whenFull: Queue}}",
                          Cohort(i), kNominal),
              Team(i)),
          KueueObject(
              "ClusterQueue", Team(i),
              fmt::format(
                  "{{cohortName: {}, namespaceSelector: {{}}, resourceGroups: [{{coveredResources: [cpu], flavors: "
                  "[{{name: any, resources: [{{name: cpu, nominalQuota: {}, borrowingLimit: 100}}]}}]}}]}}",
                  Cohort(i), kNominal)),
          InNamespace(KueueObject("LocalQueue", "main", "{clusterQueue: " + Team(i) + '}'), Team(i))})
      Must(api.Create(object));
  }
}

}  // namespace

void MeasureDraining(const test::Etcd& etcd, const std::string& kueue, const Sizes& sizes, Report& report) {
  const Cluster api(etcd, "draining");
  Furnish(api, kueue);
  std::map<std::string, std::vector<double>> times;
  for (int round = 0; round < sizes.fleet_rounds; ++round) {
    times["Kueue"].push_back(DrainKueue(api, kueue, sizes.queued, round));
    times["fedquota"].push_back(DrainFedquota(api, sizes.queued, round));
    // With nothing registered, this is what the stand-in's own writes take.
    times["no queue"].push_back(DrainBindings(api, sizes.queued, round));
  }
  double ideal = 0;
  for (int i = 0; i < sizes.queued; ++i)
    ideal += SizeOf(i) * std::chrono::duration<double>(RunTime(SizeOf(i))).count() / kNominal;
  for (const auto& [name, seconds] : times)
    report.Record(
        "drain", name,
        {{"workloads", sizes.queued * kQueues}, {"seconds", seconds}, {"quota_kept_full", ideal / Median(seconds)}});
  const auto ratio = [&](const Rounds& rounds) {
    return Median(Pick(times["fedquota"], rounds)) / Median(Pick(times["Kueue"], rounds));
  };
  report.Judge("time to drain the queues / Kueue's", kReal, sizes.fleet_rounds, ratio, {Goal::kAtMost, 0.5});
}

}  // namespace fedquota::bench
