#include <fmt/format.h>

#include "base/time.h"
#include "tests/support/budgets.h"
#include "tests/support/e2e.h"
#include "tests/support/replica_set.h"

namespace fedquota::test {
namespace {

using std::chrono::system_clock;

std::string InSeconds(int seconds) { return FormatSeconds(system_clock::to_time_t(system_clock::now()) + seconds); }

// The test's namespace is under a Budget of its name, and there are two replicas.
class Hours : public NamespaceTest {
 protected:
  Hours() {
    api_.InstallBudgetCrds();
    Must(api_.Patch(TeamNamespace(ns_, ""), TeamNamespace(ns_, ns_)));
    replicas_.emplace(api_, 2, ns_, Arguments{"--shutdown-delay", "0", "--lease-duration", "2s"});
  }
  void TearDown() override { Unregister(api_); }

  void Limit(const std::string& spec) {
    Must(api_.Create(Budget(ns_, spec, ns_)));
    Require("the Budget's status", [&] { return Status().contains("used"); });
  }
  Json Status() const { return Must(api_.Get(Budget(ns_, "{}"))).value("status", Json::object()); }
  // In CPU-seconds, from what is stored.
  double Logged() const {
    double hours = 0;
    for (const Json& log : api_.List(Named("fedquota.io/v1alpha1", "HourLog", ""))) {
      for (const Json& piece : ItemsAt(log, {"spec", "budgets"})) {
        if (piece["name"] == ns_ && piece["hours"].contains("requests.cpu"))
          hours += piece["hours"]["requests.cpu"][0].get<double>();
      }
    }
    return hours * 3600;
  }
  void AwaitLog() const {
    const double before = Logged();
    Require("the next HourLog", [&] { return Logged() > before; });
  }
  Outcome Ask(const Arguments& arguments) const {
    return RunFedquota(arguments + Arguments{"-n", ns_, "--kubeconfig", api_.kubeconfig()});
  }

  std::optional<ReplicaSet> replicas_;
};

TEST_F(Hours, TheyAreExactThroughCrashesLostDisksAnOutageAndFalseClocks) {
  Limit("{hours: {period: Year, limit: {cpu: 1000}}}");
  ASSERT_SOON_EQ(Create(Binding("work", 10)).code, 200);
  const auto began = system_clock::now();
  AwaitLog();
  for (const int signal : {SIGKILL, SIGTERM}) {
    Replica& leader = replicas_->Leader();
    replicas_->Stop(leader, signal);
    leader.Wipe();
    replicas_->Start(leader);
    AwaitLog();
  }
  // All come back with no disk, and with clocks that are one and three hours ahead.
  const TempDir dir;
  for (Replica& replica : replicas_->all()) replicas_->Stop(replica, SIGKILL);
  std::this_thread::sleep_for(6s);
  for (const char* offset = "+1h"; Replica & replica : replicas_->all()) {
    replica.Wipe();
    replica.environment = FalseClock(dir.Write(offset, offset));
    replicas_->Start(replica);
    offset = "+3h";
  }
  AwaitLog();
  Replica& leader = replicas_->Leader();
  replicas_->Stop(leader, SIGKILL);
  replicas_->Start(leader);
  AwaitLog();
  for (const char* file : {"+1h", "+3h"}) dir.Write(file, "+20d");
  AwaitLog();
  Must(Delete(Binding("work", 10)));
  const double seconds = std::chrono::duration<double>(system_clock::now() - began).count();
  AwaitLog();
  std::this_thread::sleep_for(5s);
  std::cout << fmt::format("it ran for {:.2f} s, and {:.2f} s are logged\n", seconds, Logged() / 10);
  EXPECT_NEAR(Logged() / 10, seconds, 3);
  EXPECT_NEAR(std::stod(TextAt(Status(), {"hours", "spent", "cpu"})) * 3600, Logged(), 0.1);
}

TEST_F(Hours, TheyRunOutAndTheGrantThatExplainPrintsLetsWorkIn) {
  RegisterMutating(api_, replicas_->port());
  Limit("{whenFull: Queue, nominal: {cpu: 100}, hours: {limit: {cpu: '0.1'}}}");
  ASSERT_SOON_EQ(Create(Binding("work", 90)).code, 200);
  ASSERT_SOON_EQ(TextAt(Status(), {"hours", "left", "cpu"}), "0");
  const Json more = Unplaced(Job("more", 12));
  Must(Create(Job("more", 12)));
  ASSERT_TRUE(IsParked(Must(Create(more))));
  EXPECT_THAT(Ask({"usage"}).out, testing::ContainsRegex(ns_ + " +cpu +0.1 .* has run out"));
  EXPECT_SOON_EQ(TextAt(api_.Get(Here(Named("fedquota.io/v1alpha1", "BudgetView", ns_))).object, {"hoursLeft", "cpu"}),
                 "0");
  EXPECT_EQ(replicas_->Leader().Metric("fedquota_budget_time_limit_seconds", "budget=\"" + ns_ + '"'), 360);

  const std::string explained = Ask({"explain", "job/more"}).out;
  const size_t grant = explained.find("---\n");
  ASSERT_NE(grant, std::string::npos) << explained;
  EXPECT_EQ(Yaml(explained.substr(grant))["spec"]["nominal"], Yaml("cpu: '2'"));
  const Outcome applied = api_.Kubectl({"apply", "-f", "-"}, explained.substr(grant));
  ASSERT_EQ(applied.code, 0) << applied.err;
  EXPECT_SOON_EQ(IsParked(api_.Get(Here(more)).object), false);
}

TEST_F(Hours, AGrantBeginsAndEndsByItselfAtEachReplica) {
  Limit("{nominal: {cpu: 2}}");
  const Json grant =
      Grant(ns_, fmt::format("{{budget: {}, nominal: {{cpu: '400'}}, start: '{}', end: '{}', reason: deadline}}", ns_,
                             InSeconds(4), InSeconds(9)));
  Must(api_.Create(grant));
  const auto phase = [&] { return TextAt(api_.Get(grant).object, {"status", "phase"}); };
  ASSERT_SOON_EQ(phase(), "Pending");
  EXPECT_EQ(Create(Binding("early", 3)).code, 403);
  ASSERT_SOON_EQ(phase(), "Active");
  EXPECT_THAT(api_.Kubectl({"get", "grants"}).out, testing::ContainsRegex(ns_ + " +" + ns_ + " .*Active"));
  // A steady load earns an allowance, which must end with the Grant.
  const auto end = ParseTimestamp(TextAt(grant, {"spec", "end"})).value();
  int admitted = 0;
  for (; system_clock::now() < end - 300ms && admitted < 200; std::this_thread::sleep_for(25ms))
    Must(Create(Binding("b" + std::to_string(admitted++), 1)));
  ASSERT_GT(admitted, 2);
  std::this_thread::sleep_until(end + 50ms);
  for (const Replica& replica : replicas_->all())
    EXPECT_EQ(replica.Review(UnstoredReview(Binding("late", 1)))["allowed"], false);
  EXPECT_SOON_EQ(phase(), "Expired");
  EXPECT_SOON_EQ(TextAt(Status(), {"used", "cpu"}), std::to_string(admitted));
}

TEST_F(Hours, BadInputIsRefusedWithItsField) {
  Limit("{nominal: {cpu: 2}}");
  const auto grant = [&](const std::string& more) {
    return With(Grant("bad", "{budget: other, nominal: {cpu: '1'}, end: '" + InSeconds(600) + "'}"), "spec: " + more);
  };
  for (const auto& [object, field] :
       {std::pair{Budget("bad", "hours: {timeZone: Mars/Base, limit: {cpu: 1}}"), "spec.hours.timeZone"},
        {Budget("bad", "hours: {limit: {cpu: '-1'}}"), "spec.hours.limit.cpu"},
        {grant("{start: '" + InSeconds(900) + "'}"), "spec.end"},
        {grant("{nominal: {cpu: '-1'}}"), "spec.nominal.cpu"},
        {grant("{nominal: {cpu: '3'}, from: " + ns_ + '}'), "spec.nominal.cpu"}}) {
    const Answer answer = api_.Create(object);
    EXPECT_EQ(answer.code, 422) << object;
    EXPECT_THAT(answer.message, HasSubstr(field));
  }
  EXPECT_THAT(api_.Kubectl({"create", "--dry-run=server", "-f", "-"},
                           Budget("odd", "hours: {limit: {nvidia.com/gpus: 5}}").dump())
                  .err,
              testing::ContainsRegex("Warning: .*nvidia.com/gpus"));
}

}  // namespace
}  // namespace fedquota::test
