#include "controller/publish/refused_works.h"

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

RefusedWorks::RefusedWorks(Publishing& publishing)
    : service_(publishing.service),
      events_(RefusalEvents("write the Event of a refused Work", publishing.counters), publishing.client,
              &publishing.events, [this](const Key& key) { return Plan(key); }) {}

void RefusedWorks::ExpectRetry(const quota::Object& changed, Instant now) {
  const std::lock_guard lock(mutex_);
  if (refusals_.empty()) return;
  const bool overrides = quota::HoldsOverrides(changed.source.group, changed.source.kind);
  const std::string entry = overrides ? "" : KeyOf(changed).name;
  for (auto item = refusals_.lower_bound({changed.ns, entry, ""}); item != refusals_.end(); ++item) {
    auto& [key, refusal] = *item;
    if ((!changed.ns.empty() && key.ns != changed.ns) || (!overrides && key.entry != entry)) break;
    const std::vector<std::string>& names = refusal.work.As<quota::Work>()->overrides;
    if (overrides && std::ranges::count(names, changed.source.kind + '/' + changed.name) == 0) continue;
    refusal.cut_short |= now + kPromptRetry < refusal.until;
    refusal.until = std::min(refusal.until, now + kPromptRetry);
  }
}

void RefusedWorks::Record(const quota::Object& object, const quota::Verdict& verdict, Instant now) {
  const auto* work = object.As<quota::Work>();
  const bool refused = verdict.outcome == quota::Outcome::kDenied || verdict.outcome == quota::Outcome::kInvalid;
  if (work == nullptr && verdict.admitted()) return ExpectRetry(object, now);
  if (work == nullptr || !(refused || verdict.admitted())) return;
  const Key key{work->ns, work->entry, work->cluster};
  const std::lock_guard lock(mutex_);
  if (!refused && !refusals_.contains(key)) return;
  Refusal& refusal = refusals_[key];
  if (!refused) {
    if (now < refusal.until) events_.Add(key.ns, key);
    refusal.until = std::min(refusal.until, now);
    return events_.EndRest(key);
  }
  refusal.until = now + StandsFor(refusal.count, refusal.count > 0 ? now - refusal.last : Duration());
  refusal.work = object;
  refusal.cause = verdict.message;
  refusal.last = now;
  refusal.cut_short = false;
  ++refusal.count;
  events_.Add(key.ns, key);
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

ApiWrite RefusedWorks::Plan(const Key& key) {
  const std::lock_guard lock(mutex_);
  const auto refusal = refusals_.find(key);
  if (refusal == refusals_.end()) return nullptr;
  return [this, key, event = EventOf(key, refusal->second, Now()), ended = Now() >= refusal->second.until,
          exists = std::exchange(refusal->second.written, true)](const kube::Client& client) {
    // The next refusal is news.
    return WriteEvent(client, event, exists).map([&] {
      if (ended) events_.EndRest(key);
    });
  };
}

// Ends each refusal whose binding no longer has the cluster, and forgets those that Karmada has given up.
void RefusedWorks::Step(const std::stop_token& stop) {
  const Instant now = Now();
  const bool leads = service_.leadership.Leads(now);  // only the leader hears how refusals end
  std::unique_lock lock(mutex_);
  std::erase_if(refusals_, [&](const auto& item) { return !leads || now - item.second.last > kLongestStand; });
  // Only this thread erases, so the loop can let go of the lock.
  for (auto& [key, refusal] : refusals_) {
    if (now < refusal.until && now >= std::max(refusal.next_look, refusal.last + std::chrono::seconds(1))) {
      refusal.next_look = now + std::chrono::seconds(2);
      lock.unlock();
      const bool wanted = service_.reports.Places({true, key.ns, key.entry}, key.cluster);
      lock.lock();
      if (!wanted) refusal.until = now;
      refusal.cut_short |= !wanted;
    }
    if (now >= refusal.until && std::exchange(refusal.cut_short, false)) events_.Add(key.ns, key);
  }
  lock.unlock();
  events_.Step(now, stop);
}

}  // namespace fedquota::controller
