#include "controller/hours/bookkeeper.h"

#include <fmt/format.h>
#include <spdlog/spdlog.h>

#include <algorithm>
#include <random>

#include "base/text.h"
#include "quota/cost/member_pod.h"

namespace fedquota::controller {

namespace {

using std::chrono::seconds;

// What a crash of the only replica can lose is the knowledge of what ended in this time. Large logs are written less
// often, and so are all while no Budget limits hours.
constexpr seconds kWriteInterval{5};
constexpr seconds kIdleWriteInterval{60};
constexpr size_t kBytesPerSecond = 10'000;
// The server's time comes in whole seconds, and after the call has been on its way.
constexpr seconds kLeastSkew{3};
// After a pause, the watches need a moment to show what has happened.
constexpr std::chrono::milliseconds kTimeToCatchUp{500};
constexpr seconds kTimeForEndedPods{10};

// When the API server has stored our last write of an object, by its own clock.
std::optional<seconds> TimeOfWrite(const Json& stored) {
  for (const Json& fields : ItemsAt(stored, {"metadata", "managedFields"})) {
    const auto time = ParseTimestamp(TextAt(fields, {"time"}));
    if (time && At(fields, {"manager"}) == quota::kFieldManager)
      return std::chrono::floor<seconds>(time->time_since_epoch());
  }
  return std::nullopt;
}

}  // namespace

Bookkeeper::Bookkeeper(const Members& members, service::Service& service, Counters& counters, PodTracer& tracer)
    : members_(members),
      service_(service),
      counters_(counters),
      tracer_(tracer),
      writer_(std::to_string(std::random_device{}())) {}

kube::Result<> Bookkeeper::Write(const kube::Client& client, int64_t day, Json spec) {
  const std::string name = FormatDate(day * kSecondsInDay);
  // A write that changed nothing would neither fence a predecessor nor show the server's time.
  spec["write"] = fmt::format("{}-{}", writer_, ++writes_);
  // A log that is only claimed keeps the skew that its times are by.
  spec.emplace("skew", skew_.count());
  Json log = {{"apiVersion", "fedquota.io/v1alpha1"},
              {"kind", "HourLog"},
              {"metadata", {{"name", name}}},
              {"spec", std::move(spec)}};
  ClaimObject(log);
  const bool exists = versions_.contains(day);
  if (exists) log["metadata"]["resourceVersion"] = versions_.at(day);
  last_size_ = DumpJson(log).size();
  ++counters_.hour_writes;
  const std::string path = HourLogResource().Path("", exists ? name : "") + "?fieldManager=" + quota::kFieldManager;
  const Instant sent = Now();
  const kube::Result<Json> stored = exists ? client.Replace(path, log) : client.Create(path, log);
  if (!stored) return kube::Failure(stored.error());
  versions_[day] = TextAt(*stored, {"metadata", "resourceVersion"});
  if (const std::optional<seconds> time = TimeOfWrite(*stored); time && Now() - sent < kLeastSkew / 2) {
    const seconds skew = std::chrono::floor<seconds>(sent.time_since_epoch() + service_.timekeeping.Epoch()) - *time;
    skew_ = std::chrono::abs(skew) < kLeastSkew ? seconds() : skew;
  }
  return {};
}

// The time since the last log is measured by the API server's clock, so a replica's wrong clock adds nothing to it.
kube::Result<> Bookkeeper::Open(const kube::Client& client) {
  kube::Result<StoredHours> stored = ReadHourLogs(client);
  if (!stored) return kube::Failure(stored.error());
  versions_ = stored->versions;
  unstored_.clear();
  Instant through = Now();
  if (const std::optional<int64_t> day = stored->timesheet.latest()) {
    const Json& spec = stored->latest["spec"];
    const Duration by_server = std::chrono::milliseconds(stored->timesheet.days().at(*day).time.to) -
                               seconds(IntegerIn(TextAt(spec, {"skew"})));
    if (kube::Result<> claimed = Write(client, *day, spec); !claimed) return claimed;
    through = std::clamp(Instant(by_server + skew_ - service_.timekeeping.Epoch()),
                         Now() - std::chrono::days(quota::Timesheet::kDaysKept), Now());
  } else {
    // The first log has no hours. It tells a successor when counting began.
    const int64_t millis = (through.time_since_epoch() + service_.timekeeping.Epoch()) / std::chrono::milliseconds(1);
    const int64_t first = stored->timesheet.Close({millis - 1, millis}, {}).front();
    if (kube::Result<> made = Write(client, first, stored->timesheet.SpecOf(first)); !made) return made;
  }
  service_.timekeeping.Open(std::move(stored->timesheet), through);
  open_ = true;
  return {};
}

kube::Result<std::vector<quota::Object>> Bookkeeper::EndedPods(const std::string& member, const kube::Client& client,
                                                               int64_t since) {
  const quota::Source source = quota::SourceOf(quota::Role::kMemberPod, member);
  const PodTracer::Inputs inputs{service_.admissions.NodeLabels(), &client, true};
  std::vector<quota::Object> pods;
  const auto page = [&](kube::Texts items) -> kube::Result<> {
    for (const std::string_view item : items) {
      kube::Result<quota::Document> document = ParseStored(item);
      if (!document) return kube::Failure(document.error());
      const quota::Field metadata = document->Root()["metadata"];
      std::optional<quota::MemberPod> pod = ReadEndedPod(source, document->Root());
      if (!pod || pod->stopped_at <= since) continue;
      pods.push_back({source,
                      metadata["namespace"].Text(),
                      metadata["name"].Text(),
                      metadata["uid"].Text(),
                      {},
                      std::make_shared<const quota::Content>(std::move(*pod))});
      tracer_.Trace(pods.back(), inputs);
    }
    return {};
  };
  for (const std::string phase : {"Succeeded", "Failed"}) {
    const kube::Result<std::string> listed =
        client.ListTexts(ResourceOf(source).Path(), page, {"fieldSelector=status.phase%3D" + phase});
    if (!listed) return kube::Failure(listed.error());
  }
  return pods;
}

void Bookkeeper::FillGaps(const std::stop_token& stop) {
  service::Timekeeping& timekeeping = service_.timekeeping;
  while (const std::optional<service::Timekeeping::Gap> gap = timekeeping.Book()) {
    if (!gap_found_) gap_found_ = Now();
    if (Now() < gap->to + kTimeToCatchUp) return;
    const int64_t since = (gap->from.time_since_epoch() + timekeeping.Epoch() - skew_) / seconds(1);
    std::vector<quota::Object> ended;
    const Clients clients = members_.Callable();
    for (const std::string& member : timekeeping.Followed()) {
      if (!clients.contains(member)) continue;
      kube::Result<std::vector<quota::Object>> pods =
          EndedPods(member, clients.at(member).Until(stop).Within(kTimeForEndedPods), since);
      if (!pod_failures_.Check(pods, stop) && Now() < *gap_found_ + kTimeForEndedPods) return;
      if (pods) std::ranges::move(*pods, std::back_inserter(ended));
    }
    timekeeping.Fill(*gap, std::move(ended), skew_);
    gap_found_.reset();
    spdlog::info("the hours of the {} ms in which this replica did not count are booked from the objects",
                 (gap->to - gap->from) / std::chrono::milliseconds(1));
  }
}

kube::Result<> Bookkeeper::WriteChanges(const kube::Client& client) {
  // The days are all taken as they stand before any is written, or a later one could get ahead of an earlier one.
  std::vector<std::pair<int64_t, Json>> specs;
  for (const int64_t day : service_.timekeeping.TakeChangedDays()) {
    std::erase(unstored_, day);
    unstored_.push_back(day);
  }
  if (!unstored_.empty()) last_write_ = Now();
  for (const int64_t day : unstored_) specs.emplace_back(day, service_.timekeeping.SpecOf(day));
  for (auto& [day, spec] : specs) {
    if (kube::Result<> written = spec.is_null() ? kube::Result<>() : Write(client, day, std::move(spec)); !written)
      return written;
    std::erase(unstored_, day);
  }
  // The age goes by the server's clock, so a replica whose own is ahead deletes nothing early.
  const int64_t today = (Now().time_since_epoch() + service_.timekeeping.Epoch() - skew_) / std::chrono::days(1);
  if (specs.empty() || versions_.begin()->first >= today - quota::Timesheet::kDaysKept) return {};
  return client.Delete(HourLogResource().Path("", FormatDate(versions_.begin()->first * kSecondsInDay))).map([&] {
    versions_.erase(versions_.begin());
  });
}

void Bookkeeper::Step(const std::stop_token& stop) {
  const std::lock_guard lock(mutex_);
  service::Timekeeping& timekeeping = service_.timekeeping;
  if (!service_.reports.Decides("", Now())) {
    open_ = false;
    return timekeeping.Close();
  }
  if (Now() < next_try_ || !timekeeping.HasBudgets()) return;
  const kube::Client client = members_.control_plane().Until(stop).Within(seconds(10));
  const bool limits_hours = timekeeping.HasHours();
  kube::Result<> done = open_ ? kube::Result<>() : Open(client);
  if (done) FillGaps(stop);
  const Duration interval =
      std::max(limits_hours ? kWriteInterval : kIdleWriteInterval, seconds(last_size_ / kBytesPerSecond));
  if (done && (Now() >= last_write_ + interval || !unstored_.empty())) done = WriteChanges(client);
  if (done) return failures_.Clear();
  // Another replica has written, or a write whose answer was lost has been stored, or a log has been deleted.
  const int code = done.error().code;
  if (std::exchange(open_, open_ && code != kube::kConflict && code != kube::kNotFound) != open_) return;
  next_try_ = Now() + seconds(1);
  const std::string cause =
      code == kube::kNotFound ? "the CRD of HourLog is missing; apply `fedquota crds`" : done.error().message;
  timekeeping.SetCause("cannot read the hours that are spent: " + cause);
  // An installation whose Budgets have no hours works without the CRD.
  if (code == kube::kNotFound && !limits_hours) return;
  ++counters_.hour_failures;
  if (!stop.stop_requested()) failures_.Report(cause);
}

void Bookkeeper::Store(const std::stop_token& stop) {
  const std::lock_guard lock(mutex_);
  if (open_) failures_.Check(WriteChanges(members_.control_plane().Until(stop).Within(seconds(2))), stop);
}

}  // namespace fedquota::controller
