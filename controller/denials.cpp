#include "controller/denials.h"

#include <fmt/format.h>
#include <spdlog/spdlog.h>

#include <nlohmann/json.hpp>

#include "base/text.h"
#include "controller/events.h"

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

}  // namespace

void Denials::Record(const quota::Object& object, const quota::Verdict& verdict) {
  if (verdict.exceeded_quotas.empty() && verdict.uncounted.empty()) return;
  const std::string ns = KeyOf(object).ns;
  const std::string subject = SubjectOf(object);
  const std::lock_guard lock(mutex_);
  const auto count = [&](const std::string& quota, Reason reason, const std::string& cause) {
    const bool of_budget = quota.starts_with(quota::kBudgetPrefix);
    Series& series = series_[{of_budget ? "" : ns, quota, reason}];
    ++series.count;
    // Other teams can read a Budget's Events, so these name no workload and no quota.
    series.message = of_budget ? fmt::format("{} a write in namespace {}", WordsFor(reason).logged, ns)
                               : fmt::format("{}: {}", subject, cause);
  };
  const std::string cause = verdict.admitted() ? Join(verdict.warnings, "; ") : verdict.message;
  for (const std::string& quota : verdict.exceeded_quotas)
    count(quota, verdict.admitted() ? Reason::kAudited : Reason::kDenied, cause);
  for (const quota::Uncounted& uncounted : verdict.uncounted)
    count(uncounted.quota, Reason::kUncounted, Describe(uncounted));
}

std::map<Denials::Key, uint64_t> Denials::Counts() const {
  const std::lock_guard lock(mutex_);
  std::map<Key, uint64_t> counts;
  for (const auto& [key, series] : series_) counts[key] = series.count;
  return counts;
}

kube::Result<> Denials::Write(const Key& key, const std::string& uid, const Series& series,
                              const std::stop_token& stop) const {
  const quota::Source source = quota::SourceOf(key.ns.empty() ? quota::Role::kBudget : quota::Role::kQuota);
  const Words& words = WordsFor(key.reason);
  const Event event{fmt::format("fedquota.{}.{}.{}", uid, words.name, suffix_),
                    {{"apiVersion", source.ApiVersion()},
                     {"kind", source.kind},
                     {"namespace", key.ns},
                     {"name", key.quota.substr(key.quota.find('/') + 1)},
                     {"uid", uid}},
                    words.reason,
                    series.message,
                    series.count};
  return WriteEvent(client_.Until(stop), event, series.reported > 0);
}

void Denials::Report(const Key& key, const std::string& uid, const std::stop_token& stop) {
  std::unique_lock lock(mutex_);
  if (!series_.contains(key)) return;
  const Series series = series_.at(key);
  lock.unlock();
  const bool written = trouble_.Check(Write(key, uid, series, stop), stop);
  ++counters_.event_writes;
  spdlog::info("{} {} write(s) {}, most recently {}", WordsFor(key.reason).logged, series.count - series.reported,
               key.ns.empty() ? "under " + key.quota : "in namespace " + key.ns, series.message);
  lock.lock();
  if (written && series_.contains(key)) series_.at(key).reported = series.count;
}

void Denials::Step() {
  std::vector<Key> keys;
  for (const auto& [key, count] : Counts()) keys.push_back(key);
  BeginAfter(last_served_, keys);
  const bool leading = service_.leadership.Leads(Now());
  size_t writes = 0;
  for (const Key& key : keys) {
    const std::optional<std::string> uid = service_.reports.QuotaUid(key.ns, key.quota);
    const std::lock_guard lock(mutex_);
    if (!uid) {
      series_.erase(key);
      continue;
    }
    Series& series = series_.at(key);
    const bool due = series.count > series.reported && Now() >= series.next_write && leading && !uid->empty();
    if (!due || writes_.Busy(key.ns) || ++writes > kMaxEventsPerStep) continue;
    series.next_write = Now() + kEventInterval;
    last_served_ = key.ns;
    writes_.Submit(key.ns, [this, key, uid](const std::stop_token& stop) { Report(key, *uid, stop); });
  }
}

}  // namespace fedquota::controller
