#include <gmock/gmock.h>

#include "tests/support/cluster.h"
#include "tests/support/timed_world.h"

namespace fedquota::test {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;
using testing::IsEmpty;

class Grants : public TimedWorld {
 protected:
  Grants() {
    Given({Budget("lab", "{}")});
    for (const char* name : {"team", "other"})
      Given({Budget(name, "{parent: lab, nominal: {cpu: 4}, borrowingLimit: {cpu: 0}}", name)});
  }

  // For team, on the second of March.
  static Json Raise(const std::string& name, const std::string& more) {
    return With(Grant(name, "{budget: team, start: '2027-03-02T00:00:00Z', end: '2027-03-03T00:00:00Z'}"),
                "spec: " + more);
  }
  int Room(const std::string& ns = "team") {
    int room = 0;
    while (Admit(InNamespace(Binding("probe", room + 1), ns), true).verdict.admitted()) ++room;
    return room;
  }
  quota::GrantStatus StatusOf(const std::string& name) { return service().reports.GrantUpdateOf(name).value().second; }
};

TEST_F(Grants, TheyAddUpFromTheirStartUntilJustBeforeTheirEnd) {
  Given({Raise("a", "{nominal: {cpu: 2}}"), Raise("b", "{nominal: {requests.cpu: 3}, end: '2027-03-04T00:00:00Z'}")});
  for (const auto& [time, room, phase] : {std::tuple{"2027-03-01T23:59:59Z", 4, "Pending"},
                                          {"2027-03-02T00:00:00Z", 9, "Active"},
                                          {"2027-03-02T23:59:59Z", 9, "Active"},
                                          {"2027-03-03T00:00:00Z", 7, "Expired"},
                                          {"2027-03-04T00:00:00Z", 4, "Expired"}}) {
    // No step of the controller is needed.
    api().now = Instant(std::chrono::seconds(SecondsOf(time)));
    EXPECT_EQ(Room(), room) << time;
    EXPECT_EQ(StatusOf("a").phase, phase) << time;
  }
}

TEST_F(Grants, FromMovesRoomAndNeverMoreThanThereIs) {
  Given({Raise("a", "{from: other, nominal: {cpu: 3}}")});
  EXPECT_THAT(Apply(Raise("b", "{from: other, nominal: {cpu: 2}}")).message,
              HasSubstr("spec.nominal.cpu: is more than the 1 that Budget other has left"));
  Given({Raise("b", "{from: other, nominal: {cpu: 4}, start: '2027-03-03T00:00:00Z', end: '2027-03-04T00:00:00Z'}")});
  PassTo("2027-03-02T12:00:00Z");
  EXPECT_EQ(Room(), 7);
  EXPECT_EQ(Room("other"), 1);
  EXPECT_EQ(replica().Figure(&quota::BudgetUsage::Row::owned, "lab"), "8");
  Given({With(Stored(Budget("other", "{}")), "spec: {nominal: {cpu: 2}}")});
  EXPECT_EQ(Room(), 6);
  EXPECT_THAT(StatusOf("a").message, HasSubstr("has only 2"));
}

TEST_F(Grants, OneThatIsAdmittedTakesAtOnceAndGivesOnlyWhenItIsSeen) {
  PassTo("2027-03-02T12:00:00Z");
  const Flight flight = Admit(Raise("a", "{from: other, nominal: {cpu: 3}}"));
  EXPECT_EQ(Room(), 4);
  EXPECT_EQ(Room("other"), 1);
  EXPECT_FALSE(Admit(Raise("b", "{from: other, nominal: {cpu: 3}}")).verdict.admitted());
  Commit(flight);
  Deliver();
  EXPECT_EQ(Room(), 7);
  Restart();
  Sync();
  EXPECT_EQ(Room(), 7) << "the store has it";
  Delete(flight.object);
  EXPECT_EQ(Room(), 4);
}

TEST_F(Grants, ItsStartWakesTheLineAndAfterItsEndTheExcessIsBorrowed) {
  for (const char* name : {"team", "other"})
    Given({Budget(name, "{parent: lab, nominal: {cpu: 4}, whenFull: Queue, reclaim: true}", name)});
  Given({Raise("a", "{nominal: {cpu: 4}}")});
  Submit(InNamespace(Job("own", 4), "other"));
  for (const char* name : {"first", "second"}) Submit(Preemptible(Job(name, 4)));
  EXPECT_THAT(Parked(), ElementsAre("second"));
  PassTo("2027-03-02T00:00:00Z");
  EXPECT_THAT(Parked(), IsEmpty());
  PassTo("2027-03-03T00:00:01Z");
  EXPECT_THAT(Running(), ElementsAre("first", "own", "second"));
  EXPECT_EQ(replica().Figure(&quota::BudgetUsage::Row::borrowed, "team"), "4");
  Finish("own", "other");
  Submit(InNamespace(Job("next", 4), "other"));
  EXPECT_THAT(Running(), ElementsAre("first", "next"));
}

TEST_F(Grants, HoursLetWorkGoOn) {
  Given({Budget("team", "{whenFull: Queue, hours: {limit: {nvidia.com/gpu: 40}}}", "team")});
  Pass(1s);
  Submit(GpuJob("a", 4));
  Pass(10h);
  Submit(GpuJob("b", 1));
  EXPECT_THAT(Parked(), ElementsAre("b"));
  Given({api().Dated(Raise("more", "{start: null, hours: {nvidia.com/gpu: 500}}"))});
  // The figures follow before the hours are next added up.
  EXPECT_EQ(HoursJson(PastOf("team").hours.value()).value("runsOutAt", ""), "2027-03-06T15:00:01Z");
  Pass(1s);
  EXPECT_THAT(Parked(), IsEmpty());
  EXPECT_EQ(PastOf("team").hours.value().limit.at("nvidia.com/gpu"), quota::Quantity::Of(540));
}

TEST_F(Grants, BadInputIsRefusedWithItsField) {
  for (const auto& [spec, field] :
       Strings{{"{nominal: {cpu: 1}, end: '2027-03-01T12:00:00Z'}", "spec.end: must be after the start"},
               {"{nominal: {cpu: 1}, end: null}", "spec.end"},
               {"{nominal: {cpu: 1}, start: tomorrow}", "spec.start"},
               {"{nominal: {cpu: '-1'}}", "spec.nominal.cpu"},
               {"{hours: {cpu: '-1'}}", "spec.hours.cpu"},
               {"{hours: {cpu: 1}, from: other}", "spec.hours.cpu: is more than the 0 hours"},
               {"{nominal: {cpu: 1}, from: team}", "spec.from"},
               {"{}", "needs nominal or hours"}})
    EXPECT_THAT(Apply(Raise("bad", spec)).message, HasSubstr(field)) << spec;
  EXPECT_THAT(Apply(Raise("a", "{nominal: {nvidia.com/gpus: 1}}")).warnings,
              testing::Contains(HasSubstr("nvidia.com/gpus")));
  EXPECT_THAT(Apply(Raise("b", "{budget: taem, nominal: {cpu: 1}}")).warnings,
              ElementsAre(HasSubstr("does not exist")));
}

}  // namespace
}  // namespace fedquota::test
