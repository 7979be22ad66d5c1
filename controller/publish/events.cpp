#include "controller/publish/events.h"

#include <fmt/format.h>

#include "base/text.h"
#include "kube/timestamps.h"

namespace fedquota::controller {

kube::Result<> WriteEvent(const kube::Client& client, const Event& event, bool exists) {
  constexpr size_t kMaxMessageBytes = 1000;
  const kube::Resource events{"", "v1", "events"};
  const std::string own = TextAt(event.involved, {"namespace"});
  const std::string ns = own.empty() ? "default" : own;
  const std::string now = kube::FormatTimestamp(std::chrono::system_clock::now());
  // A tenant can write any text into the reference of a binding.
  Json involved = event.involved;
  for (Json& field : involved) field = Printable(TextAt(field, {}));
  const Json update = {{"metadata", {{"name", event.name}, {"annotations", event.annotations}}},
                       {"involvedObject", involved},
                       {"message", Printable(event.message.substr(0, kMaxMessageBytes))},
                       {"count", std::min<uint64_t>(event.count, INT32_MAX)},
                       {"lastTimestamp", now}};
  const auto patch = [&] { return client.Patch(events.Path(ns, event.name), kube::kMergePatch, update); };
  const auto create = [&] {
    Json whole = update;
    whole.update({{"type", event.warning ? "Warning" : "Normal"},
                  {"reason", event.reason},
                  {"source", {{"component", "fedquota"}}},
                  {"firstTimestamp", now}});
    return client.Create(events.Path(ns), whole);
  };
  kube::Result<Json> written = exists ? patch() : create();
  if (!written && written.error().code == (exists ? kube::kNotFound : kube::kConflict))
    written = exists ? create() : patch();
  return Done(written);
}

std::string SubjectOf(const quota::Object& object) {
  if (object.As<quota::MemberPod>() != nullptr || object.source.IsDirect())
    return fmt::format("{} {} on cluster {}", object.source.kind, object.name, object.source.cluster);
  const auto* work = object.As<quota::Work>();
  if (work == nullptr) return object.source.kind + ' ' + object.name;
  return fmt::format("{} {} on cluster {}{}{}", work->object.kind, work->object.name, work->cluster,
                     work->overrides.empty() ? "" : " with ", fmt::join(work->overrides, ", "));
}

}  // namespace fedquota::controller
