// Everything that is large at once, beside a tenth of it. Each has a real API server, and generating servers as
// members.

#include <list>

#include "kube/backoff.h"
#include "quota/model/parking.h"
#include "tests/bench/generating_server.h"
#include "tests/bench/payloads.h"
#include "tests/bench/rows.h"
#include "tests/bench/starts.h"
#include "tests/support/budgets.h"
#include "tests/support/waiting.h"

namespace fedquota::bench {
namespace {

using std::chrono::milliseconds;
using std::chrono::seconds;
using test::Json;
using test::Must;
using test::operator+;

constexpr const char* kGpu = "nvidia.com/gpu";
constexpr int kBindingsInNamespace = 2;
constexpr int kClustersInBinding = 2;
constexpr int kPodsOnMember = 1000;
constexpr int kSpareGpus = 2;
constexpr seconds kScrapeInterval{15};

// Each tenth of a Fleet has 200 namespaces, 50 Budgets, 100 waiting workloads, 3 Flavors, 2 members and one write a
// second.
class Fleet {
 public:
  Fleet(const test::Etcd& etcd, int tenths)
      : tenths_(tenths), api_(etcd, "together-" + std::to_string(tenths)), replica_(api_) {
    Furnish();
    for (int i = 0; i < 2 * tenths; ++i) {
      const GeneratingServer& member = members_.emplace_back(kPodsOnMember, 100, GeneratingServer::Extra::kIsMember);
      replica_.flags =
          replica_.flags + test::Arguments{"--member", 'm' + std::to_string(i) + '=' + member.kubeconfig()};
    }
    replica_.flags = replica_.flags + test::Arguments{"--max-holds", "1000000", "--write-window", "1h"};
  }

  void Start() {
    TimeStart(replica_);
    test::Register(api_, api_, replica_.webhook_port());
    test::Require("the fleet to be counted", [&] {
      std::this_thread::sleep_for(seconds(2));
      const std::string metrics = replica_.Metrics();
      const auto stale = [](const Json& budget) { return !budget.contains("status"); };
      return test::MetricIn(metrics, "fedquota_queue_waiting") == 100 * tenths_ &&
             test::MetricIn(metrics, "fedquota_pods_unpaid", R"(resource="pods")") == 2 * tenths_ * kPodsOnMember &&
             std::ranges::none_of(api_.List(test::Budget("", "{}")), stale);
    });
    writer_ = std::jthread([this](const std::stop_token& stop) { Write(stop); });
    scraper_ = std::jthread([this](const std::stop_token& stop) {
      while (kube::Sleep(kScrapeInterval, stop))
        Connection({replica_.metrics_port(), "", false}).Call("GET", "/metrics");
    });
  }

  double CpuSeconds() {
    std::ifstream stat("/proc/" + std::to_string(replica_.process().pid()) + "/stat");
    const std::vector<std::string> fields{std::istream_iterator<std::string>(stat), {}};
    return (std::stod(fields.at(13)) + std::stod(fields.at(14))) / static_cast<double>(sysconf(_SC_CLK_TCK));
  }

  // Times a neighbour's review every two milliseconds.
  void Probe(seconds time, std::vector<double>& times) {
    Connection connection({replica_.webhook_port()});
    for (const Clock::time_point end = Clock::now() + time; Clock::now() < end;
         std::this_thread::sleep_for(milliseconds(2))) {
      TimeEach(
          connection, 1,
          [&](Connection& to, int /*index*/) { return to.Admits(PlacingReview("neighbour", ++reviews_)); }, times);
    }
  }

  double TimeCommand(const test::Arguments& command) const {
    const Clock::time_point start = Clock::now();
    const test::Outcome outcome = test::RunFedquota(command + test::Arguments{"--kubeconfig", api_.kubeconfig()});
    if (outcome.code != 0) throw std::runtime_error(command.front() + " has failed: " + outcome.err + outcome.out);
    return SecondsSince(start);
  }

  void StopLoad() {
    writer_ = {};
    scraper_ = {};
    if (failed_writes_ > 0) throw std::runtime_error("a write was not admitted");
  }

  test::Replica& replica() { return replica_; }
  int namespaces() const { return 200 * tenths_; }

 private:
  int Departments() const { return 2 * tenths_; }
  int Teams() const { return 50 * tenths_ - Departments() - 1; }
  // As the generating servers name them.
  static std::string Namespace(int number) { return "team-" + std::to_string(100'000 + number); }
  std::string FlavorOf(int team) const { return "model-" + std::to_string(team % (3 * tenths_)); }

  Json Asking(Json binding, int ns) const {
    Json& asks = binding["spec"]["replicaRequirements"];
    asks["resourceRequest"] = {{"cpu", "1"}, {"memory", "1Gi"}, {kGpu, "1"}};
    asks["nodeClaim"]["nodeSelector"]["gpu"] = FlavorOf(ns % Teams());
    return test::InNamespace(std::move(binding), Namespace(ns));
  }

  Json Running(int ns, int number) const {
    test::Clusters clusters;
    for (int i = 0; i < kClustersInBinding; ++i) clusters['m' + std::to_string((ns + number + i) % (2 * tenths_))] = 1;
    return Asking(test::Binding("running-" + std::to_string(number), {{"cpu", "1"}}, clusters), ns);
  }

  // The binding needs more GPUs than its team has to spare.
  Json Waiting(int ns) const {
    Json binding = Asking(test::Unplaced(test::Job("waiting", kSpareGpus + 1)), ns);
    binding["spec"]["suspension"]["scheduling"] = true;
    return test::Annotated(std::move(binding), quota::kParkedAnnotation, "true");
  }

  Json Team(int team) const {
    const int namespaces_of_team = (namespaces() - team + Teams() - 1) / Teams();
    const int gpus = namespaces_of_team * kBindingsInNamespace * kClustersInBinding + kSpareGpus;
    const std::string name = "t" + std::to_string(team);
    Json budget = test::Budget(name, "{whenFull: Queue, reclaim: true}", name);
    budget["spec"].update({{"parent", "d" + std::to_string(team % Departments())},
                           {"nominal", {{"cpu", "1M"}, {kGpu, gpus}, {"flavor.fedquota.io/" + FlavorOf(team), gpus}}},
                           {"borrowingLimit", {{kGpu, 0}}}});
    return budget;
  }

  void CreateAll(const std::vector<Json>& objects) const {
    const auto codes =
        test::InParallel(static_cast<int>(objects.size()), 8, [&](int i) { return api_.Create(objects.at(i)).code; });
    if (codes.size() != 1 || !codes.contains(200)) throw std::runtime_error("the fleet could not be made");
  }

  void Furnish() const {
    api_.InstallKarmadaCrds();
    api_.InstallBudgetCrds();
    std::vector<Json> objects = {test::Budget("all", "{}"), test::Named("v1", "Namespace", "neighbour")};
    for (int i = 0; i < 3 * tenths_; ++i) objects.push_back(test::Flavor(FlavorOf(i)));
    for (int i = 0; i < Departments(); ++i) objects.push_back(test::Budget("d" + std::to_string(i), "parent: all"));
    for (int i = 0; i < Teams(); ++i) objects.push_back(Team(i));
    for (int i = 0; i < namespaces(); ++i)
      objects.push_back(test::TeamNamespace(Namespace(i), "t" + std::to_string(i % Teams())));
    CreateAll(objects);
    objects = {test::InNamespace(test::Quota({{"cpu", "100M"}}), "neighbour")};
    for (int ns = 0; ns < namespaces(); ++ns) {
      for (int i = 0; i < kBindingsInNamespace; ++i) objects.push_back(Running(ns, i));
      if (ns % 2 == 0) objects.push_back(Waiting(ns));
    }
    CreateAll(objects);
  }

  // Each write takes CPU or frees it, and freed room starts a round of the queue.
  void Write(const std::stop_token& stop) {
    for (int i = 0; kube::Sleep(milliseconds(1000 / tenths_), stop); ++i) {
      const Json patch = {
          {"spec", {{"replicaRequirements", {{"resourceRequest", {{"cpu", i % 2 == 0 ? "2" : "1"}}}}}}}};
      failed_writes_ += api_.Patch(Running(i / 2 * 7919 % namespaces(), 0), patch).code != 200 ? 1 : 0;
    }
  }

  const int tenths_;
  test::Cluster api_;
  std::list<GeneratingServer> members_;
  test::Replica replica_;
  int reviews_ = 0;
  std::atomic<int> failed_writes_ = 0;
  std::jthread writer_;
  std::jthread scraper_;
};

}  // namespace

void MeasureTogether(const test::Etcd& etcd, const Sizes& sizes, Report& report) {
  std::array<Fleet, 2> fleets = {Fleet(etcd, 1), Fleet(etcd, sizes.tenths)};
  std::array<Figures, 2> figures;
  for (Fleet& fleet : fleets) fleet.Start();

  const std::array before = {fleets[0].CpuSeconds(), fleets[1].CpuSeconds()};
  const Clock::time_point start = Clock::now();
  std::this_thread::sleep_for(2 * kScrapeInterval);
  for (const size_t i : {0U, 1U})
    figures.at(i)["cores"] = (fleets.at(i).CpuSeconds() - before.at(i)) / SecondsSince(start);
  // Before the neighbour's holds add to it.
  for (const size_t i : {0U, 1U}) figures.at(i)["peak_mib"] = PeakMebibytes(fleets.at(i).replica());

  std::array<std::vector<double>, 2> times;
  for (int round = 0; round < sizes.repeats; ++round) {
    for (const size_t i : {0U, 1U}) fleets.at(i).Probe(seconds(4), times.at(i));
  }
  for (const size_t i : {0U, 1U}) {
    fleets.at(i).StopLoad();
    const std::string metrics = fleets.at(i).replica().Metrics();
    figures.at(i)["neighbour_p99_us"] = Percentile(times.at(i), 99) * 1e6;
    figures.at(i)["dropped_series"] = test::MetricIn(metrics, "fedquota_usage_dropped_series");
    figures.at(i)["namespaces_in_metrics"] = test::MetricIn(metrics, "fedquota_namespace_info", "team-");
  }
  std::vector<std::string> grown = {"cores", "peak_mib"};
  for (const test::Arguments& command : {test::Arguments{"usage", "-A"},
                                         {"queue", "-A"},
                                         {"usage", "-n", "team-100000"},
                                         {"explain", "resourcebinding/waiting-job", "-n", "team-100000"}}) {
    grown.push_back(command.front() + (command.at(1) == "-A" ? "_all_s" : "_s"));
    std::array<std::vector<double>, 2> runs;
    for (int round = 0; round < std::min(sizes.repeats, 3); ++round) {
      for (const size_t i : {0U, 1U}) runs.at(i).push_back(fleets.at(i).TimeCommand(command));
    }
    for (const size_t i : {0U, 1U}) figures.at(i)[grown.back()] = Median(runs.at(i));
  }

  for (const size_t i : {0U, 1U})
    report.Record("together", std::to_string(fleets.at(i).namespaces()) + " namespaces", figures.at(i));
  const auto judge = [&](const std::string& name, double most) {
    report.Judge(name + " of all together / of a tenth", kReal,
                 figures[1][name].get<double>() / figures[0][name].get<double>(), {Goal::kAtMost, most});
  };
  for (const std::string& name : grown) judge(name, sizes.tenths);
  judge("neighbour_p99_us", 2);
  report.Judge("series left out of reports, of all together", kReal, figures[1]["dropped_series"], {Goal::kAtMost, 0});
}

}  // namespace fedquota::bench
