#include "tests/simulation/simulation.h"

#include <gmock/gmock.h>

#include "tests/support/process.h"

namespace fedquota::test {

namespace {

using quota::Defect;
using testing::HasSubstr;

constexpr unsigned kDefaultSeeds = 8;
constexpr int kRounds = 2;

// The first guarantee that a seed breaks, with that seed.
std::string FirstBreak(int nodes, Defect defect, std::map<std::string, int>& counts) {
  const unsigned first = Setting("FEDQUOTA_SIMULATION_FIRST_SEED", 1);
  const unsigned end = first + Setting("FEDQUOTA_SIMULATION_SEEDS", kDefaultSeeds);
  for (unsigned seed = first; seed < end; ++seed) {
    Simulation simulation(seed, nodes, defect);
    if (const std::string broken = simulation.Run(kRounds); !broken.empty())
      return "seed " + std::to_string(seed) + ": " + broken;
    for (const auto& [what, count] : simulation.counts) counts[what] += count;
  }
  std::cout << "seeds " << first << " to " << end - 1 << ": " << testing::PrintToString(counts) << '\n';
  return "";
}

void ExpectGuarantees(int nodes) {
  std::map<std::string, int> counts;
  ASSERT_EQ(FirstBreak(nodes, Defect::kNone, counts), "");
  EXPECT_GT(counts["denied"], counts["admitted"] / 10) << "the limits must be pressed on";
  EXPECT_GT(counts["admitted"], counts["undecided"]);
  EXPECT_GT(counts["leaders struck"], 0);
  for (const char* what : {"edits of the tree", "Jobs parked", "Jobs taken back", "Jobs that ran", "pods admitted",
                           "pods refused", "pods unchecked", "members cut off", "rollouts under way"})
    EXPECT_GT(counts[what], 0) << what;
}

std::string Noticed(Defect defect) {
  std::map<std::string, int> counts;
  std::string broken = FirstBreak(3, defect, counts);
  std::cout << broken << '\n';
  return broken;
}

TEST(Simulation, OneProcessKeepsTheGuaranteesAtEveryStep) { ExpectGuarantees(1); }
TEST(Simulation, ThreeReplicasKeepTheGuaranteesAtEveryStep) { ExpectGuarantees(3); }

TEST(Simulation, ItNoticesWhenHoldsAreSwitchedOff) { EXPECT_THAT(Noticed(Defect::kSkipsHolds), HasSubstr("over")); }
TEST(Simulation, ItNoticesWhenASuccessorForgetsASharedAllowance) {
  EXPECT_THAT(Noticed(Defect::kForgetsSharedAllowance), HasSubstr("over"));
}

TEST(Simulation, ItNoticesWhenOne404IsBelieved) { EXPECT_THAT(Noticed(Defect::kTrustsNotFound), HasSubstr("over")); }
TEST(Simulation, ItNoticesWhenAVanishedObjectLendsRoomToItsNamesake) {
  EXPECT_THAT(Noticed(Defect::kLendsToNamesake), HasSubstr("over"));
}
TEST(Simulation, ItNoticesWhenATakeoversListsCostTheLease) {
  // A run ends at its first break, which may be another. Seed 1 first meets the gap that docs/members.md describes: a
  // successor that has missed a claim on a member which is cut off.
  std::string broken;
  for (unsigned seed = 1; seed <= kDefaultSeeds && broken.find("no replica decides") == std::string::npos; ++seed) {
    broken = Simulation(seed, 3, Defect::kListsBlockLease).Run(kRounds);
    std::cout << "seed " << seed << ": " << broken << '\n';
  }
  EXPECT_THAT(broken, HasSubstr("no replica decides"));
}

}  // namespace

}  // namespace fedquota::test
