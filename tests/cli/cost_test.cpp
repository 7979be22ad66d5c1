#include <gmock/gmock.h>

#include <filesystem>

#include "tests/support/objects.h"
#include "tests/support/paths.h"
#include "tests/support/process.h"

namespace fedquota::test {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;
using testing::Not;

std::string Example(const std::string& name) { return SourcePath("manifests/examples/" + name); }

Outcome Cost(const std::string& input, const Arguments& flags = {"-o", "json"}) {
  return RunFedquota(Arguments{"cost", "-f", "-"} + flags, input);
}

// "name=cpu" for each item.
std::vector<std::string> Cpus(const Outcome& outcome) {
  std::vector<std::string> cpus;
  const Json report = Json::parse(outcome.out);
  for (const Json& item : report["items"]) {
    cpus.push_back(item.value("name", "") + '=' + item["charge"].value("requests.cpu", ""));
  }
  return cpus;
}

TEST(Cost, JsonFollowsTheContract) {
  const Json spec = {{"containers", Json::array({Container("app", {{"cpu", "2000m"}}, {{"memory", "512Mi"}})})}};
  const Outcome outcome = Cost(Deployment("web", 2, spec).dump(), {"-o", "json", "-n", "team"});
  ASSERT_EQ(outcome.code, 0) << outcome.err;
  const Json item = Json::parse(outcome.out)["items"][0];
  EXPECT_EQ(item["kind"], "Deployment");
  EXPECT_EQ(item["namespace"], "team");
  EXPECT_EQ(item["name"], "web");
  EXPECT_EQ(item["charge"], Yaml("{requests.cpu: '4', requests.memory: 1Gi, limits.memory: 1Gi, pods: '2', "
                                 "count/deployments.apps: '1'}"));
}

TEST(Cost, TheTableShowsHowAChargeComesAbout) {
  const Outcome outcome = RunFedquota({"cost", "-f", Example("deployment.yaml"), "-f", Example("flink.yaml")});
  EXPECT_THAT(outcome.out, HasSubstr("3 x requests.cpu=2, requests.memory=1280Mi"));
  EXPECT_THAT(outcome.out, HasSubstr("sidecar"));
  EXPECT_THAT(outcome.out, HasSubstr("taskmanager: 4 x "));
  EXPECT_THAT(outcome.out, testing::ContainsRegex("TOTAL +8 +15 +14080Mi"));
}

TEST(Cost, YamlOutputIsTheJsonOutput) {
  const std::string flink = Slurp(Example("flink.yaml"));
  EXPECT_EQ(Yaml(Cost(flink, {"-o", "yaml"}).out), Json::parse(Cost(flink).out));
}

TEST(Cost, EveryWayOfListingObjectsReadsAlike) {
  const Json a = Pod("a", PodSpec("1"));
  const Json b = Pod("b", PodSpec("2"));
  const std::string untyped = "{apiVersion: null, kind: null}";
  const std::vector<std::string> inputs = {
      "---\r\n" + a.dump() + "\r\n---\r\n# nothing\r\n---\r\n" + b.dump(), "\xef\xbb\xbf" + a.dump(1, '\t') + b.dump(),
      Json::array({a, b}).dump(), Json{{"apiVersion", "v1"}, {"kind", "List"}, {"items", {a, b}}}.dump(),
      Json{{"apiVersion", "v1"}, {"kind", "PodList"}, {"items", {With(a, untyped), With(b, untyped)}}}.dump()};
  for (const std::string& input : inputs) EXPECT_THAT(Cpus(Cost(input)), ElementsAre("a=1", "b=2")) << input;
}

TEST(Cost, ADirectoryIsReadInOrderWithoutWhatIsNotAManifest) {
  const TempDir dir;
  for (const char* name : {"sub", ".git"}) std::filesystem::create_directory(dir / name);
  dir.Write("sub/c.json", Pod("c", PodSpec("3")).dump());
  dir.Write("b.YML", Pod("b", PodSpec("2")).dump());
  dir.Write("a.yaml", Pod("a", PodSpec("1")).dump());
  for (const char* name : {".git/x.yaml", "README.md"}) dir.Write(name, "resources: [");
  const Outcome outcome = RunFedquota({"cost", "-f", dir.path(), "-o", "json"});
  EXPECT_EQ(outcome.code, 0) << outcome.err;
  EXPECT_THAT(Cpus(outcome), ElementsAre("a=1", "b=2", "c=3"));
}

TEST(Cost, ABadDocumentIsNamedAndHidesNoOther) {
  const TempDir dir;
  const std::string file = dir.Write("app.yaml", Pod("good", PodSpec("1")).dump() + R"(
---
apiVersion: v1
kind: Pod
metadata: {name: bad}
spec:
  containers:
    - name: app
      resources:
        requests:
          memory: 2GB
---
metadata: {name: untyped}
)");
  const Outcome outcome = RunFedquota({"cost", "-f", file, "-o", "json"});
  EXPECT_EQ(outcome.code, 1);
  EXPECT_THAT(Cpus(outcome), ElementsAre("good=1"));
  EXPECT_THAT(outcome.err,
              HasSubstr(file + ":11: document 2 (Pod bad): spec.containers[0].resources.requests.memory: "));
  EXPECT_THAT(outcome.err, HasSubstr(file + ":13: document 3: kind: is required"));
}

TEST(Cost, WhatCannotBeReadIsAnError) {
  const TempDir dir;
  EXPECT_THAT(RunFedquota({"cost", "-f", dir / "absent"}).err, HasSubstr(dir / "absent"));
  EXPECT_THAT(RunFedquota({"cost", "-f", dir.path()}).err, HasSubstr("has no .yaml, .yml or .json file"));
  EXPECT_THAT(Cost("a: 1\na: 2\n").err, HasSubstr("<stdin>:2: "));
  EXPECT_THAT(Cost("{apiVersion: v1, kind: List, items: [7]}").err, HasSubstr("items[0]: is not a Kubernetes object"));
  EXPECT_THAT(Cost("{apiVersion: v1, kind: List, items: {a: 1}}").err, HasSubstr("items: must be a list"));
  EXPECT_EQ(Cost("some text").code, 1);
  EXPECT_EQ(RunFedquota({"cost"}).code, 2);
}

TEST(Cost, AMisspeltKindIsNotTakenForOneThatCostsNothing) {
  const Outcome outcome = Cost(With(Deployment("web", 2), "kind: deployment").dump());
  EXPECT_EQ(outcome.code, 1);
  EXPECT_THAT(outcome.err, HasSubstr("must be apiVersion apps/v1 and kind Deployment"));
  for (const char* patch : {"kind: Deployment.", "kind: Ｄeployment", "apiVersion: apps/v1.", "apiVersion: apps/"}) {
    EXPECT_EQ(Cost(With(Deployment("web", 2), patch).dump()).code, 1) << patch;
  }
}

TEST(Cost, WhatIsProbablyAnAccidentIsWarnedOf) {
  EXPECT_THAT(Cost("").err, HasSubstr("the input has no objects"));
  EXPECT_THAT(Cost(Pod("", PodSpec("1")).dump()).err, HasSubstr("metadata.name: is missing"));
}

TEST(Cost, AScriptAmongTheFilesPricesItsKind) {
  const Json widget = With(Named("example.com/v1", "Widget", "w"), "spec: {size: 3}");
  EXPECT_EQ(Json::parse(Cost(widget.dump()).out)["skippedKinds"], Json::array({"example.com/v1 Widget"}));
  const Json script = Customization(
      "example.com/v1", "Widget",
      {{"replicaResource", "function GetReplicas(o) return o.spec.size, {resourceRequest = {cpu = '2'}} end"}});
  EXPECT_THAT(Cpus(Cost(widget.dump() + script.dump())), ElementsAre("w=6"));
}

TEST(Cost, NamesCannotDriveTheTerminal) {
  const Outcome outcome = Cost(Pod("a\x1b[2J", PodSpec("1")).dump() + Pod("b\x1b[2J", PodSpec("x")).dump(), {});
  EXPECT_THAT(outcome.out, HasSubstr("[2J"));
  EXPECT_THAT(outcome.out + outcome.err, Not(HasSubstr("\x1b")));
}

// The limit on memory is 2 GiB for 60 MiB. This is a tenth of that, beside what the program needs to start.
TEST(Cost, ALargeJsonListIsPricedWithinALimitOnMemory) {
#ifdef FEDQUOTA_SANITIZED
  GTEST_SKIP() << "a sanitizer needs more addresses than any limit gives";
#endif
  std::string list = R"({"apiVersion": "v1", "kind": "List", "items": [)";
  const std::string item = Deployment("web", 1).dump();
  int count = 0;
  for (; list.size() < size_t{6} << 20U; ++count) list += (count > 0 ? "," : "") + item;
  const Outcome outcome = RunProgram(
      {"prlimit", "--data=" + std::to_string(250 << 20), BuildPath("fedquota"), "cost", "-f", "-"}, list + "]}");
  EXPECT_EQ(outcome.err, "");
  EXPECT_THAT(outcome.out.substr(outcome.out.find("TOTAL")), HasSubstr(' ' + std::to_string(count) + ' '));
}

TEST(Cost, ACharacterThatReordersTextIsEscapedInEveryFormat) {
  const std::string reorders = "\xe2\x80\xae";  // NOLINT(misc-misleading-bidirectional)
  for (const char* format : {"table", "json", "yaml"}) {
    const Outcome outcome = Cost(Deployment("web" + reorders, 1).dump(), {"-o", format});
    EXPECT_THAT(outcome.out, testing::AllOf(HasSubstr("web"), Not(HasSubstr(reorders)))) << format;
  }
}

}  // namespace
}  // namespace fedquota::test
