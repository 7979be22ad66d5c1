// How the time to read and price one object grows with what it names. Each case goes well past its limit.

#include <benchmark/benchmark.h>
#include <fmt/format.h>

#include "quota/cost/placement.h"
#include "quota/cost/reading.h"

namespace fedquota::bench {
namespace {

// The pattern `count` times with commas between, and its number in place of each '#'.
std::string Repeated(std::string_view pattern, int64_t count) {
  std::string text;
  for (int64_t i = 0; i < count; ++i) {
    if (i > 0) text += ',';
    for (const char c : pattern) text += c == '#' ? fmt::format("{:05}", i) : std::string(1, c);
  }
  return text;
}

void ReadAndPrice(benchmark::State& state, const quota::Source& source, const std::string& text) {
  while (state.KeepRunning()) {
    const quota::Object object =
        quota::ReadObject(source, quota::Document::Parse(text).value().Root(), {}, std::chrono::steady_clock::now)
            .object;
    const quota::Charge charge =
        quota::Placement(object.As<quota::Workload>(), object.As<quota::Binding>()).Projected();
    if (charge.size() < 3) state.SkipWithError("the object was not priced");
  }
  state.SetComplexityN(state.range(0));
}

const quota::Source kPod{"", "", "v1", "pods", "Pod"};

void WidthInNames(benchmark::State& state) {
  ReadAndPrice(state, kPod,
               R"({"spec": {"containers": [{"resources": {"limits": {)" +
                   Repeated(R"("example.com/r#": "1")", state.range(0)) + "}}}]}}");
}
BENCHMARK(WidthInNames)->RangeMultiplier(4)->Range(8, 8192)->Complexity(benchmark::oN);

// Each is a sidecar with a resource of its own, a reference to hugepages and a status, so that every lookup is made.
void WidthInContainers(benchmark::State& state) {
  const std::string containers = Repeated(R"({"name": "c#", "restartPolicy": "Always",
      "resources": {"limits": {"cpu": "1", "example.com/r#": "1"}},
      "env": [{"name": "E", "valueFrom": {"resourceFieldRef": {"resource": "limits.hugepages-2Mi"}}}]})",
                                          state.range(0));
  const std::string statuses = Repeated(R"({"name": "c#", "resources": {"requests": {"cpu": "2"}}})", state.range(0));
  ReadAndPrice(
      state, kPod,
      fmt::format(
          R"({{"spec": {{"containers": [], "initContainers": [{}]}}, "status": {{"initContainerStatuses": [{}]}}}})",
          containers, statuses));
}
BENCHMARK(WidthInContainers)->RangeMultiplier(4)->Range(8, 8192)->Complexity(benchmark::oN);

void WidthInClusters(benchmark::State& state) {
  ReadAndPrice(state, quota::SourceOf(quota::Role::kBinding),
               fmt::format(R"({{"spec": {{"replicas": {0}, "replicaRequirements": {{"resourceRequest": {{"cpu": "1"}}}},
          "clusters": [{1}], "requiredBy": [{{"clusters": [{1}]}}]}}}})",
                           state.range(0), Repeated(R"({"name": "m#", "replicas": 1})", state.range(0))));
}
BENCHMARK(WidthInClusters)->RangeMultiplier(4)->Range(8, 8192)->Complexity(benchmark::oN);

}  // namespace
}  // namespace fedquota::bench
