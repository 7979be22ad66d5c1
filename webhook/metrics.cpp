#include "webhook/metrics.h"

#include <prometheus/counter.h>
#include <prometheus/histogram.h>
#include <prometheus/registry.h>

#include <array>

namespace fedquota::webhook {
namespace {

using Counters = prometheus::Family<prometheus::Counter>;

// In the order of their enums.
constexpr std::array kOutcomes = {"admitted", "audited", "denied", "invalid", "unavailable", "throttled"};
constexpr std::array kReasons = {"unpublished", "taken", "context", "policy", "capacity", "counter", "steered"};
constexpr std::array kKinds = {"workload", "binding", "quota", "claim", "work", "pod", "other"};

size_t KindIndex(const quota::Object* object) {
  switch (object != nullptr ? object->source.role() : quota::Role::kSlice) {
    case quota::Role::kWorkload:
      return 0;
    case quota::Role::kBinding:
      return 1;
    case quota::Role::kQuota:
    case quota::Role::kBudget:
    case quota::Role::kFlavor:
    case quota::Role::kGrant:
      return 2;
    case quota::Role::kClaim:
      return 3;
    case quota::Role::kWork:
      return 4;
    case quota::Role::kMemberPod:
      return 5;
    default:
      return 6;
  }
}

Counters& Register(prometheus::Registry& registry, const std::string& name, const std::string& help) {
  return prometheus::BuildCounter().Name("fedquota_" + name).Help(help).Register(registry);
}

}  // namespace

// Every series exists from the start, so that rates of them are never missing.
struct Metrics::Series {
  std::array<std::array<prometheus::Counter*, kOutcomes.size()>, kKinds.size()> decisions{};
  std::array<prometheus::Counter*, kReasons.size()> device_refusals{};
  std::array<prometheus::Counter*, 2> forwards{};
  Counters* refusals = nullptr;
  prometheus::Histogram* duration = nullptr;
};

Metrics::Metrics(prometheus::Registry& registry) : series_(std::make_unique<Series>()) {
  Counters& decisions = Register(registry, "admission_decisions_total", "Reviews decided by this replica.");
  for (size_t kind = 0; kind < kKinds.size(); ++kind) {
    for (size_t outcome = 0; outcome < kOutcomes.size(); ++outcome) {
      series_->decisions[kind][outcome] = &decisions.Add({{"kind", kKinds[kind]}, {"outcome", kOutcomes[outcome]}});
    }
  }
  Counters& devices =
      Register(registry, "device_refusals_total", "Allocations refused, or in audit mode found wanting.");
  for (size_t i = 0; i < kReasons.size(); ++i) series_->device_refusals[i] = &devices.Add({{"reason", kReasons[i]}});
  Counters& forwards = Register(registry, "admission_forwards_total", "Reviews sent on to the leader.");
  series_->forwards = {&forwards.Add({{"result", "failed"}}), &forwards.Add({{"result", "answered"}})};
  series_->refusals =
      &Register(registry, "webhook_refusals_total", "Requests refused before any decision, by HTTP status.");
  for (const char* code : {"400", "401", "403", "413", "429"}) series_->refusals->Add({{"code", code}});
  series_->duration = &prometheus::BuildHistogram()
                           .Name("fedquota_admission_duration_seconds")
                           .Help("From a whole review to its answer, including any wait.")
                           .Register(registry)
                           .Add({}, prometheus::Histogram::BucketBoundaries{0.0001, 0.00025, 0.0005, 0.001, 0.0025,
                                                                            0.005, 0.01, 0.025, 0.1, 0.25, 1, 2.5, 10});
}

Metrics::~Metrics() = default;

void Metrics::CountDecision(const quota::Object* object, const quota::Verdict& verdict, Duration taken) {
  series_->decisions[KindIndex(object)].at(static_cast<size_t>(verdict.outcome))->Increment();
  if (verdict.device_refusal)
    series_->device_refusals.at(static_cast<size_t>(verdict.device_refusal->reason))->Increment();
  series_->duration->Observe(std::chrono::duration<double>(taken).count());
}

void Metrics::CountForward(bool answered) { series_->forwards[answered ? 1 : 0]->Increment(); }

void Metrics::CountRefusal(int status) { series_->refusals->Add({{"code", std::to_string(status)}}).Increment(); }

}  // namespace fedquota::webhook
