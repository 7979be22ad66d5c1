// What the controller publishes stays within its bounds, and users' text stays text in it.

#include <gmock/gmock.h>

#include <random>

#include "base/base64.h"
#include "base/text.h"
#include "controller/members/member_memory.h"
#include "controller/packing.h"
#include "controller/publish/events.h"
#include "metrics/usage.h"
#include "tests/support/cluster.h"
#include "tests/support/world.h"

namespace fedquota::test {
namespace {

// Their names do not deflate.
quota::Entry ManyClaims(int count) {
  std::mt19937_64 random(count);
  const auto content = std::make_shared<const quota::Content>(quota::Claim());
  quota::Entry entry;
  for (int i = 0; i < count; ++i) {
    std::string name;
    while (name.size() < 200) name += std::to_string(random());
    entry.stored.push_back({quota::SourceOf(quota::Role::kClaim, "m"), "team", name, "", {}, content});
  }
  return entry;
}

size_t KeptOf(const Json& data, const std::string& member) {
  return quota::Decode<quota::Entry>(controller::Inflate(data[member]).value()).value().stored.size();
}

TEST(MemberMemory, MembersThatDoNotFitTogetherShareTheRoomAndASmallOneLosesNothing) {
  Json data = Json::object();
  EXPECT_THAT(controller::PackMembers({{"first", ManyClaims(6000)}, {"small", ManyClaims(10)}}, data),
              testing::IsEmpty());
  EXPECT_THAT(controller::PackMembers({{"second", ManyClaims(20000)}}, data), testing::ElementsAre("first", "second"));
  size_t bytes = 0;
  for (const Json& packed : data) bytes += FromBase64(packed.get<std::string>()).value().size();
  EXPECT_LT(bytes, size_t{1} << 20U);
  EXPECT_EQ(KeptOf(data, "small"), 10);
  for (const char* member : {"first", "second"}) EXPECT_GT(KeptOf(data, member), 3000);
}

TEST(UsageSeries, PastTheBoundClustersAreAddedUpAndNoNamespaceIsLeftOut) {
  World world;
  Clusters clusters;
  for (int i = 0; i < 10; ++i) clusters["m" + std::to_string(i)] = 1;
  for (const char* ns : {"a", "b", "c"}) world.Force(InNamespace(Binding("wide", {{"cpu", "2"}}, clusters), ns));
  world.Force(InNamespace(Binding("narrow", {{"cpu", "3"}}, {{"m1", 1}, {"m2", 1}}), "z"));
  metrics::Families families;
  metrics::AddUsage(world.service().reports, {}, 40, families);
  std::map<std::string, double> cpu;
  size_t series = 0;
  for (const metrics::MetricFamily& family : families.Take()) {
    series += family.metric.size();
    if (family.name == "fedquota_usage_dropped_series") {
      EXPECT_EQ(family.metric.front().gauge.value, 0);
    }
    for (const prometheus::ClientMetric& metric : family.metric) {
      if (family.name == "fedquota_usage" && metric.label.back().value == "requests.cpu")
        cpu[metric.label.front().value + ' ' + metric.label.at(2).value] = metric.gauge.value;
    }
  }
  EXPECT_LE(series, 40);
  EXPECT_EQ(cpu, (std::map<std::string, double>{
                     {"a (all)", 20}, {"b (all)", 20}, {"c (all)", 20}, {"z m1", 3}, {"z m2", 3}}));
}

TEST(Events, ANameWithEscapesStaysText) {
  struct Recording final : kube::Transport {
    kube::Result<std::unique_ptr<kube::Stream>> Open(const kube::Request& request,
                                                     const std::stop_token& /*stop*/) override {
      sent = Json::parse(request.body);
      return kube::Failure("it goes no further");
    }
    Json sent;
  };
  const auto transport = std::make_shared<Recording>();
  const std::string name = "web\x1b[2J\xe2\x80\xae";  // NOLINT(misc-misleading-bidirectional)
  EXPECT_FALSE(controller::WriteEvent(kube::Client(transport), {"e", {{"name", name}}, "Queued", name, 1}, false));
  EXPECT_EQ(transport->sent["involvedObject"]["name"], R"(web\x1b[2J\xe2\x80\xae)");
  EXPECT_EQ(transport->sent["message"], R"(web\x1b[2J\xe2\x80\xae)");
}

}  // namespace
}  // namespace fedquota::test
