#include "controller/replicas/replica_calls.h"

#include <spdlog/spdlog.h>

#include "controller/replicas/lease.h"

namespace fedquota::controller {
namespace {

using quota::CallError;

constexpr std::chrono::milliseconds kTick{25};

// A write to an object that has gone has lost its compare-and-swap too.
template <typename T>
quota::Reply<T> ReplyOf(kube::Result<T> result, FailureLog& failures, const std::stop_token& stop) {
  const bool lost = !result && (result.error().code == kube::kConflict || result.error().code == kube::kNotFound);
  // The namespace may be what is missing, and that is worth a line in the log.
  if (result || result.error().code != kube::kConflict) failures.Check(result, stop);
  if (result) return std::move(*result);
  return tl::make_unexpected(lost ? CallError::kConflict : CallError::kUnknown);
}

}  // namespace

ReplicaCalls::ReplicaCalls(kube::Client client, ElectionPlace place, quota::Candidate self,
                           service::Leadership& leadership, Counters& counters)
    : client_(std::move(client)),
      brief_(client_.Within(Duration(self.lease_duration) / 2)),
      place_(std::move(place)),
      self_(std::move(self)),
      map_(place_.ns, place_.lease_name),
      leadership_(leadership),
      counters_(counters),
      lease_failures_("use Lease " + place_.ns + '/' + place_.lease_name),
      handover_failures_("use ConfigMap " + map_.Name() + " for the handover, so growth is refused") {
  lanes_.push_back(Repeat(kTick, [this](const std::stop_token& stop) { CallLease(stop); }));
  lanes_.push_back(Repeat({}, [this](const std::stop_token& stop) { CallHandover(stop); }));
  // This one never waits for the API, so it also ends the waits of reviews while the other two are stuck.
  lanes_.push_back(Repeat(kTick, [this](const std::stop_token& /*stop*/) { StartLists(); }));
}

void ReplicaCalls::Retire() {
  const Instant deadline = Now() + self_.lease_duration;
  leadership_.Retire(Now());
  while (!leadership_.View().retired && Now() < deadline) std::this_thread::sleep_for(std::chrono::milliseconds(5));
}

void ReplicaCalls::CallLease(const std::stop_token& stop) {
  while (const std::optional<quota::LeaseCall> call = leadership_.NextLeaseCall(Now())) {
    const auto make = [&] { return controller::CallLease(brief_.Until(stop), place_.ns, place_.lease_name, *call); };
    const auto reply = ReplyOf(Caught(make), lease_failures_, stop);
    leadership_.AnswerLease(reply, Now());
  }
}

void ReplicaCalls::CallHandover(const std::stop_token& stop) {
  const std::optional<quota::HandoverCall> call = leadership_.NextHandoverCall(Now());
  if (!call) return leadership_.AwaitHandoverWork(2 * kTick, stop);
  const kube::Client client = brief_.Until(stop);
  const auto make = [&] {
    if (!call->write) return map_.Read(client);
    ++counters_.handover_writes;
    return map_.Write(client, call->version, self_.identity, *call->write).map([](std::string version) {
      return quota::StoredHandover{std::move(version), "", {}};
    });
  };
  auto reply = ReplyOf(Caught(make), handover_failures_, stop);
  leadership_.AnswerHandover(std::move(reply), Now());
}

void ReplicaCalls::StartLists() {
  for (const quota::ListCall& call : leadership_.NextLists(Now())) {
    lists_.Submit(call.ns.empty() ? std::to_string(call.id) : call.ns,
                  [this, call](const std::stop_token& stop) { List(call, stop); });
  }
  for (const quota::Notice& notice : leadership_.TakeNotices()) {
    spdlog::log(notice.warning ? spdlog::level::warn : spdlog::level::info, "{}", notice.text);
  }
}

void ReplicaCalls::List(const quota::ListCall& call, const std::stop_token& stop) {
  std::vector<quota::Revision> revisions;
  for (const quota::Source& source : call.sources) {
    const kube::Result<quota::Revision> newest = Caught([&] { return NewestIn(client_.Until(stop), source, call.ns); });
    if (!list_failures_.Check(newest, stop)) {
      return leadership_.AnswerList(call.id, tl::make_unexpected(CallError::kUnknown), Now());
    }
    revisions.push_back(*newest);
  }
  leadership_.AnswerList(call.id, revisions, Now());
}

}  // namespace fedquota::controller
