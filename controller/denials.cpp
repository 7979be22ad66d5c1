#include "controller/denials.h"

#include <spdlog/spdlog.h>

#include <nlohmann/json.hpp>

#include "base/text.h"
#include "kube/timestamps.h"

namespace fedquota::controller {
namespace {

constexpr std::chrono::seconds kEventInterval{10};
constexpr size_t kMaxWritesPerStep = 25;
constexpr size_t kMaxMessageBytes = 1000;

}  // namespace

void Denials::Record(const quota::Object& object, const quota::Verdict& verdict) {
  const std::string cause = verdict.admitted() ? Join(verdict.warnings, "; ") : verdict.message;
  const std::lock_guard lock(mutex_);
  for (const std::string& quota : verdict.exceeded_quotas) {
    Series& series = series_[{object.ns, quota, verdict.admitted()}];
    ++series.count;
    series.message = object.source.kind + ' ' + object.name + ": " + cause;
  }
}

std::map<Denials::Key, uint64_t> Denials::Counts() const {
  const std::lock_guard lock(mutex_);
  std::map<Key, uint64_t> counts;
  for (const auto& [key, series] : series_) counts[key] = series.count;
  return counts;
}

kube::Result<> Denials::Write(const Key& key, const std::string& uid, const Series& series,
                              const std::stop_token& stop) const {
  const kube::Client client = client_.Until(stop).Within(std::chrono::seconds(5));
  const kube::Resource events{"", "v1", "events"};
  const quota::Source source = quota::SourceOf(quota::Role::kQuota);
  const std::string name = "fedquota." + uid + (key.audited ? ".audited." : ".denied.") + suffix_;
  const std::string now = kube::FormatTimestamp(std::chrono::system_clock::now());
  Json event = {{"involvedObject",
                 {{"apiVersion", source.ApiVersion()},
                  {"kind", source.kind},
                  {"namespace", key.ns},
                  {"name", key.quota},
                  {"uid", uid}}},
                {"message", Printable(series.message.substr(0, kMaxMessageBytes))},
                {"count", std::min<uint64_t>(series.count, INT32_MAX)},
                {"lastTimestamp", now}};
  kube::Result<Json> written = kube::Failure("", kube::kNotFound);
  if (series.reported > 0) written = client.Patch(events.Path(key.ns, name), kube::kMergePatch, event);
  if (!written && written.error().code == kube::kNotFound) {
    event.update({{"metadata", {{"name", name}}},
                  {"type", "Warning"},
                  {"reason", key.audited ? "QuotaWouldBeExceeded" : "QuotaExceeded"},
                  {"source", {{"component", "fedquota"}}},
                  {"firstTimestamp", now}});
    written = client.Create(events.Path(key.ns), event);
  }
  if (!written && written.error().code != kube::kConflict) return kube::Failure(written.error());
  return {};
}

void Denials::Report(const Key& key, const std::string& uid, const std::stop_token& stop) {
  std::unique_lock lock(mutex_);
  if (!series_.contains(key)) return;
  const Series series = series_.at(key);
  lock.unlock();
  const bool written = trouble_.Check(Write(key, uid, series, stop), stop);
  ++counters_.event_writes;
  spdlog::info("{} {} write(s) in namespace {}, most recently {}", key.audited ? "would have denied" : "denied",
               series.count - series.reported, key.ns, series.message);
  lock.lock();
  if (written && series_.contains(key)) series_.at(key).reported = series.count;
}

void Denials::Step() {
  std::vector<Key> keys;
  for (const auto& [key, count] : Counts()) keys.push_back(key);
  const auto next =
      std::partition_point(keys.begin(), keys.end(), [&](const Key& key) { return key.ns <= last_served_; });
  std::rotate(keys.begin(), next, keys.end());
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
    if (!due || writes_.Busy(key.ns) || ++writes > kMaxWritesPerStep) continue;
    series.next_write = Now() + kEventInterval;
    last_served_ = key.ns;
    writes_.Submit(key.ns, [this, key, uid](const std::stop_token& stop) { Report(key, *uid, stop); });
  }
}

}  // namespace fedquota::controller
