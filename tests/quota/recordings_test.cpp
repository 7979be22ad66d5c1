// Replays what Karmada's real controllers wrote in tests/e2e/karmada*_test.cpp. tests/support/recorder.h has the
// format.

#include <gmock/gmock.h>

#include <filesystem>
#include <sstream>

#include "tests/support/paths.h"
#include "tests/support/world.h"

namespace fedquota::test {
namespace {

const std::string kFolder = "tests/fixtures/karmada/";

std::vector<std::string> Recordings() {
  std::vector<std::string> names;
  for (const auto& file : std::filesystem::directory_iterator(SourcePath(kFolder))) names.push_back(file.path().stem());
  std::ranges::sort(names);
  return names;
}

class KarmadaRecording : public testing::TestWithParam<std::string>, public World {
 protected:
  void Observe(const Json& object, bool deleted) {
    const quota::WatchEvent event{replica().Read(object), deleted};
    service().watches.Observe(event.object.source, {&event, 1}, event.object.revision, now());
    ASSERT_EQ(service().upkeep.BrokenInvariant(), std::nullopt);
  }

  // The patches that follow from the orders are in the recording. An order is given again for each version of its
  // binding that comes before its patch.
  void Dispatch() {
    for (const quota::Order& order : replica().Orders()) {
      if (order.kind != quota::Order::Kind::kTell) service().dispatch.Done(order, true, now());
      if (order.kind != quota::Order::Kind::kRelease && order.kind != quota::Order::Kind::kTakeBack) continue;
      Json& names = orders_[order.kind == quota::Order::Kind::kRelease ? "released" : "takenBack"];
      const std::string& name = order.binding.As<quota::Binding>()->bound.name;
      if (names.empty() || names.back() != name) names.push_back(name);
    }
  }

  Json orders_ = Yaml("{released: [], takenBack: []}");
};

TEST_P(KarmadaRecording, EachWriteGetsItsVerdictAndUsageIsWhatTheMembersRan) {
  std::istringstream lines(Slurp(SourcePath(kFolder + GetParam() + ".jsonl")));
  int number = 0;
  int checks = 0;
  for (std::string line; std::getline(lines, line);) {
    SCOPED_TRACE("line " + std::to_string(++number));
    const Json step = Json::parse(line);
    Dispatch();
    if (step.contains("released")) {
      EXPECT_EQ(orders_, step);
    } else if (step.contains("cpu")) {
      EXPECT_EQ(Used(), step["cpu"].dump());
      ++checks;
    } else if (step.contains("type")) {
      Observe(step["object"], step["type"] == "DELETED");
    } else {
      const quota::Verdict verdict = replica().Review({step["object"], step["oldObject"], {}}).verdict;
      EXPECT_EQ(verdict.admitted(), step["allowed"]) << verdict.message;
    }
  }
  EXPECT_GT(checks, 1);
}

INSTANTIATE_TEST_SUITE_P(Replay, KarmadaRecording, testing::ValuesIn(Recordings()),
                         [](const auto& info) { return info.param; });

}  // namespace
}  // namespace fedquota::test
