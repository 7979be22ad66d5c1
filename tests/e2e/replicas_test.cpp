// Several replicas behind one address, through a real API server.

#include <future>

#include "controller/controller.h"
#include "tests/support/e2e.h"
#include "tests/support/gate.h"
#include "tests/support/replica_set.h"
#include "tests/support/world.h"

namespace fedquota::test {
namespace {

class Replicas : public NamespaceTest {
 protected:
  Replicas() : replicas_(api_, 3, ns_) {}
  void TearDown() override { Unregister(api_); }

  Json DirectReview(const std::string& name, int replicas) const { return UnstoredReview(Binding(name, replicas)); }

  // Enough writes in a row for the leader to publish an allowance.
  void KeepBusy() const {
    for (int i = 0; i < 12; ++i) Must(Create(Binding("busy-" + std::to_string(i), 1)));
  }

  ReplicaSet replicas_;
};

TEST_F(Replicas, ABurstOverAllReplicasFillsTheLimitExactly) {
  Must(Create(Quota({{"cpu", "100"}})));
  const auto create = [&](int i) { return Create(Binding("b" + std::to_string(i), 1)).code; };
  EXPECT_EQ(InParallel(400, 64, create), (Codes{{200, 100}, {403, 300}}));
  EXPECT_SOON_EQ(Used(), "100");
  for (Replica& replica : replicas_.all()) {
    const bool leads = &replica == &replicas_.Leader();
    EXPECT_EQ(replica.Metric("fedquota_admission_forwards_total", "answered") > 0, !leads);
    EXPECT_EQ(replica.Metric("fedquota_api_writes_total") > 0, leads) << "only the leader writes";
  }
}

TEST_F(Replicas, ARollingRestartUnderLoadFailsNoWrite) {
  Must(Create(Quota({{"cpu", "100000"}})));
  std::atomic<bool> rolling = true;
  auto load = std::async([&] {
    return InParallel(20000, 4, [&](int i) {
      if (!rolling) return -1;
      std::this_thread::sleep_for(20ms);
      const Answer answer = Create(Binding("b" + std::to_string(i), 1));
      EXPECT_EQ(answer.message, "");
      return answer.code;
    });
  });
  for (int round = 0; round < 3; ++round) {
    Replica& leader = replicas_.Leader();
    EXPECT_EQ(replicas_.Stop(leader, SIGTERM), 0);
    leader.Wipe();
    replicas_.Start(leader);
  }
  rolling = false;
  Codes codes = load.get();
  EXPECT_GT(codes[200], 20);
  EXPECT_SOON_EQ(replicas_.Leader().Metric("fedquota_quota_used", Mine()), codes[200]);
  EXPECT_SOON_EQ(replicas_.Leader().Metric("fedquota_quota_held", Mine()), 0) << "a clean handover leaves no allowance";
}

TEST_F(Replicas, WritesInFlightKeepTheirRoomAndTheirDevicesWhenTheLeaderIsKilled) {
  Gate gate(api_);
  Must(Create(Quota({{"cpu", "10"}})));
  Must(api_.Create(Slice("gpu-0")));
  for (const char* name : {"first", "second"}) Must(Create(Claim(name, "gpu")));
  auto labelled = std::async([&] { return Patch(Claim("first", "gpu"), "metadata: {labels: {gate: keep}}").code; });
  gate.AwaitKept(1);
  gate.Open();
  ASSERT_EQ(labelled.get(), 200);
  auto binding = std::async([&] { return Create(Gate::Kept(Binding("first", 8))).code; });
  auto allocation = std::async([&] { return Allocate(Allocated(Claim("first", "gpu"), "gpu-0")).code; });
  gate.AwaitKept(2);
  Replica& leader = replicas_.Leader();
  ASSERT_SOON_EQ(leader.Metric("fedquota_admission_decisions_total", R"(kind="binding",outcome="admitted")"), 1);
  ASSERT_SOON_EQ(leader.Metric("fedquota_admission_decisions_total", R"(kind="claim",outcome="admitted")"), 3);
  replicas_.Stop(leader, SIGKILL);

  EXPECT_SOON_EQ(Create(Binding("small", 2)).code, 200);
  EXPECT_THAT(Create(Binding("second", 8)).message, HasSubstr("cpu=8 is only held"));
  EXPECT_EQ(Allocate(Allocated(Claim("second", "gpu"), "gpu-0")).code, 403);
  gate.Open();
  EXPECT_EQ(binding.get(), 200);
  EXPECT_EQ(allocation.get(), 200);
  EXPECT_SOON_EQ(Used(), "10");
  EXPECT_SOON_EQ(replicas_.Leader().Metric("fedquota_holds"), 0);
}

TEST_F(Replicas, AnAllowanceCoversUnpublishedWritesUntilTheirWindowIsOver) {
  for (Replica& replica : replicas_.all()) {
    replicas_.Stop(replica, SIGTERM);
    replica.flags = replica.flags + Arguments{"--write-window", "8s", "--lease-duration", "3s"};
    replicas_.Start(replica);
  }
  Must(Create(Quota({{"cpu", "112"}})));
  Replica& leader = replicas_.Leader();
  KeepBusy();
  ASSERT_EQ(leader.Review(DirectReview("unpublished", 1))["allowed"], true);
  replicas_.Stop(leader, SIGKILL);

  Replica& successor = replicas_.Leader();
  EXPECT_GT(successor.Metric("fedquota_quota_held", Mine()), 1);
  EXPECT_EQ(Create(Binding("rest", 100)).code, 403);
  EXPECT_EQ(Create(Binding("most", 70)).message, "") << "an allowance is at most a quarter of the free room";
  EXPECT_SOON_EQ(successor.Metric("fedquota_quota_held", Mine()), 0);
  EXPECT_EQ(Create(Binding("rest", 30)).message, "");
}

TEST_F(Replicas, APausedLeaderGrantsNothingWhenItWakes) {
  Must(Create(Quota({{"cpu", "112"}})));
  Replica& paused = replicas_.Leader();
  KeepBusy();
  replicas_.Pause(paused);
  auto queued = std::async([&] {
    std::this_thread::sleep_for(5s);  // so that the socket's own patience outlasts the pause
    return paused.Review(DirectReview("late", 1));
  });
  Replica& successor = replicas_.Leader();
  ASSERT_NE(&successor, &paused);
  Must(Edit(Quota({{"cpu", "12"}})));
  replicas_.Resume(paused);
  EXPECT_NE(queued.get()["allowed"], true);
  EXPECT_EQ(paused.Review(DirectReview("later", 1))["status"]["code"], 403) << "it now forwards to its successor";
  EXPECT_EQ(paused.Metric("fedquota_leader"), 0);
}

TEST_F(Replicas, ALeaderCutOffFromTheApiGrantsNothing) {
  Relay network({api_.port()});
  const TempDir dir;
  for (Replica& replica : replicas_.all()) replicas_.Stop(replica, SIGTERM);
  Replica& isolated = replicas_.all().front();
  isolated.flags =
      isolated.flags + Arguments{"--kubeconfig", dir.Write("kubeconfig", api_.KubeconfigText("", network.port())),
                                 "--lease-duration", "3s"};
  replicas_.Start(isolated);
  Must(Create(Quota({{"cpu", "1000"}})));
  KeepBusy();
  network.SetBackends({});
  network.Silence();
  ASSERT_SOON_EQ(isolated.Metric("fedquota_leader"), 0);
  const auto post = [&](const Json& review) { return isolated.Review(review, "?timeout=1s"); };
  EXPECT_EQ(post(DirectReview("late", 1))["status"]["code"], 503);
  const Json stored = api_.Get(Here(Binding("busy-0", 1))).object;
  EXPECT_EQ(post(ReviewOf(With(stored, "spec: {clusters: []}"), stored))["allowed"], true)
      << "a shrink needs no leader";

  network.SetBackends({api_.port()});
  network.Cut();
  EXPECT_SOON_EQ(Create(Binding("after", 1)).code, 200);
}

// The first write of a ConfigMap lands, but its answer is lost.
class LosingTransport final : public kube::Transport {
 public:
  explicit LosingTransport(const std::string& kubeconfig)
      : real_(Connect(kube::LoadConfig(kubeconfig, "").value()).value()) {}

  kube::Result<std::unique_ptr<kube::Stream>> Open(const kube::Request& request, const std::stop_token& stop) override {
    kube::Result<std::unique_ptr<kube::Stream>> answer = real_->Open(request, stop);
    const bool claims = request.method == "PUT" && request.path.find("/configmaps/") != std::string::npos;
    if (claims && answer && (*answer)->code() == 200 && !lost.exchange(true)) return kube::Failure("no answer in time");
    return answer;
  }

  std::atomic<bool> lost = false;

 private:
  const std::shared_ptr<kube::Transport> real_;
};

using Takeover = NamespaceTest;

TEST_F(Takeover, HoldsAreInheritedThoughTheAnswerToTheClaimIsLost) {
  World predecessor;
  quota::Handover handover;
  handover.holds.emplace_back(
      quota::Hold::OfWrite(predecessor.replica().Read(predecessor.Prepare(Binding("in-flight", 8)).object), {},
                           quota::Until::kCharged, {}),
      0);
  ASSERT_TRUE(controller::HandoverMap(ns_, "lease").Write(api_.client(), "", "predecessor", handover));
  const auto transport = std::make_shared<LosingTransport>(api_.kubeconfig());
  const kube::Client client(transport);
  quota::MemoryStorage storage;
  const quota::Candidate self{"successor", "127.0.0.1:1", 2s};
  service::Service service(storage, {.election = self}, controller::Now());
  controller::Members members({{"", client}}, false);
  const controller::Controller controller(members, service, {{}, self, {ns_, "lease"}});
  ASSERT_SOON_EQ(service.leadership.Leads(controller::Now()), true);
  EXPECT_TRUE(transport->lost);
  EXPECT_EQ(service.reports.HoldCount(), 1);
}

}  // namespace
}  // namespace fedquota::test
