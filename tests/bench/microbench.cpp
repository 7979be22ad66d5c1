// The steps of a review and of a watch event, one at a time, with no network.

#include <benchmark/benchmark.h>

#include <nlohmann/json.hpp>

#include "quota/cost/reading.h"
#include "service/service.h"
#include "store/rocks_storage.h"
#include "tests/bench/payloads.h"
#include "tests/support/paths.h"
#include "webhook/review.h"

namespace fedquota::bench {
namespace {

using quota::Role;

constexpr const char* kNamespace = "team";
constexpr int kWrites = 20'000;

Instant Now() { return std::chrono::steady_clock::now(); }

quota::WatchEvent Read(Role role, const std::string& text) {
  return {quota::ReadObject(quota::SourceOf(role), quota::Document::Parse(text).value().Root(), {}, Now).object};
}

std::string StoredBinding(int64_t number) {
  std::string text;
  AppendStoredBinding(text, kNamespace, number);
  return text;
}

// A ledger on RocksDB, with one quota.
struct Fixture {
  explicit Fixture(int64_t bindings = 0) {
    Observe(Read(Role::kQuota, RoomyQuota(kNamespace)));
    for (int64_t i = 0; i < bindings; ++i) Observe(Read(Role::kBinding, StoredBinding(i)));
    service.watches.SetSynced("", true);
  }

  void Observe(const quota::WatchEvent& event) {
    service.watches.Observe(event.object.source, {&event, 1}, event.object.revision, Now());
  }

  webhook::Review Decode(const std::string& text) const {
    return webhook::ReadReview(webhook::OpenReview(text, service.admissions).value(), "", service.admissions, Now)
        .value();
  }

  test::TempDir dir;
  std::unique_ptr<quota::Storage> storage = store::OpenStorage(dir.path()).value();
  service::Service service{*storage, {.max_holds_per_namespace = kWrites}, Now()};
};

void ParseQuantity(benchmark::State& state, const char* text) {
  while (state.KeepRunning()) benchmark::DoNotOptimize(quota::Quantity::Parse(text));
}
BENCHMARK_CAPTURE(ParseQuantity, milli, "250m");
BENCHMARK_CAPTURE(ParseQuantity, binary, "1.5Gi");

void FormatQuantity(benchmark::State& state) {
  const quota::Quantity amount = quota::Quantity::Parse("1.5Gi").value();
  while (state.KeepRunning()) benchmark::DoNotOptimize(amount.ToString(true));
}
BENCHMARK(FormatQuantity);

void DecodeReview(benchmark::State& state) {
  const Fixture fixture;
  const std::string text = PlacingReview(kNamespace, 0);
  while (state.KeepRunning()) benchmark::DoNotOptimize(fixture.Decode(text));
}
BENCHMARK(DecodeReview);

void DecodeBinding(benchmark::State& state) {
  const std::string text = StoredBinding(0);
  while (state.KeepRunning()) benchmark::DoNotOptimize(Read(Role::kBinding, text));
}
BENCHMARK(DecodeBinding);

void EncodeEntry(benchmark::State& state) {
  Fixture fixture(1);
  const quota::Entry entry = fixture.service.reports.EntryOf(KeyOf(Read(Role::kBinding, StoredBinding(0)).object));
  while (state.KeepRunning()) benchmark::DoNotOptimize(quota::Encode(entry));
}
BENCHMARK(EncodeEntry);

void DecodeEntry(benchmark::State& state) {
  Fixture fixture(1);
  const std::string text =
      Encode(fixture.service.reports.EntryOf(KeyOf(Read(Role::kBinding, StoredBinding(0)).object)));
  while (state.KeepRunning()) benchmark::DoNotOptimize(quota::Decode<quota::Entry>(text).value());
}
BENCHMARK(DecodeEntry);

// Each write grows a new binding, beside as many stored ones as the argument says.
void Reserve(benchmark::State& state) {
  Fixture fixture(state.range(0));
  std::vector<webhook::Review> reviews;
  for (int i = 0; i < kWrites; ++i) {
    reviews.push_back(fixture.Decode(PlacingReview(kNamespace, state.range(0) + i)));
  }
  for (size_t next = 0; state.KeepRunning(); ++next) {
    if (webhook::Judge(reviews[next], fixture.service.admissions, Now()).hold_id == 0)
      state.SkipWithError("nothing was held");
  }
}
BENCHMARK(Reserve)->Arg(1000)->Arg(100'000)->Iterations(kWrites);

// Each event is a new binding, in a batch of its own.
void Observe(benchmark::State& state) {
  Fixture fixture(state.range(0));
  std::vector<quota::WatchEvent> events;
  for (int i = 0; i < kWrites; ++i) events.push_back(Read(Role::kBinding, StoredBinding(state.range(0) + i)));
  for (size_t next = 0; state.KeepRunning(); ++next) fixture.Observe(events[next]);
}
BENCHMARK(Observe)->Arg(1000)->Arg(100'000)->Iterations(kWrites);

}  // namespace
}  // namespace fedquota::bench

BENCHMARK_MAIN();
