// Random writes that commit, fail or hang, with late watch events, relists and crashes. The guarantees are checked at
// every step against figures that are worked out here from the stored objects alone.

#include <gtest/gtest.h>

#include <random>

#include "base/json.h"
#include "tests/support/waiting.h"
#include "tests/support/world.h"

namespace fedquota::test {
namespace {

constexpr int kCpuLimit = 24;
constexpr int kClaimLimit = 7;
constexpr int kSlots = 3;
constexpr const char* kClaims = "nic.deviceclass.resource.k8s.io/devices";

int Number(const Json& object, JsonPath path) { return std::stoi(TextAt(object, path)); }

class Simulation {
 public:
  Simulation(unsigned seed, quota::LedgerOptions options) : random_(seed), world_(options) {
    world_.Force(Quota({{"cpu", std::to_string(kCpuLimit)}, {kClaims, std::to_string(kClaimLimit)}}));
    for (const char* cluster : {"m1", "m2"}) world_.Force(World::On(cluster, Slice("nic", {{"slots", "16"}})));
  }

  // Returns the first broken guarantee, or nothing.
  std::string Run(int steps) {
    for (int step = 0; step < steps && broken_.empty(); ++step) {
      Step();
      CheckNeverOver();
      if (step % 60 == 59) CheckExactWhenSettled();
    }
    CheckExactWhenSettled();
    return broken_;
  }

  int admitted = 0;
  int denied = 0;

 private:
  struct Pending {
    World::Flight flight;
    Instant admitted_at;
  };

  int Below(size_t bound) { return static_cast<int>(random_() % bound); }
  void Expect(bool holds, const std::string& guarantee) {
    if (!holds && broken_.empty()) broken_ = guarantee;
  }

  int PodCpu(const Json& binding) const {
    const Json& resource = binding["spec"]["resource"];
    const Json workload = resource["kind"] == "Deployment" ? world_.Stored(Deployment(resource["name"], 1)) : Json();
    if (workload.is_null()) return Number(binding, {"spec", "replicaRequirements", "resourceRequest", "cpu"});
    return Number(workload["spec"]["template"]["spec"]["containers"][0], {"resources", "requests", "cpu"});
  }

  int Cpu(const Json& binding) const {
    int replicas = 0;
    for (const Json& cluster : binding["spec"]["clusters"]) replicas += cluster["replicas"].get<int>();
    return replicas * PodCpu(binding);
  }

  int TrueCpu() const {
    int cpu = 0;
    for (const Json& binding : world_.All("ResourceBinding")) cpu += Cpu(binding);
    return cpu;
  }

  // A template keeps its replica count, so that no edit is the two-write resize that may pass over the limit. Its
  // binding's own figure is 0, so that deleting the template is no growth.
  Json RandomWrite() {
    const std::string name(1, static_cast<char>('a' + Below(4)));
    switch (Below(5)) {
      case 0:
        return Deployment(name, 2, std::to_string(1 + Below(3)).c_str());
      case 1:
        return BindingOf(Deployment(name, 2), Below(2) == 0 ? Clusters{{"m1", 2}} : Clusters{{"m1", 2}, {"m2", 2}},
                         "Duplicated", "0");
      case 2:
        return Binding(name, {{"cpu", std::to_string(1 + Below(3))}}, {{"m1", Below(4)}, {"m2", Below(3)}});
      default:
        break;
    }
    const int number = Below(6);
    const Json claim =
        World::On(Below(2) == 0 ? "m1" : "m2",
                  HintedClaim("c" + std::to_string(number), number < 4 ? "x" : "z", std::to_string(kSlots)));
    return world_.Stored(claim).is_null() || Below(5) == 0 ? claim : Allocated(claim, "nic", {{"slots", "1"}});
  }

  void Begin() {
    const Json object = RandomWrite();
    const bool dry_run = Below(10) == 0;
    const size_t holds = world_.ledger().HoldCount();
    const World::Flight flight = world_.Admit(object, dry_run);
    const bool passed = flight.verdict.admitted();
    ++(passed ? admitted : denied);
    Expect((passed && !dry_run) || world_.ledger().HoldCount() == holds, "a refusal or a dry run left a hold");
    if (object["kind"] == "ResourceBinding" && !flight.old.is_null() && object["spec"]["resource"]["kind"] == "Farm") {
      Expect(passed || Cpu(object) > Cpu(flight.old) || flight.verdict.outcome != quota::Outcome::kDenied,
             "a write that did not grow was denied");
    }
    Expect(
        flight.verdict.outcome != quota::Outcome::kDenied || flight.verdict.message.find("used: ") != std::string::npos,
        "a denial was not explained");
    if (!passed || dry_run) return;
    const std::string held = world_.Held();
    if (Below(6) == 0 && !flight.old.is_null()) {
      Expect(world_.Admit(object).verdict.admitted() && world_.Held() == held, "a retry was charged again");
    }
    pending_.push_back({flight, world_.now()});
  }

  // A review can be delayed until its object has changed or gone.
  void ReviewLate() {
    if (delayed_.size() < 4) return delayed_.push_back(world_.Prepare(RandomWrite()));
    const auto chosen = delayed_.begin() + Below(delayed_.size());
    const World::Flight flight = world_.Review(*chosen);
    delayed_.erase(chosen);
    if (flight.verdict.admitted()) pending_.push_back({flight, world_.now()});
  }

  void Step() {
    const int choice = Below(100);
    const std::vector<std::string> sources = world_.SourceIds();
    if (choice < 28) {
      Begin();
    } else if (choice < 38) {
      ReviewLate();
    } else if (choice < 64 && !pending_.empty()) {
      const auto ended = pending_.begin() + Below(pending_.size());
      if (Below(5) != 0 && world_.now() - ended->admitted_at < 60s) world_.Commit(ended->flight);
      pending_.erase(ended);
    } else if (choice < 86) {
      for (int i = Below(4); i >= 0; --i) world_.DeliverOne(sources[Below(sources.size())]);
    } else if (choice < 92) {
      world_.Delete(RandomWrite(), false);
    } else if (choice < 96) {
      world_.Advance(std::chrono::seconds(Below(40)));
    } else if (choice < 98) {
      world_.Relist(sources[Below(sources.size())]);
    } else {
      world_.Restart();
      world_.Sync();
    }
  }

  void CheckNeverOver() {
    Expect(TrueCpu() <= kCpuLimit, "CPU is over its limit");
    const std::vector<Json> claims = world_.All("ResourceClaim");
    Expect(std::ssize(claims) <= kClaimLimit, "claims are over their limit");
    std::map<std::string, std::map<std::string, int>> holders;  // by cluster and context
    for (const Json& claim : claims) {
      if (claim.contains("status"))
        ++holders[claim["metadata"]["clusterName"]]
                 [claim["spec"]["devices"]["config"][0]["opaque"]["parameters"]["context"]];
    }
    for (const auto& [cluster, contexts] : holders) {
      Expect(contexts.size() == 1 && contexts.begin()->second <= kSlots, "a device is mixed or over");
    }
  }

  void CheckExactWhenSettled() {
    pending_.clear();
    world_.Deliver();
    world_.Advance(10min);
    Expect(world_.ledger().HoldCount() == 0, "a hold leaked");
    Expect(world_.ledger().Recount() == 0, "the totals drifted");
    const int cpu = TrueCpu();
    const std::string truth = std::to_string(cpu) + ' ' + std::to_string(world_.All("ResourceClaim").size());
    Expect(world_.Used() + ' ' + world_.Used(kClaims) == truth, "usage is not what is stored");
    Expect(world_.Admit(Binding("probe", kCpuLimit - cpu), true).verdict.admitted(), "what fits was refused");
    Expect(!world_.Admit(Binding("probe", kCpuLimit - cpu + 1), true).verdict.admitted(),
           "what does not fit was admitted");
    if (Below(3) != 0) return;
    world_.Restart(true);
    world_.Sync();
    Expect(world_.Used() + ' ' + world_.Used(kClaims) == truth, "a rebuilt store differs");
  }

  std::mt19937 random_;
  World world_;
  std::vector<Pending> pending_;
  std::vector<World::Flight> delayed_;
  std::string broken_;
};

TEST(Simulation, TheGuaranteesHoldAtEveryStep) {
  const char* wanted = std::getenv("FEDQUOTA_SIMULATION_SEEDS");
  const unsigned seeds = wanted != nullptr ? std::stoul(wanted) : 20;
  int admitted = 0;
  int denied = 0;
  for (unsigned seed = 1; seed <= seeds; ++seed) {
    Simulation simulation(seed, {});
    ASSERT_EQ(simulation.Run(600), "") << "seed " << seed;
    admitted += simulation.admitted;
    denied += simulation.denied;
  }
  EXPECT_GT(denied, admitted / 10) << "the limits must be pressed on";
  EXPECT_GT(admitted, denied / 10);
}

TEST(Simulation, ItNoticesWhenHoldsAreSwitchedOff) {
  const std::string broken = Simulation(1, {.unsafe_skip_holds = true}).Run(3000);
  EXPECT_NE(broken.find("over"), std::string::npos) << broken;
}

}  // namespace
}  // namespace fedquota::test
