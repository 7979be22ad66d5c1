#include "controller/publish/denials.h"

#include <fmt/format.h>
#include <spdlog/spdlog.h>

#include <nlohmann/json.hpp>

#include "base/text.h"
#include "controller/publish/events.h"

namespace fedquota::controller {
namespace {

struct Words {
  const char* name;
  const char* reason;
  const char* logged;
};
// In the order of Denials::Reason.
constexpr std::array kWords = {Words{"denied", "QuotaExceeded", "denied"},
                               Words{"audited", "QuotaWouldBeExceeded", "would have denied"},
                               Words{"uncounted", "Uncounted", "could not count"}};

const Words& WordsFor(Denials::Reason reason) { return kWords.at(static_cast<size_t>(reason)); }

const std::string& GroupOf(const quota::LimitId& id) { return id.OfBudget() ? id.name : id.ns; }

}  // namespace

Denials::Denials(Publishing& publishing)
    : service_(publishing.service),
      events_(RefusalEvents("write an Event", publishing.counters), publishing.client, &publishing.events,
              [this](const Key& key) { return Plan(key); }) {}

void Denials::Record(const quota::Object& object, const quota::Verdict& verdict) {
  if (verdict.exceeded.empty() && verdict.uncounted.empty()) return;
  const std::string subject = SubjectOf(object);
  const std::lock_guard lock(mutex_);
  const auto count = [&](const quota::LimitId& id, Reason reason, const std::string& cause) {
    Series& series = series_[{id, reason}];
    ++series.count;
    // Other teams can read a Budget's Events, so these name no workload and no quota.
    series.message = id.OfBudget()
                         ? fmt::format("{} a write in namespace {}", WordsFor(reason).logged, KeyOf(object).ns)
                         : fmt::format("{}: {}", subject, cause);
    events_.Add(GroupOf(id), {id, reason});
  };
  const std::string cause = verdict.admitted() ? Join(verdict.warnings, "; ") : verdict.message;
  for (const quota::LimitId& id : verdict.exceeded)
    count(id, verdict.admitted() ? Reason::kAudited : Reason::kDenied, cause);
  for (const quota::Uncounted& uncounted : verdict.uncounted)
    count(uncounted.id, Reason::kUncounted, Describe(uncounted));
}

std::map<Denials::Key, uint64_t> Denials::Counts() const {
  const std::lock_guard lock(mutex_);
  std::map<Key, uint64_t> counts;
  for (const auto& [key, series] : series_) counts[key] = series.count;
  return counts;
}

ApiWrite Denials::Plan(const Key& key) {
  const quota::LimitId& id = key.first;
  const std::optional<std::string> uid = service_.reports.UidOf(id);
  const bool put_off = uid && (uid->empty() || !service_.leadership.Leads(Now()));
  if (put_off) events_.Add(GroupOf(id), key);
  const std::lock_guard lock(mutex_);
  if (!uid || put_off || !series_.contains(key)) return nullptr;
  const Series& series = series_.at(key);
  const Words& words = WordsFor(key.second);
  if (series.count > series.reported)
    spdlog::info("{} {} write(s) {}, most recently {}", words.logged, series.count - series.reported,
                 id.OfBudget() ? "under " + id.ToString() : "in namespace " + id.ns, series.message);
  const quota::Source source = quota::SourceOf(id.OfBudget() ? quota::Role::kBudget : quota::Role::kQuota);
  const Event event{fmt::format("fedquota.{}.{}.{}", *uid, words.name, suffix_),
                    {{"apiVersion", source.ApiVersion()},
                     {"kind", source.kind},
                     {"namespace", id.ns},
                     {"name", id.name},
                     {"uid", *uid}},
                    words.reason,
                    series.message,
                    series.count};
  const bool exists = std::exchange(series_.at(key).reported, series.count) > 0;
  return [event, exists](const kube::Client& client) { return WriteEvent(client, event, exists); };
}

void Denials::Step(const std::stop_token& stop) {
  for (const auto& [key, count] : Counts()) {
    if (service_.reports.UidOf(key.first)) continue;
    const std::lock_guard lock(mutex_);
    series_.erase(key);
  }
  events_.Step(Now(), stop);
}

}  // namespace fedquota::controller
