#include "controller/publish/dispatcher.h"

#include <fmt/format.h>
#include <spdlog/spdlog.h>

#include <algorithm>
#include <nlohmann/json.hpp>

#include "base/text.h"
#include "controller/publish/events.h"
#include "controller/publish/releases.h"
#include "quota/queue/patches.h"

namespace fedquota::controller {
namespace {

using Kind = quota::Order::Kind;
using std::chrono::milliseconds;

// An Event of the queue records one moment, so it is tried once. Past this many that wait, Events are dropped.
constexpr size_t kMaxUntold = 2000;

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

}  // namespace

Dispatcher::Dispatcher(const Members& members, Publishing& publishing, PodTracer& tracer)
    : members_(members),
      tracer_(tracer),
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
        patches_.Submit(order.binding.source.cluster, order.binding.ns,
                        [this, order](const std::stop_token& ended) { Carry(order, ended); });
      }
    }
    // Long lines get at most half of a core.
    pause = orders.empty() ? std::max<Duration>(Now() - began, milliseconds(service_.dispatch.Busy() ? 10 : 50))
                           : Duration();
  }
}

kube::Result<Json> Dispatcher::Write(const kube::Client& client, const quota::Order& order) {
  if (order.kind == Kind::kUngate) return UngatePods(client, order.binding, order.most_pods);
  if (order.kind == Kind::kEvict) return EvictPods(client, order.binding, tracer_);
  const auto patch = [&](const std::string& text) {
    return PatchForQueue(client, order.workload.value_or(order.binding), text);
  };
  return order.quote ? QuotePatchOf(client, order, *service_.admissions.Scripts()).and_then(patch) : patch(order.patch);
}

void Dispatcher::Carry(const quota::Order& order, const std::stop_token& stop) {
  if (!service_.leadership.Leads(Now())) return service_.dispatch.Done(order, false, Now());
  const kube::Result<Json> written = Caught([&] {
    return members_.ClientOf(order.binding.source.cluster).and_then([&](const kube::Client& client) {
      return Write(client.Until(stop).Within(std::chrono::seconds(5)), order);
    });
  });
  ++counters_.binding_writes;
  if (!Outdated(written)) patch_failures_.Check(written, stop);
  // A wake is not worth more tries, unless the binding has only moved on.
  service_.dispatch.Done(order, written || (order.kind == Kind::kWake && !Outdated(written)), Now());
  if (!written) return;
  if (order.notice.warning) {
    spdlog::info("{} {}/{}: {}", order.binding.direct() != nullptr ? "workload" : "binding", order.binding.ns,
                 KeyOf(order.binding).name, order.notice.message);
  }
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
  events_.Submit(notice.cluster, notice.ns,
                 [this, cluster = notice.cluster, event = std::move(event)](const std::stop_token& stop) {
                   --untold_;
                   const auto write = [&](const kube::Client& client) {
                     return WriteEvent(client.Until(stop), event, false);
                   };
                   event_failures_.Check(members_.ClientOf(cluster).and_then(write), stop);
                   ++counters_.event_writes;
                 });
}

}  // namespace fedquota::controller
