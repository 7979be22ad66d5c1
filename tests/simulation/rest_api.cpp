#include "tests/simulation/rest_api.h"

#include <fmt/format.h>

#include <sstream>

#include "base/text.h"
#include "tests/support/pods.h"

namespace fedquota::test {
namespace {

// Small, so that lists have pages.
constexpr size_t kItemsInPage = 8;
constexpr const char* kHandoverName = "system/fedquota-holds";

const std::vector<quota::Source>& ServedSources() {
  static const std::vector<quota::Source> served = [] {
    std::vector<quota::Source> sources = quota::ControlPlaneSources();
    std::erase_if(sources, [](const quota::Source& source) { return source.role() == quota::Role::kRuntime; });
    sources.push_back({"", "apps", "v1", "deployments", "Deployment"});
    sources.push_back({"", "apps", "v1", "statefulsets", "StatefulSet"});
    sources.push_back({"", "batch", "v1", "jobs", "Job"});
    return sources;
  }();
  return served;
}

bool IsOwn(const std::string& resource) {
  return resource == "leases" || resource == "configmaps" || resource == "budgetviews" || resource == "hourlogs";
}

RestAnswer NotFoundAnswer(const RestCall& call) {
  return ErrorAnswer(kube::kNotFound, fmt::format("{} \"{}\" not found", call.source.resource, call.name));
}

}  // namespace

RestCall::RestCall(std::string cluster, kube::Request whole) : request(std::move(whole)) {
  const size_t mark = request.path.find('?');
  query = mark == std::string::npos ? "" : '&' + request.path.substr(mark + 1);
  std::istringstream path(request.path.substr(1, mark == std::string::npos ? mark : mark - 1));
  const auto next = [&] {
    std::string part;
    std::getline(path, part, '/');
    return part;
  };
  source.cluster = std::move(cluster);
  if (next() == "apis") source.group = next();
  source.version = next();
  source.resource = next();
  name = next();
  if (const std::string inner = source.resource == "namespaces" ? next() : ""; !inner.empty()) {
    ns = std::exchange(name, next());
    source.resource = inner;
  }
}

std::string RestCall::Parameter(const std::string& key) const {
  const size_t at = query.find('&' + key + '=');
  if (at == std::string::npos) return "";
  const size_t begin = at + key.size() + 2;
  return query.substr(begin, query.find('&', begin) - begin);
}

RestAnswer ErrorAnswer(int code, const std::string& message) {
  return {code, Json{{"kind", "Status"}, {"code", code}, {"message", message}}.dump()};
}

RestApi::RestApi(ModelApi& api) : api_(api) {
  api.on_change = [this](const quota::Source& source) { ChangesOf(source).notify_all(); };
}

RestAnswer RestApi::Discover(const RestCall& call) {
  std::map<std::string, Json> groups;
  Json answer = Json::object();
  std::vector<quota::Source> served = ServedSources();
  if (!call.source.cluster.empty())
    std::ranges::copy(quota::RunningSources(call.source.cluster), std::back_inserter(served));
  for (const quota::Source& source : served) {
    if (call.source.version.empty()) groups[source.group].push_back({{"version", source.version}});
    if (source.ApiVersion() != call.source.ApiVersion()) continue;
    answer["resources"].push_back({{"name", source.resource}, {"kind", source.kind}, {"namespaced", true}});
  }
  groups.erase("");
  for (const auto& [name, versions] : groups) answer["groups"].push_back({{"name", name}, {"versions", versions}});
  return answer.empty() ? NotFoundAnswer(call) : RestAnswer{200, answer.dump()};
}

std::vector<const Json*> RestApi::Objects(const RestCall& call) const {
  std::vector<const Json*> found;
  const auto add = [&](const std::map<std::string, Json>& objects) {
    if (!call.name.empty()) {
      if (const auto one = objects.find(call.ns + '/' + call.name); one != objects.end()) found.push_back(&one->second);
      return;
    }
    for (const auto& [name, object] : objects) {
      if (call.ns.empty() || name.starts_with(call.ns + '/')) found.push_back(&object);
    }
  };
  if (const auto own = own_.find(call.source.resource); own != own_.end()) add(own->second);
  if (const auto table = api_.tables().find(call.source.Id()); table != api_.tables().end()) add(table->second.objects);
  for (const auto& [uid, copy] : api_.copies()) {
    if (uid.starts_with(call.source.cluster + '/' + call.ns + '/') &&
        ResourceName(copy["kind"]) == call.source.resource &&
        (call.name.empty() || copy["metadata"]["name"] == call.name))
      found.push_back(&copy);
  }
  return found;
}

RestAnswer RestApi::List(const RestCall& call) {
  const std::string token = call.Parameter("continue");
  const int64_t id = token.empty() ? ++lists_ : std::stoll(token);
  const size_t first = token.empty() ? 0 : std::stoul(token.substr(token.find('-') + 1));
  Snapshot& snapshot = snapshots_[id];
  if (token.empty()) snapshot.revision = api_.revision();
  if (call.Parameter("fieldSelector") == "metadata.name%3Dkube-system") {
    snapshot.items = {R"({"metadata": {"uid": "model"}})"};
  } else if (token.empty()) {
    const std::string selector = call.Parameter("labelSelector");
    for (const Json* object : Objects(call)) {
      if (!selector.starts_with(quota::kGatedLabel) ||
          selector.ends_with("%3D" + TextAt(*object, {"metadata", "labels", quota::kGatedLabel})))
        snapshot.items.push_back(object->dump());
    }
  }
  const size_t end = std::min(first + kItemsInPage, snapshot.items.size());
  const bool more = end < snapshot.items.size();
  std::string body = fmt::format(R"({{"metadata": {{"resourceVersion": "{}", "continue": "{}"}}, "items": [{}]}})",
                                 snapshot.revision, more ? fmt::format("{}-{}", id, end) : "",
                                 fmt::join(std::span(snapshot.items).subspan(first, end - first), ","));
  if (!more) snapshots_.erase(id);
  return {200, std::move(body)};
}

// Only on a member can a patch of the controller's grow anything, so only there is it reviewed.
RestAnswer RestApi::Patch(const RestCall& call) {
  const std::vector<const Json*> stored = Objects(call);
  if (stored.empty()) return NotFoundAnswer(call);
  Json object = *stored.front();
  if (call.request.method == "DELETE") {
    api_.Erase(object);
    return {200, "{}"};
  }
  const Json patch = Json::parse(call.request.body);
  if (patch.is_array()) {
    if (patch[0]["value"] != object["metadata"]["uid"]) return ErrorAnswer(422, "the test of its uid has failed");
    object["status"] = patch[1]["value"];
  } else if (call.source.resource == "pods") {
    object = Ungated(object);
  } else {
    if (patch["metadata"]["resourceVersion"] != object["metadata"]["resourceVersion"])
      return ErrorAnswer(kube::kConflict, "it has changed");
    object.merge_patch(patch);
  }
  if (object == *stored.front()) return {200, "{}"};
  if (call.source.cluster.empty()) {
    api_.Put(object);
    return {200, "{}"};
  }
  const Flight flight = api_.Prepare(object);
  review(flight);
  return {200, "{}", [this, flight] {
            Json now = api_.Stored(flight.object);
            if (now == flight.old) return 0;
            now["metadata"]["resourceVersion"] = flight.object["metadata"]["resourceVersion"];
            return now == flight.object ? 200 : kube::kConflict;
          }};
}

RestAnswer RestApi::WriteOwn(const RestCall& call) {
  std::map<std::string, Json>& objects = own_[call.source.resource];
  const std::string& method = call.request.method;
  if (method == "DELETE")
    return objects.erase(call.ns + '/' + call.name) > 0 ? RestAnswer{200, "{}"} : NotFoundAnswer(call);
  Json object = Json::parse(call.request.body);
  const std::string name = call.ns + '/' + TextAt(object, {"metadata", "name"});
  const auto stored = objects.find(name);
  if (method == "PUT" && stored == objects.end()) return NotFoundAnswer(call);
  if (method != "PATCH" && stored != objects.end() &&
      At(object, {"metadata", "resourceVersion"}) != stored->second["metadata"]["resourceVersion"])
    return ErrorAnswer(kube::kConflict, "it has changed");
  object["metadata"]["resourceVersion"] = std::to_string(++own_writes_);
  return {200, (objects[name] = std::move(object)).dump()};
}

RestAnswer RestApi::Serve(const RestCall& call) {
  const std::string& resource = call.source.resource;
  if (resource.empty()) return Discover(call);
  if (resource == "events") return {200, "{}"};
  if (resource == "validatingwebhookconfigurations")
    return {200, R"({"webhooks": [{"name": "pods.fedquota.io"}, {"name": "workloads.fedquota.io"}]})"};
  if (call.request.method != "GET") return IsOwn(resource) ? WriteOwn(call) : Patch(call);
  if (call.name.empty()) return List(call);
  const std::vector<const Json*> stored = Objects(call);
  return stored.empty() ? NotFoundAnswer(call) : RestAnswer{200, stored.front()->dump()};
}

std::string RestApi::EventsAfter(const quota::Source& source, int64_t& revision, int most) const {
  const auto found = api_.tables().find(source.Id());
  if (found == api_.tables().end()) return "";
  const ModelApi::Table& table = found->second;
  auto next = std::ranges::upper_bound(table.log, revision, {}, &ModelApi::Change::revision);
  if (next != table.log.end() && next->revision <= table.compacted)
    return fmt::format("{{\"type\": \"ERROR\", \"object\": {}}}\n", ErrorAnswer(kube::kGone, "too old").body);
  std::string lines;
  for (; next != table.log.end() && most > 0; ++next, --most) {
    lines += fmt::format("{{\"type\": \"{}\", \"object\": {}}}\n", next->deleted ? "DELETED" : "MODIFIED",
                         next->object.dump());
    revision = next->revision;
  }
  return lines;
}

Json RestApi::Own(const std::string& resource, const std::string& ns, const std::string& name) const {
  const auto objects = own_.find(resource);
  return objects != own_.end() && objects->second.contains(ns + '/' + name) ? objects->second.at(ns + '/' + name)
                                                                            : Json();
}

void RestApi::DamageHandover() {
  const auto handover = own_["configmaps"].find(kHandoverName);
  if (handover == own_["configmaps"].end()) return;
  handover->second["binaryData"]["handover"] = "damaged";
  handover->second["metadata"]["resourceVersion"] = std::to_string(++own_writes_);
}

bool RestApi::HandoverIsDamaged() const {
  return At(Own("configmaps", "system", "fedquota-holds"), {"binaryData", "handover"}) == "damaged";
}

}  // namespace fedquota::test
