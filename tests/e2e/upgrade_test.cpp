// A released fedquota beside this one, through an upgrade and a rollback. FEDQUOTA_RELEASED_BIN names that program.

#include "tests/support/e2e.h"
#include "tests/support/works.h"

namespace fedquota::test {
namespace {

const char* ReleasedProgram() { return std::getenv("FEDQUOTA_RELEASED_BIN"); }

class Upgrade : public NamespaceTest {
 protected:
  Upgrade() {
    released_.program = ReleasedProgram();
    for (Replica* replica : {&released_, &current_}) {
      replica->flags = replica->Electing(ns_) + Arguments{"--lease-duration", "2s", "--shutdown-delay", "0s"};
    }
    Must(Create(Quota({{"cpu", "20"}})));
    Must(Create(Binding("stored", 2)));
  }

  bool Admits(const Replica& replica, const std::string& name, int cpu) const {
    return replica.Review(UnstoredReview(Binding(name, cpu)))["allowed"] == true;
  }

  Replica released_{api_};
  Replica current_{api_};
};

TEST_F(Upgrade, TheLeasePassesBothWaysWithHoldsInFlight) {
  Replica* leader = &released_;
  Replica* follower = &current_;
  leader->Start();
  ASSERT_SOON_EQ(leader->Metric("fedquota_leader"), 1);
  int held = 0;
  for (const int signal : {SIGTERM, SIGTERM, SIGKILL, SIGKILL}) {
    follower->Start();
    ASSERT_TRUE(Admits(*follower, "in-flight-" + std::to_string(held), 4)) << "the follower forwards it";
    held += 4;
    leader->Stop(signal);
    leader->Wipe();
    std::swap(leader, follower);
    ASSERT_SOON_EQ(leader->Metric("fedquota_leader"), 1);
    EXPECT_EQ(leader->Metric("fedquota_quota_held", Mine()), held);
    EXPECT_EQ(leader->Review(UnstoredReview(Binding("too-much", 19 - held)))["status"]["code"], 403);
  }
  EXPECT_TRUE(Admits(*leader, "rest", 2));
}

TEST_F(Upgrade, EachOpensTheOthersStoreWithItsHoldsAndListsOnlyWhatItReadsDifferently) {
  released_.flags = {};
  current_.flags = {"--data-dir", released_.data_dir()};
  released_.Start();
  ASSERT_TRUE(Admits(released_, "in-flight", 4));
  released_.Stop();
  for (Replica* replica : {&current_, &released_}) {
    replica->Start();
    EXPECT_EQ(replica->Metric("fedquota_quota_used", Mine()), 2);
    EXPECT_EQ(replica->Metric("fedquota_quota_held", Mine()), 4);
    for (const char* resource : {"resourceslices.", "customizations."}) {
      EXPECT_EQ(replica->Metric("fedquota_watch_lists_total", resource), 0) << resource;
    }
    replica->Stop();
  }
}

TEST_F(Upgrade, ARollbackIsNotUpsetByWorksInTheStoreOrInTheHandover) {
  Must(api_.Create(Named("v1", "Namespace", "karmada-es-m1")));
  const Json web = Deployment("web", 1);
  for (const Json& object : {Here(web), Here(BindingOf(web, {{"m1", 1}})), WorkOf(Deployment("web", 3), "m1", ns_)})
    Must(api_.Create(object));
  current_.Start();
  ASSERT_SOON_EQ(current_.Metric("fedquota_leader"), 1);
  EXPECT_EQ(current_.Metric("fedquota_quota_used", Mine()), 5);
  ASSERT_EQ(current_.Review(UnstoredReview(WorkOf(Deployment("web", 2), "m2", ns_)))["allowed"], true);
  ASSERT_TRUE(Admits(current_, "in-flight", 4));
  ASSERT_EQ(current_.Metric("fedquota_quota_held", Mine()), 6);
  current_.Stop(SIGKILL);

  released_.flags = released_.flags + Arguments{"--data-dir", current_.data_dir()};
  released_.Start();
  ASSERT_SOON_EQ(released_.Metric("fedquota_leader"), 1);
  EXPECT_EQ(released_.Metric("fedquota_quota_used", Mine()), 3);
  EXPECT_EQ(released_.Metric("fedquota_quota_held", Mine()), 4);
  EXPECT_SOON_EQ(Admits(released_, "rest", 13), true);
}

const testing::Environment* const kNeeds = SkipWithout("FEDQUOTA_RELEASED_BIN");

}  // namespace
}  // namespace fedquota::test
