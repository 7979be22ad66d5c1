#include <list>
#include <random>

#include "tests/bench/generating_server.h"
#include "tests/bench/payloads.h"
#include "tests/bench/rows.h"
#include "tests/bench/starts.h"
#include "tests/support/waiting.h"

namespace fedquota::bench {
namespace {

using std::chrono::seconds;
using Times = std::vector<double>;

// A fedquota behind a generating server.
class Rig {
 public:
  // No review here is ever stored, so its hold stays, and the usual bound on holds would refuse the rest.
  Rig(const test::Cluster& cluster, int bindings, int namespaces, GeneratingServer::Extra extra = {})
      : server(bindings, namespaces, extra),
        replica(cluster, {"--kubeconfig", server.kubeconfig(), "--max-holds", "1000000"}),
        name(std::to_string(bindings) + " bindings in " + std::to_string(namespaces) +
             (namespaces == 1 ? " namespace" : " namespaces") +
             (extra == GeneratingServer::Extra::kWorks ? ", each with a Work" : "")),
        next_(bindings) {}

  double Start() {
    const double time = TimeStart(replica);
    server.AwaitQuiet();
    // Each Work adds a replica to its binding's ten.
    ExpectCounted(replica, server.bindings() / 10 * (server.has_works() ? 11 : 10));
    return time;
  }

  Endpoint webhook() const { return {replica.webhook_port()}; }

  // Reviews of `count` new bindings in the first namespace.
  Call Placing(int count) {
    return [first = std::exchange(next_, next_ + count), ns = server.NamespaceOf(0)](Connection& to, int index) {
      return to.Admits(PlacingReview(ns, first + index));
    };
  }

  // Times a review every two milliseconds, until `done`.
  Times Probe(const std::function<bool()>& done) {
    Connection connection(webhook());
    Times times;
    const Clock::time_point start = Clock::now();
    do {
      if (SecondsSince(start) > 600) throw std::runtime_error("a relist or a recount did not end");
      std::this_thread::sleep_for(std::chrono::milliseconds(2));
      TimeEach(connection, 1, Placing(1), times);
    } while (!done());
    return times;
  }

  Times ProbeIdle() {
    const Clock::time_point start = Clock::now();
    return Probe([&] { return SecondsSince(start) > 3; });
  }

  Times ProbeRelist() {
    const int lists = server.lists_begun();
    server.ExpireWatch();
    // A watch that was just being renewed misses the first.
    Probe([&] {
      server.ExpireWatch();
      return server.lists_begun() > lists;
    });
    const int watches = server.watches_begun();
    return Probe([&] { return server.watches_begun() > watches; });
  }

  // Only a timer starts a recount, and the end of its list shows that it is over.
  Times ProbeRecount() {
    replica.Stop();
    replica.flags.insert(replica.flags.end(), {"--recount-interval", "3s"});
    const int lists = server.lists_ended();
    TimeStart(replica);
    // The timer was set before it was ready, so this is a little way into the recount.
    std::this_thread::sleep_for(seconds(3));
    return Probe([&] { return server.lists_ended() > lists; });
  }

  GeneratingServer server;
  test::Replica replica;
  const std::string name;

 private:
  int next_;
};

Figures Summary(const Times& times) {
  return {{"reviews", times.size()}, {"median_us", Median(times) * 1e6}, {"p99_us", Percentile(times, 99) * 1e6}};
}

void JudgeTail(const Rig& rig, const std::string& job, const Times& busy, const Times& idle, Report& report) {
  report.Record("stores", rig.name, {{"idle", Summary(idle)}, {job, Summary(busy)}});
  report.Judge("p99 in a " + job + " / idle: " + rig.name, kGenerated, Percentile(busy, 99) / Percentile(idle, 99),
               {Goal::kAtMost, 2});
}

// Returns the times when it is idle.
Times MeasureRelist(Rig& rig, double mebibytes, Report& report) {
  Times idle = rig.ProbeIdle();
  JudgeTail(rig, "relist", rig.ProbeRelist(), idle, report);
  const double peak = PeakMebibytes(rig.replica);
  report.Record("stores", rig.name, {{"peak_mib", peak}});
  report.Judge("peak resident MiB: " + rig.name, kGenerated, peak, {Goal::kAtMost, mebibytes});
  return idle;
}

// Each review grows another stored binding, so its entry has to be found in the store.
void CompareDecisions(Rig& few, Rig& many, Report& report) {
  constexpr int kInTurn = 20;
  const int count = few.server.bindings();
  std::vector<int> order;
  for (int i = 0; i < count; ++i) order.push_back(i);
  std::shuffle(order.begin(), order.end(), std::mt19937(1));

  std::map<Rig*, Times> times;
  std::map<Rig*, Connection> connections;
  for (Rig* rig : {&few, &many}) connections.emplace(rig, rig->webhook());
  for (int first = 0; first + kInTurn <= count; first += kInTurn) {
    for (Rig* rig : {&few, &many}) {
      const auto grow = [&](Connection& to, int index) {
        const int binding = order[first + index] * (rig->server.bindings() / count);
        return to.Admits(ScalingReview(rig->server.NamespaceOf(binding), binding));
      };
      TimeEach(connections.at(rig), kInTurn, grow, times[rig]);
    }
  }
  std::map<Rig*, double> inside;
  for (Rig* rig : {&few, &many}) {
    const auto reviews = static_cast<double>(times[rig].size());
    if (rig->replica.Metric("fedquota_holds") != reviews) throw std::runtime_error("a growing review left no hold");
    inside[rig] = rig->replica.Metric("fedquota_admission_duration_seconds_sum") / reviews;
    report.Record("stores", rig->name, {{"round_trip", Summary(times[rig])}, {"mean_decision_us", inside[rig] * 1e6}});
  }
  const std::string against = " / that at " + std::to_string(count) + ": " + many.name;
  report.Judge("mean decision" + against, kGenerated, inside[&many] / inside[&few], {Goal::kAtMost, 1.2});
  report.Judge("median round trip" + against, kGenerated, Median(times[&many]) / Median(times[&few]),
               {Goal::kAtMost, 1.2});
}

}  // namespace

void MeasurePodMemory(const test::Cluster& cluster, const Sizes& sizes, Report& report) {
  constexpr int kMembers = 20;
  constexpr int kNamespaces = 100;
  const GeneratingServer control_plane(0, kNamespaces, GeneratingServer::Extra::kCountsPods);
  test::Replica replica(cluster, {"--kubeconfig", control_plane.kubeconfig()});
  std::list<GeneratingServer> members;
  for (int i = 0; i < kMembers; ++i) {
    const GeneratingServer& member =
        members.emplace_back(sizes.pods / kMembers, kNamespaces, GeneratingServer::Extra::kIsMember);
    replica.flags.insert(replica.flags.end(), {"--member", "m" + std::to_string(i) + '=' + member.kubeconfig()});
  }
  const Clock::time_point start = Clock::now();
  TimeStart(replica);
  test::Require(
      "the pods",
      [&] {
        std::this_thread::sleep_for(seconds(1));
        return replica.Metric("fedquota_quota_used") == sizes.pods;
      },
      seconds(600));
  const std::string size = std::to_string(sizes.pods) + " pods on 20 members";
  report.Record("stores", size, {{"cold_start_s", SecondsSince(start)}, {"peak_mib", PeakMebibytes(replica)}});
  report.Judge("peak resident MiB: " + size, kGenerated, PeakMebibytes(replica), {Goal::kAtMost, 192});
}

// Idle and disturbed spells take turns, so that both meet the same machine.
void MeasureNeighbour(const test::Cluster& cluster, const Sizes& sizes, Report& report) {
  constexpr int kClientsForEach = 2;
  Rig rig(cluster, sizes.few, 2);
  rig.Start();
  const std::vector<std::string> reviews = DearestReviews(rig.server.NamespaceOf(sizes.few - 1));
  // Under load the namespace is throttled, and chance decides which of them get in. So each is first sent alone.
  for (const std::string& review : reviews) {
    if (Connection to(rig.webhook()); !to.Admits(review))
      throw std::runtime_error("one of the dearest objects is refused: " + to.body());
  }
  std::array<std::atomic<int>, 3> admitted{};
  Times idle;
  Times disturbed;
  for (int round = 0; round < sizes.repeats; ++round) {
    std::ranges::copy(rig.ProbeIdle(), std::back_inserter(idle));
    std::vector<std::jthread> noisy;
    for (size_t i = 0; i < kClientsForEach * reviews.size(); ++i) {
      noisy.emplace_back([&, which = i % reviews.size()](const std::stop_token& stop) {
        for (Connection to(rig.webhook()); !stop.stop_requested();)
          admitted.at(which) += to.Admits(reviews[which]) ? 1 : 0;
      });
    }
    std::ranges::copy(rig.ProbeIdle(), std::back_inserter(disturbed));
    for (std::jthread& client : noisy) client.request_stop();
  }
  if (std::ranges::all_of(admitted, [](const auto& count) { return count == 0; }))
    throw std::runtime_error("none of the dearest objects was admitted under load");
  report.Record("neighbour", "quiet", {{"idle", Summary(idle)}, {"disturbed", Summary(disturbed)}});
  report.Record(
      "neighbour", "noisy",
      {{"bindings", admitted[0].load()}, {"deployments", admitted[1].load()}, {"scripted", admitted[2].load()}});
  report.Judge("p99 beside the widest objects and slowest scripts / idle", kGenerated,
               Percentile(disturbed, 99) / Percentile(idle, 99), {Goal::kAtMost, 2});
}

void MeasureMedium(const test::Cluster& cluster, const Sizes& sizes, Report& report) {
  Rig rig(cluster, sizes.medium, sizes.medium / 100);

  Times starts;
  Times restarts;
  for (int i = 0; i < sizes.repeats; ++i) {
    starts.push_back(rig.Start());
    rig.replica.Stop();
    restarts.push_back(TimeStart(rig.replica));
    ExpectCounted(rig.replica, sizes.medium);
    rig.replica.Stop();
    rig.replica.Wipe();
  }
  report.Record("stores", rig.name, {{"cold_start_s", starts}, {"restart_s", restarts}});
  report.Judge("restart / cold start: " + rig.name, kGenerated, Median(restarts) / Median(starts),
               {Goal::kAtMost, 0.1});

  // The same process has a cold start and a relist, so that its peak covers both.
  rig.Start();
  const Times idle = MeasureRelist(rig, 128, report);
  JudgeTail(rig, "recount", rig.ProbeRecount(), idle, report);
}

void MeasureLarge(const test::Cluster& cluster, const Sizes& sizes, Report& report) {
  for (const int namespaces : {sizes.large / 100, 1}) {
    const auto extra = namespaces > 1 ? GeneratingServer::Extra::kWorks : GeneratingServer::Extra::kNone;
    Rig few(cluster, sizes.few, namespaces, extra);
    Rig many(cluster, sizes.large, namespaces, extra);
    few.Start();
    report.Record("stores", many.name, {{"cold_start_s", many.Start()}});
    CompareDecisions(few, many, report);
    few.replica.Stop();
    if (namespaces > 1) MeasureRelist(many, 256, report);
  }
}

}  // namespace fedquota::bench
