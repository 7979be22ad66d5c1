#include "controller/watch/stored_reader.h"

#include <spdlog/spdlog.h>

#include "quota/cost/script/sandbox.h"
#include "quota/cost/work.h"

namespace fedquota::controller {
namespace {

// An ordinary script takes a fraction of this. Beyond it, a namespace gets a twentieth of the thread.
constexpr std::chrono::milliseconds kFreeTime{5};
constexpr int kShares = 20;
constexpr std::chrono::seconds kComplaintInterval{10};

}  // namespace

quota::Object StoredReader::operator()(const quota::Field& object) {
  const Instant began = Now();
  Clock clock = Now;
  std::string ns;
  if (!scripts_->all().empty()) {
    ns =
        source_.role() == quota::Role::kWork ? quota::ChargedNamespace(object) : object["metadata"]["namespace"].Text();
  }
  if (pace_.Wait(ns, began) > Duration()) {
    clock = [began] { return Now() - began < kFreeTime ? Now() : Now() + quota::kMaxScriptTime; };
  }
  quota::Reading reading = quota::ReadObject(source_, object, *scripts_, clock, around_);
  const Instant now = Now();
  if (now - began > 2 * kFreeTime) pace_.Charge(ns, (now - began) * kShares, now);

  const auto* workload = reading.object.As<quota::Workload>();
  const bool unpriced = workload != nullptr && !workload->priced;
  if ((unpriced || !reading.problems.empty()) && now - complained_ > kComplaintInterval) {
    complained_ = now;
    spdlog::warn("{} {}/{} is charged for what can be read of it: {}", source_.kind, reading.object.ns,
                 reading.object.name,
                 unpriced ? reading.findings.warnings.front() : reading.problems.front().ToString());
  }
  // A kind can lose its script while its watch starts. Only a review is told that it cannot be counted, or that it is
  // Karmada's copy: the store has no record for those.
  if (quota::IsOneOf<quota::Uncountable, quota::KarmadaCopy>(reading.object.content.get()))
    reading.object.content = nullptr;
  return std::move(reading.object);
}

}  // namespace fedquota::controller
