#include "controller/refused_works.h"

#include <fmt/format.h>

#include <algorithm>
#include <nlohmann/json.hpp>

#include "base/text.h"
#include "kube/timestamps.h"
#include "quota/model/resource_names.h"

namespace fedquota::controller {
namespace {

// Karmada doubles its pause from 5 ms, up to 1,000 s. These leave room for twice that pause, or a little over the last.
constexpr std::chrono::minutes kShortestStand{1};
constexpr std::chrono::minutes kLongestStand{20};
// How soon it tries again after a change.
constexpr std::chrono::seconds kPromptRetry{5};

Duration StandsFor(uint64_t refusals, Duration since_last) {
  const Duration by_count = std::chrono::milliseconds(int64_t{10} << std::min<uint64_t>(refusals, 20));
  return std::clamp<Duration>(std::max(by_count, 3 * since_last), kShortestStand, kLongestStand);
}

}  // namespace

void RefusedWorks::Doubt(const quota::Object& changed, Instant now) {
  const std::lock_guard lock(mutex_);
  if (refusals_.empty()) return;
  const bool overrides = quota::HoldsOverrides(changed.source.group, changed.source.kind);
  const std::string entry = overrides ? "" : KeyOf(changed).name;
  for (auto item = refusals_.lower_bound({changed.ns, entry, ""}); item != refusals_.end(); ++item) {
    auto& [key, refusal] = *item;
    if ((!changed.ns.empty() && key.ns != changed.ns) || (!overrides && key.entry != entry)) break;
    const std::vector<std::string>& names = refusal.work.As<quota::Work>()->overrides;
    if (overrides && std::ranges::count(names, changed.source.kind + '/' + changed.name) == 0) continue;
    refusal.doubted |= now + kPromptRetry < refusal.until;
    refusal.until = std::min(refusal.until, now + kPromptRetry);
  }
}

void RefusedWorks::Record(const quota::Object& object, const quota::Verdict& verdict, Instant now) {
  const auto* work = object.As<quota::Work>();
  const bool refused = verdict.outcome == quota::Outcome::kDenied || verdict.outcome == quota::Outcome::kInvalid;
  if (work == nullptr && verdict.admitted()) return Doubt(object, now);
  if (work == nullptr || !(refused || verdict.admitted())) return;
  const Key key{work->ns, work->entry, work->cluster};
  const std::lock_guard lock(mutex_);
  if (!refused && !refusals_.contains(key)) return;
  Refusal& refusal = refusals_[key];
  if (!refused) {
    refusal.due |= now < refusal.until;
    refusal.until = std::min(refusal.until, now);
    refusal.next_write = {};
    return;
  }
  refusal.until = now + StandsFor(refusal.count, refusal.count > 0 ? now - refusal.last : Duration());
  refusal.work = object;
  refusal.cause = verdict.message;
  refusal.last = now;
  refusal.doubted = false;
  refusal.due = true;
  ++refusal.count;
}

std::map<std::pair<std::string, std::string>, int> RefusedWorks::Counts(Instant now) const {
  const std::lock_guard lock(mutex_);
  std::map<std::pair<std::string, std::string>, int> counts;
  for (const auto& [key, refusal] : refusals_) {
    if (now < refusal.until) ++counts[{key.ns, key.cluster}];
  }
  return counts;
}

Event RefusedWorks::EventOf(const Key& key, const Refusal& refusal, Instant now) {
  const quota::Work& work = *refusal.work.As<quota::Work>();
  Json asked = Json::object();
  for (const auto& [resource, amount] : ByResource(work.Shipped()))
    asked[resource] = quota::FormatAmount(resource, amount);
  const auto until = std::chrono::system_clock::now() + std::chrono::floor<std::chrono::seconds>(refusal.until - now);
  const Json details = {{"binding", key.entry},
                        {"cluster", key.cluster},
                        {"overrides", work.overrides},
                        {"asked", asked},
                        {"message", Printable(refusal.cause)},
                        {"until", kube::FormatTimestamp(until)}};
  return {fmt::format("fedquota.work.{}", Digest(fmt::format("{} {} {}", key.entry, key.cluster, work.template_uid))),
          {{"apiVersion", work.api_version},
           {"kind", work.object.kind},
           {"namespace", key.ns},
           {"name", work.object.name},
           {"uid", work.template_uid}},
          kWorkRefusedReason,
          fmt::format("{} {} refused, so the member {} what it had: {}", SubjectOf(refusal.work),
                      now < refusal.until ? "is" : "was", now < refusal.until ? "keeps" : "kept", refusal.cause),
          refusal.count,
          {{kRefusedWorkAnnotation, DumpJson(details)}}};
}

void RefusedWorks::Report(const Key& key, const std::stop_token& stop) {
  std::unique_lock lock(mutex_);
  if (!refusals_.contains(key)) return;
  const Refusal refusal = refusals_.at(key);
  refusals_.at(key).due = false;
  lock.unlock();
  const bool written =
      trouble_.Check(WriteEvent(client_.Until(stop), EventOf(key, refusal, Now()), refusal.written), stop);
  ++counters_.event_writes;
  lock.lock();
  if (!refusals_.contains(key)) return;
  refusals_.at(key).written |= written;
  refusals_.at(key).due |= !written && Now() < refusal.until;
}

// Ends a refusal whose binding no longer has the cluster, and forgets one that Karmada has given up.
bool RefusedWorks::Due(const Key& key, Instant now) {
  std::unique_lock lock(mutex_);
  Refusal& refusal = refusals_.at(key);  // only this thread erases
  if (now < refusal.until && now >= std::max(refusal.next_look, refusal.last + std::chrono::seconds(1))) {
    refusal.next_look = now + std::chrono::seconds(2);
    lock.unlock();
    const bool wanted = service_.reports.Places({true, key.ns, key.entry}, key.cluster);
    lock.lock();
    if (!wanted) refusal.until = now;
    refusal.due |= !wanted;
  }
  if (now >= refusal.until && std::exchange(refusal.doubted, false)) refusal.due = true;
  if (now - refusal.last > kLongestStand) {
    refusals_.erase(key);
    return false;
  }
  if (!refusal.due || now < refusal.next_write || writes_.Busy(key.ns)) return false;
  refusal.next_write = now < refusal.until ? now + kEventInterval : now;
  return true;
}

void RefusedWorks::Step(Instant now) {
  const bool leading = service_.leadership.Leads(now);
  std::vector<Key> keys;
  {
    const std::lock_guard lock(mutex_);
    if (!leading) refusals_.clear();  // only the leader hears how they end
    for (const auto& [key, refusal] : refusals_) keys.push_back(key);
  }
  BeginAfter(last_served_, keys);
  size_t writes = 0;
  for (const Key& key : keys) {
    if (!Due(key, now)) continue;
    last_served_ = key.ns;
    writes_.Submit(key.ns, [this, key](const std::stop_token& stop) { Report(key, stop); });
    if (++writes == kMaxEventsPerStep) return;
  }
}

}  // namespace fedquota::controller
