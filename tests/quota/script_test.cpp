#include "tests/support/pricing.h"
#include "tests/support/world.h"

namespace fedquota::test {
namespace {

using testing::HasSubstr;

Json Widget() {
  Json widget = Named("example.com/v1", "Widget", "w");
  widget["spec"] = Deployment("w", 3, "2")["spec"];
  return widget;
}

// Time passes only as the script looks at the clock, so the limit is reached the same way on any machine.
Priced RunOnWidget(const std::string& get_replicas, const std::string& get_components = "") {
  quota::Scripts scripts;
  scripts.Add({"example.com/v1", "Widget", get_replicas, get_components});
  Instant now;
  return Priced(Widget(), scripts, [&] { return now += std::chrono::microseconds(10); });
}

Priced RunBody(const std::string& body) {
  return RunOnWidget("local kube = require('kube') function GetReplicas(obj) " + body + " end");
}

TEST(Scripts, GetReplicasAndTheKubeModule) {
  EXPECT_EQ(RunBody("return obj.spec.replicas, kube.accuratePodRequirements(obj.spec.template)")({"cpu", "pods"}),
            "6 3");
  EXPECT_EQ(RunBody("return 1, {resourceRequest = {memory = kube.resourceAdd('1Gi', nil, '512Mi')}}")({"memory"}),
            "1536Mi");
  EXPECT_EQ(RunBody("return kube.getResourceQuantity('2k'), {resourceRequest = {cpu = 0.5}}")({"cpu"}), "1k");
  EXPECT_EQ(RunBody("return #kube.getPodDependencies({spec = {volumes = {{secret = {secretName = 's'}}}, "
                    "serviceAccountName = 'a'}}, 'n')")({"pods"}),
            "2");
  EXPECT_EQ(RunBody("return tonumber(string.match('replicas=12', '^%a+=(%d+)$')), {}")({"pods"}), "12");
}

TEST(Scripts, GetComponentsComesFirst) {
  const std::string replicas = "function GetReplicas(obj) return 9 end";
  EXPECT_EQ(RunOnWidget(replicas, R"(function GetComponents(obj)
      return {{name = 'a', replicas = 2, replicaRequirements = {resourceRequest = {cpu = '3'}}}, {name = 'b', replicas = 1}}
    end)")({"cpu", "pods"}),
            "6 3");
  EXPECT_EQ(RunOnWidget(replicas, "function GetComponents(obj) return nil end")({"pods"}), "9");
}

TEST(Scripts, AFailureIsNamed) {
  const Strings failures = {
      {"return obj.spec.missing.field", "attempt to index field 'missing'"},
      {"return (", "script:1:"},
      {"return nil", "replicas: is required"},
      {"return -1", "is not a whole number of 0 or more"},
      {"return 1, {resourceRequest = {cpu = 'many'}}", "requirements.resourceRequest.cpu: \"many\""},
      {"return 0/0", "not finite"},
      {"local t = {} t.t = t return 1, t", "contains itself"},
      {"local t = {} for i = 1, 40 do t = {t, t} end return 1, t", "too large"},
      {"error({})", "no message"},
      {"while true do end", "ran for more than 250 ms"},
      {"while true do pcall(function() while true do end end) end", "ran for more than 250 ms"},
      {"local s = 'x' while true do s = s .. s end", "more than 32 MiB"},
      {"return #string.rep('', 2^31 - 1)", "repeated too often"},
      {"return string.rep('a', 9000):find('a*a*a*a*b')", "too costly"},
      {"local function f() return 1 + f() end return f()", "stack overflow"},
      {"return io.open('x')", "global 'io'"},
      {"return os.time()", "global 'os'"},
      {"return require('os')", "module 'os' is not available"},
      {"return loadstring('return 1')()", "global 'loadstring'"},
      {"return dofile('x')", "global 'dofile'"}};
  for (const auto& [body, cause] : failures) {
    const Priced priced = RunBody(body);
    EXPECT_FALSE(priced.reading.object.As<quota::Workload>()->priced) << body;
    EXPECT_THAT(priced.Warnings(), HasSubstr(cause)) << body;
  }
}

TEST(Scripts, AScriptRaisesABuiltInRuleAndAFailedOneLeavesThatOrElseTheBinding) {
  World world;
  const auto script = [](const std::string& body) {
    return Customization("apps/v1", "Deployment", {{"replicaResource", "function GetReplicas(obj) " + body + " end"}});
  };
  const Json web = Deployment("web", 2, "1");
  world.Force(script("return obj.spec.replicas, {resourceRequest = {cpu = 5}}"));
  world.Given({Lenient(Quota({{"cpu", "10"}})), web, BindingOf(web, {{"m1", 2}}, "Divided", "3")});
  EXPECT_EQ(world.Used(), "10");
  world.Force(script("error('x')"));
  world.Relist("deployments.apps");
  EXPECT_EQ(world.Used(), "2");

  world.Force(With(script("error('x')"),
                   "{metadata: {name: farms}, spec: {target: {apiVersion: example.com/v1, kind: Farm}}}"));
  const Json farm = With(web, "{apiVersion: example.com/v1, kind: Farm}");
  world.Given({farm, BindingOf(farm, {{"m1", 2}}, "Divided", "3")});
  EXPECT_EQ(world.Used(), "8");
  EXPECT_FALSE(world.Fits(BindingOf(farm, {{"m1", 3}}, "Divided", "3")));
}

TEST(Scripts, AKindThatAnInterpreterWebhookDividesIsChargedOnce) {
  World world;
  const Json rollout = With(Deployment("web", 10), "{apiVersion: argoproj.io/v1alpha1, kind: Rollout}");
  world.Given({Quota({{"cpu", "30"}}), rollout, BindingOf(rollout, {{"m1", 4}, {"m2", 3}, {"m3", 3}})});
  EXPECT_EQ(world.Used(), "30") << "with no interpreter, each cluster gets all ten";
  world.Force(With(Named("config.karmada.io/v1alpha1", "ResourceInterpreterWebhookConfiguration", "argo"),
                   "webhooks: [{rules: [{operations: [InterpretReplica, ReviseReplica], apiGroups: [argoproj.io], "
                   "kinds: [Rollout]}]}]"));
  world.Relist("rollouts.argoproj.io");
  EXPECT_EQ(world.Used(), "10");
}

TEST(Scripts, AKindIsDividedOnlyIfItsReplicasAreRewritten) {
  for (const bool revises : {false, true}) {
    World world;
    Strings scripts = {
        {"replicaResource", "function GetReplicas(obj) return obj.spec.replicas, {resourceRequest = {cpu = 1}} end"}};
    if (revises) scripts["replicaRevision"] = "function ReviseReplica(obj, n) return obj end";
    world.Force(Customization("example.com/v1", "Widget", scripts));
    world.Given({Quota({{"cpu", "10"}}), Widget(), BindingOf(Widget(), {{"m1", 2}, {"m2", 1}})});
    EXPECT_EQ(world.Used(), revises ? "3" : "6");
  }
}

}  // namespace
}  // namespace fedquota::test
