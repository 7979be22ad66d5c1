#include <gmock/gmock.h>

#include "tests/support/pods.h"
#include "tests/support/scheduler.h"
#include "tests/support/timed_world.h"
#include "tests/support/works.h"

namespace fedquota::test {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;
using testing::IsEmpty;

class RunTimes : public TimedWorld {
 protected:
  void Limit(const std::string& more = "{}") {
    Given({With(Budget("team", "{nominal: {cpu: 8}, whenFull: Queue, startTimeout: 0s}", "team"), "spec: " + more)});
  }
  Json DeadlineOf(const std::string& name) { return Stored(Job(name, 1))["spec"]["activeDeadlineSeconds"]; }
  Json LatestStarts() {
    Json starts = Json::object();
    for (const auto& place : service().dispatch.PlacesIn("team")) {
      const Json item = service().dispatch.ListingOf(place, now());
      starts[TextAt(item, {"name"})] = item["latestStart"];
    }
    return starts;
  }
};

TEST_F(RunTimes, WorkPassesSavedRoomOnlyIfItEndsBeforeThatIsComplete) {
  Limit();
  Submit(Lasting(Job("a", 4), "75m"));
  Submit(Job("b", 8));
  Pass(15min);
  Submit(Lasting(Job("d", 4), "61m"));
  Submit(Job("endless", 1));
  Submit(Lasting(Job("c", 4), "60m"));
  EXPECT_THAT(Running(), ElementsAre("a", "c"));
  Finish("c");
  Pass(1s);
  Submit(With(Job("e", 4), "spec: {activeDeadlineSeconds: 600}"));
  EXPECT_THAT(Running(), ElementsAre("a", "e"));
}

TEST_F(RunTimes, NothingPassesIfSomethingInTheWayHasNoLimit) {
  Limit();
  Submit(Job("a", 4));
  Submit(Job("b", 8));
  Pass(15min);
  Submit(Lasting(Job("c", 4), "1m"));
  EXPECT_THAT(Running(), ElementsAre("a"));
}

TEST_F(RunTimes, TheLineShowsEachLatestStartThatIsKnown) {
  Limit();
  for (const Json& job : {Lasting(Job("a", 8), "1h"), Lasting(Job("b", 8), "2h"), Job("c", 8), Job("d", 8)})
    Submit(job);
  EXPECT_EQ(LatestStarts(), Yaml("{b: '2027-03-01T01:00:00Z', c: '2027-03-01T03:00:00Z', d: null}"));
}

TEST_F(RunTimes, AJobThatReachesItsLimitGetsADeadlineAndAnEvent) {
  Limit("{maxRunTime: 2h}");
  Submit(Lasting(Job("short", 1), "1h"));
  EXPECT_THAT(Submit(Lasting(Job("long", 1), "9h")).warnings, ElementsAre(HasSubstr("ended after 2h")));
  Submit(Deployment("service", 1));
  Pass(1h - 1s);
  EXPECT_EQ(DeadlineOf("short"), nullptr);
  Pass(1s);
  EXPECT_EQ(DeadlineOf("short"), 3600);
  EXPECT_EQ(DeadlineOf("long"), nullptr);
  Pass(1h);
  EXPECT_EQ(DeadlineOf("long"), 7200);
  EXPECT_THAT(Told("RunTimeExceeded"), testing::Contains(HasSubstr("long: It has reached its run-time limit of 2h")));
  Pass(24h);
  EXPECT_THAT(Running(), testing::Contains("service"));
}

TEST_F(RunTimes, TimeInTheLineIsNoRunTime) {
  Limit("{maxRunTime: 2h}");
  Submit(Deployment("service", 8));
  Submit(Job("a", 8));
  Pass(5h);
  Delete(Stored(Unplaced(Deployment("service", 8))));
  Delete(Deployment("service", 8));
  Pass(1s);
  Pass(2h - 2s);
  EXPECT_EQ(DeadlineOf("a"), nullptr);
  Restart();
  Sync();
  Pass(3s);
  EXPECT_EQ(DeadlineOf("a"), 7200) << "the store knows when it was placed";
}

TEST_F(RunTimes, WorkThatIgnoresItsDeadlineIsStoppedForGoodAndKeepsItsVolumes) {
  Limit("{maxRunTime: 1h}");
  Submit(Mounting(Job("a", 8), "data"), "Divided", "{propagateDeps: true}");
  Submit(Job("b", 8));
  Pass(1h);
  for (int i = 0; i < 30; ++i) Pass(4s);
  EXPECT_THAT(Running(), ElementsAre("b"));
  EXPECT_THAT(PlacementOf(BindingFor("a")), testing::Not(IsEmpty())) << "so Karmada keeps its claim";
  Finish("b");
  Pass(1min);
  EXPECT_THAT(Running(), IsEmpty());
}

TEST_F(RunTimes, TheLimitHoldsWhileAnyCopyRunsWhateverTheTemplateSays) {
  Limit("{maxRunTime: 1h, whenFull: Refuse}");
  const Json paused = With(Job("paused", 1), "spec: {suspend: true}");
  const Json overridden = With(Job("overridden", 1), "spec: {suspend: true}");
  for (const Json& job : {Job("merged", 1), Job("failed", 1), paused, overridden}) Submit(job);
  const std::string failed = "conditions: [{type: Failed, status: 'True'}]";
  for (const Json& work : {WorkOf(Job("merged", 1), "m1"), Reporting(WorkOf(Job("failed", 1), "m1"), failed),
                           WorkOf(paused, "m1"), Overridden(WorkOf(overridden, "m1"), "spec: {suspend: false}")})
    Force(work);
  for (const char* name : {"merged", "failed"}) Force(With(Stored(Job(name, 1)), "status: {" + failed + '}'));
  Pass(1h);
  for (const char* name : {"merged", "overridden"}) EXPECT_EQ(DeadlineOf(name), 3600) << name;
  for (const char* name : {"failed", "paused"}) EXPECT_EQ(DeadlineOf(name), nullptr) << name;
}

TEST_F(RunTimes, ANewRunHasANewClock) {
  Limit("{maxRunTime: 1h}");
  for (const char* name : {"again", "namesake"}) Submit(Job(name, 1));
  const Json work = api().Dated(WorkOf(Job("again", 1), "m1"));
  const std::string complete = "conditions: [{type: Complete, status: 'True'}]";
  for (const Json& object : {Reporting(work, complete), With(Stored(Job("again", 1)), "status: {" + complete + '}')})
    Force(object);
  Pass(50min);
  for (const Json& object : {With(Stored(work), "status: null"), With(Stored(Job("again", 1)), "status: null")})
    Force(object);
  // No watch shows that this Job is deleted and made again.
  api().Erase(Stored(Job("namesake", 1)));
  api().Put(api().Dated(Job("namesake", 1)));
  Relist("jobs.batch");
  Pass(1h - 1s);
  EXPECT_THAT(Told("RunTimeExceeded"), IsEmpty());
  Pass(1s);
  for (const char* name : {"again", "namesake"}) EXPECT_EQ(DeadlineOf(name), 3600) << name;
}

TEST_F(RunTimes, ALimitThatCannotBeReadIsRefused) {
  Limit();
  for (const char* limit : {"soon", "-1h", "0s"})
    EXPECT_THAT(Submit(Lasting(Job("a", 1), limit)).message, HasSubstr("fedquota.io/max-run-time")) << limit;
}

}  // namespace
}  // namespace fedquota::test
