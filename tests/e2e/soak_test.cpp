// Random writes through a real API server at three replicas, which are killed, paused and wiped meanwhile.
// scripts/soak sets the size and the seed; the defaults are the short run.

#include <future>
#include <random>

#include "tests/support/e2e.h"
#include "tests/support/overrun_checker.h"
#include "tests/support/replica_set.h"

namespace fedquota::test {
namespace {

constexpr int kClaimLimit = 8;
constexpr int kSlots = 4;
constexpr const char* kClaimKey = "count/resourceclaims.resource.k8s.io";
constexpr std::chrono::minutes kLongestRun{30};

int Setting(const char* name, int fallback) {
  const char* value = std::getenv(name);
  return value != nullptr ? std::stoi(value) : fallback;
}

class Soak : public NamespaceTest {
 protected:
  void Prepare(const Arguments& flags) {
    // The shorter window is safe here because no write is kept in flight for longer than the webhook's 10 s.
    replicas_.emplace(
        api_, 3, ns_,
        Arguments{"--lease-duration", "2s", "--write-window", "15s", "--shutdown-delay", "200ms"} + flags);
    // From always full to roomy enough for an allowance.
    for (const int limit : {20, 60, 100, 400}) {
      const std::string ns = ns_ + '-' + std::to_string(limit);
      Must(api_.Create(Named("v1", "Namespace", ns)));
      Must(api_.Create(
          InNamespace(Quota({{"cpu", std::to_string(limit)}, {kClaimKey, std::to_string(kClaimLimit)}}), ns)));
      limits_[ns] = limit;
    }
    for (int i = 0; i < 2; ++i) Must(api_.Create(Slice(Device(i), {{"slots", "16"}})));
    checker_.emplace(api_.client(), OverrunChecker::Limits{limits_, kClaimLimit, kSlots});
  }

  void TearDown() override { Unregister(api_); }

  std::string Device(unsigned number) const { return ns_ + "-nic-" + std::to_string(number); }

  Answer Write(int index) const {
    std::seed_seq seeds{seed_, index};
    std::mt19937 random(seeds);
    const auto below = [&](size_t bound) { return static_cast<int>(random() % bound); };
    const std::string& ns = std::next(limits_.begin(), below(limits_.size()))->first;
    const int choice = below(100);
    if (choice < 70) {
      const Json binding = InNamespace(Binding("b" + std::to_string(below(40)), {{"cpu", std::to_string(1 + below(2))}},
                                               {{"m1", below(4)}, {"m2", below(3)}}),
                                       ns);
      if (choice < 15) return api_.Delete(binding);
      const Answer resized = api_.Patch(binding, {{"spec", binding["spec"]}});
      return resized.code == 404 ? api_.Create(binding) : resized;
    }
    const int number = below(14);
    const Json claim = InNamespace(HintedClaim("c" + std::to_string(number), number % 3 == 0 ? "x" : "z"), ns);
    if (choice < 77) return api_.Delete(claim);
    const Json status =
        choice < 84 ? Yaml("allocation: null") : Allocated(claim, Device(below(2)), {{"slots", "1"}})["status"];
    const Answer allocated = api_.Patch(claim, {{"status", status}}, "status");
    return allocated.code == 404 ? api_.Create(claim) : allocated;
  }

  // Half of the faults strike the leader.
  void Strike(std::mt19937& random) {
    Replica& victim =
        random() % 2 == 0 ? replicas_->Leader() : *std::next(replicas_->all().begin(), static_cast<int>(random() % 3));
    const unsigned kind = random() % 4;
    if (kind == 0) {
      replicas_->Pause(victim);
      std::this_thread::sleep_for(std::chrono::milliseconds(500 + random() % 3000));
      replicas_->Resume(victim);
      return;
    }
    EXPECT_EQ(replicas_->Stop(victim, kind == 1 ? SIGTERM : SIGKILL), kind == 1 ? 0 : 128 + SIGKILL);
    if (kind == 2) victim.Wipe();
    replicas_->Start(victim);
  }

  const int seed_ = Setting("FEDQUOTA_SOAK_SEED", 1);
  std::map<std::string, int> limits_;
  std::optional<ReplicaSet> replicas_;
  std::optional<OverrunChecker> checker_;
};

TEST_F(Soak, NoMomentIsOverALimitAndTheEndIsExact) {
  const int writes = Setting("FEDQUOTA_SOAK_WRITES", 2500);
  const int faults = Setting("FEDQUOTA_SOAK_FAULTS", 5);
  Prepare({});
  const auto deadline = std::chrono::steady_clock::now() + kLongestRun;
  std::atomic<int> done = 0;
  auto load = std::async([&] {
    return InParallel(writes, 16, [&](int index) {
      const int code = std::chrono::steady_clock::now() < deadline ? Write(index).code : -1;
      ++done;
      return code;
    });
  });
  std::mt19937 random(seed_);
  for (int fault = 1; fault <= faults; ++fault) {
    Require(
        "the load", [&] { return done >= int64_t{writes} * fault / (faults + 2); }, kLongestRun);
    Strike(random);
  }
  Codes codes = load.get();
  std::cout << "seed " << seed_ << ", " << writes << " writes, " << faults
            << " faults; answers by code: " << testing::PrintToString(codes) << '\n';
  EXPECT_FALSE(codes.contains(-1)) << "the run was cut short";
  EXPECT_GT(codes[200], writes / 4);
  EXPECT_GT(codes[403], writes / 20);

  for (const auto& limit : limits_) {
    const std::string& ns = limit.first;
    int cpu = 0;
    for (const Json& binding : api_.List(InNamespace(Binding("", 1), ns))) cpu += OverrunChecker::CpuOf(binding);
    const Json recount = {{"cpu", std::to_string(cpu)},
                          {kClaimKey, std::to_string(api_.List(InNamespace(Claim("", ""), ns)).size())}};
    EXPECT_SOON_EQ(At(api_.Get(InNamespace(Quota({}), ns)).object, {"status", "overallUsed"}), recount);
    EXPECT_SOON_EQ(checker_->Cpu(ns), cpu) << "the checker has seen the whole stream";
  }
  for (Replica& replica : replicas_->all()) EXPECT_SOON_EQ(replica.Metric("fedquota_holds"), 0);
  EXPECT_SOON_EQ(replicas_->Leader().Metric("fedquota_quota_held"), 0);
  EXPECT_THAT(checker_->Findings(), testing::IsEmpty());
  std::cout << "the checker followed " << checker_->events() << " stored changes\n";
}

TEST_F(Soak, TheCheckerFiresWhenHoldsAreSwitchedOff) {
  Prepare({"--unsafe-skip-holds"});
  InParallel(20000, 32, [&](int index) { return checker_->Findings().empty() ? Write(index).code : 0; });
  ASSERT_THAT(checker_->Findings(), testing::Contains(HasSubstr("over")));
  std::cout << "as it should, the checker found: " << checker_->Findings().front() << '\n';
}

}  // namespace
}  // namespace fedquota::test
