#include "controller/publish/dispatcher.h"

#include <fmt/format.h>
#include <spdlog/spdlog.h>

#include <algorithm>
#include <nlohmann/json.hpp>

#include "base/text.h"
#include "controller/publish/events.h"
#include "quota/queue/patches.h"

namespace fedquota::controller {
namespace {

using Kind = quota::Order::Kind;
using std::chrono::milliseconds;

// An Event of the queue records one moment, so it is tried once. Past this many that wait, Events are dropped.
constexpr size_t kMaxUntold = 2000;

kube::Result<Json> Patch(const kube::Client& client, const quota::Object& binding, const std::string& patch) {
  return client.Within(std::chrono::seconds(5))
      .Patch(ResourceOf(binding.source).Path(binding.ns, binding.name), kube::kMergePatch, Json::parse(patch));
}

bool Outdated(const kube::Result<Json>& result) {
  return !result && (result.error().code == kube::kConflict || result.error().code == kube::kNotFound);
}

}  // namespace

Dispatcher::Dispatcher(Publishing& publishing)
    : client_(publishing.client),
      service_(publishing.service),
      counters_(publishing.counters),
      thread_(Restarting([this](const std::stop_token& stop) { Run(stop); })) {}

void Dispatcher::Run(const std::stop_token& stop) {
  for (Duration pause{}; kube::Sleep(pause, stop);) {
    const Instant began = Now();
    const std::vector<quota::Order> orders =
        service_.dispatch.Next(Now, std::chrono::system_clock::now().time_since_epoch() - began.time_since_epoch());
    for (const quota::Order& order : orders) {
      if (order.patch.empty()) {
        Tell(order);
      } else {
        patches_.Submit(order.binding.ns, [this, order](const std::stop_token& ended) { Carry(order, ended); });
      }
    }
    // Long lines get at most half of a core.
    pause = orders.empty() ? std::max<Duration>(Now() - began, milliseconds(service_.dispatch.Busy() ? 10 : 50))
                           : Duration();
  }
}

void Dispatcher::Carry(const quota::Order& order, const std::stop_token& stop) {
  if (!service_.leadership.Leads(Now())) return service_.dispatch.Done(order, false, Now());
  const kube::Result<Json> written = Caught([&] { return Patch(client_.Until(stop), order.binding, order.patch); });
  ++counters_.binding_writes;
  if (!Outdated(written)) patch_failures_.Check(written, stop);
  // A wake is not worth more tries, unless the binding has only moved on.
  service_.dispatch.Done(order, written || (order.kind == Kind::kWake && !Outdated(written)), Now());
  if (!written) return;
  if (order.kind == Kind::kTakeBack)
    spdlog::info("binding {}/{}: {}", order.binding.ns, order.binding.name, order.message);
  Tell(order);
  if (order.kind == Kind::kTakeBack) ++figures_.taken_back;
  if (order.kind == Kind::kWake) ++figures_.woken;
  if (order.kind == Kind::kRelease) figures_.waited_seconds.Observe(static_cast<double>(order.waited_seconds));
}

void Dispatcher::Tell(const quota::Order& order) {
  if (order.message.empty() || untold_ >= kMaxUntold) return;
  ++untold_;
  const quota::Binding& binding = *order.binding.As<quota::Binding>();
  const char* done = order.kind == Kind::kRelease ? "Released" : "TakenBack";
  const std::string reason = order.kind == Kind::kTell ? "Queued" : done;
  Event event{
      fmt::format("fedquota.queue.{}", Digest(order.binding.uid + order.binding.revision.text + reason)),
      {{"apiVersion", order.api_version},
       {"kind", binding.bound.kind},
       {"namespace", order.binding.ns},
       {"name", binding.bound.name},
       {"uid", binding.bound_uid}},
      reason,
      order.kind == Kind::kRelease ? fmt::format("{}, after {} s", order.message, order.waited_seconds) : order.message,
      1};
  event.warning = order.kind == Kind::kTakeBack;
  events_.Submit(order.binding.ns, [this, event = std::move(event)](const std::stop_token& stop) {
    --untold_;
    event_failures_.Check(WriteEvent(client_.Until(stop), event, false), stop);
    ++counters_.event_writes;
  });
}

kube::Result<int> ReleaseAll(const kube::Client& client) {
  constexpr int kMaxTries = 10;
  const quota::Source source = quota::SourceOf(quota::Role::kBinding);
  int released = 0;
  // A binding may have changed since the list, or have been parked by a review that was under way.
  for (int tries = 0; tries < kMaxTries; ++tries) {
    std::vector<quota::Object> parked;
    const auto page = [&](const Json& items) {
      for (const Json& item : items) {
        if (TextAt(item, {"metadata", "annotations", quota::kParkedAnnotation}) != "true") continue;
        parked.push_back({source,
                          TextAt(item, {"metadata", "namespace"}),
                          TextAt(item, {"metadata", "name"}),
                          "",
                          {TextAt(item, {"metadata", "resourceVersion"})},
                          nullptr});
      }
    };
    const kube::Result<std::string> listed = client.List(ResourceOf(source).Path(), page, {"", kube::kMetadataList});
    if (!listed && listed.error().code != kube::kNotFound) return kube::Failure(listed.error());
    if (parked.empty()) return released;
    for (const quota::Object& binding : parked) {
      const kube::Result<Json> written = Patch(client, binding, quota::ReleasePatch(binding));
      if (!written && !Outdated(written)) return kube::Failure(written.error());
      released += written ? 1 : 0;
    }
  }
  return kube::Failure(
      "bindings are still being parked; is a MutatingWebhookConfiguration of another name registered?");
}

}  // namespace fedquota::controller
