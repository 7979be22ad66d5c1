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

kube::Result<Json> Patch(const kube::Client& client, const quota::Object& object, const std::string& patch) {
  return client.Within(std::chrono::seconds(5))
      .Patch(ResourceOf(object.source).Path(object.ns, object.name), kube::kMergePatch, Json::parse(patch));
}

// A right that is missing, or a kind that is not served, leaves the overrides to be learnt from a refused Work.
kube::Result<std::string> QuotePatchOf(const kube::Client& client, const quota::Order& order,
                                       const quota::Scripts& scripts) {
  const auto lasting = [](const kube::Error& error) {
    return error.code == kube::kForbidden || error.code == kube::kNotFound;
  };
  const quota::Source& source = order.quote->source;
  const std::string& ns = order.binding.ns;
  kube::Result<Json> object = Json();
  if (!source.resource.empty() && !order.quote->basis.overrides.empty())
    object = client.Get(ResourceOf(source).Path(ns, order.binding.As<quota::Binding>()->bound.name));
  if (!object && !lasting(object.error())) return kube::Failure(object.error());
  quota::Policies policies;
  for (const std::string_view kind : {quota::kOverrideKind, quota::kClusterOverrideKind}) {
    if (!object || object->is_null()) break;
    const auto page = [&](const Json& items) {
      for (Json item : items) {
        item["kind"] = kind;
        policies.Add(item, false);
      }
    };
    const kube::Resource resource = ResourceOf(*quota::FindSource("policy.karmada.io", kind));
    const kube::Result<std::string> listed = client.List(resource.Path(kind == quota::kOverrideKind ? ns : ""), page);
    if (!listed && !lasting(listed.error())) return kube::Failure(listed.error());
  }
  return QuotePatch(order.binding, *order.quote, object.value_or(Json()), policies, scripts, Now);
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
    const std::vector<quota::Order> orders = service_.dispatch.Next(Now);
    for (const quota::Order& order : orders) {
      if (order.kind == Kind::kTell) {
        Tell(order.notice);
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
  const kube::Result<Json> written = Caught([&] {
    const kube::Client client = client_.Until(stop).Within(std::chrono::seconds(5));
    const auto patch = [&](const std::string& text) {
      return Patch(client, order.workload.value_or(order.binding), text);
    };
    return order.quote ? QuotePatchOf(client, order, *service_.admissions.Scripts()).and_then(patch)
                       : patch(order.patch);
  });
  ++counters_.binding_writes;
  if (!Outdated(written)) patch_failures_.Check(written, stop);
  // A wake is not worth more tries, unless the binding has only moved on.
  service_.dispatch.Done(order, written || (order.kind == Kind::kWake && !Outdated(written)), Now());
  if (!written) return;
  if (order.notice.warning)
    spdlog::info("binding {}/{}: {}", order.binding.ns, order.binding.name, order.notice.message);
  Tell(order.notice);
  if (order.kind == Kind::kTimeOut) ++figures_.timed_out;
  if (order.kind == Kind::kEnd) ++figures_.ended;
  if (order.kind == Kind::kTakeBack) ++figures_.taken_back;
  if (order.kind == Kind::kWake) ++figures_.woken;
  if (order.kind == Kind::kRelease) figures_.waited_seconds.Observe(static_cast<double>(order.waited_seconds));
}

void Dispatcher::Tell(const quota::QueueEvent& notice) {
  if (notice.reason.empty() || untold_ >= kMaxUntold) return;
  ++untold_;
  Event event{fmt::format("fedquota.queue.{}", Digest(notice.occasion + notice.reason)),
              {{"apiVersion", notice.api_version},
               {"kind", notice.about.kind},
               {"namespace", notice.ns},
               {"name", notice.about.name},
               {"uid", notice.uid}},
              notice.reason,
              notice.message,
              1};
  event.warning = notice.warning;
  if (notice.until > 0) event.annotations[quota::kUntilAnnotation] = FormatSeconds(notice.until);
  events_.Submit(notice.ns, [this, event = std::move(event)](const std::stop_token& stop) {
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
    std::vector<std::string> parked;
    const auto page = [&](const Json& items) {
      for (const Json& item : items) {
        if (TextAt(item, {"metadata", "annotations", quota::kParkedAnnotation}) != "true") continue;
        parked.push_back(
            ResourceOf(source).Path(TextAt(item, {"metadata", "namespace"}), TextAt(item, {"metadata", "name"})));
      }
    };
    const kube::Result<std::string> listed = client.List(ResourceOf(source).Path(), page, {"", kube::kMetadataList});
    if (!listed && listed.error().code != kube::kNotFound) return kube::Failure(listed.error());
    if (parked.empty()) return released;
    for (const std::string& path : parked) {
      const kube::Result<Json> written = client.Get(path).and_then([&](const Json& stored) {
        const quota::Object binding = quota::ReadObject(source, stored, {}, Now).object;
        return Patch(client, binding, quota::UnparkPatch(binding));
      });
      if (!written && !Outdated(written)) return kube::Failure(written.error());
      released += written ? 1 : 0;
    }
  }
  return kube::Failure(
      "bindings are still being parked; is a MutatingWebhookConfiguration of another name registered?");
}

}  // namespace fedquota::controller
