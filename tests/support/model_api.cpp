#include "tests/support/model_api.h"

#include <set>

#include "controller/replicas/handover_map.h"
#include "kube/timestamps.h"

namespace fedquota::test {

namespace {

std::string Meta(const Json& object, std::string_view name) { return TextAt(object, {"metadata", name}); }

std::string NamespaceOf(const Json& object) {
  const std::string kind = object["kind"];
  static const std::set<std::string> kClusterScoped = {"ResourceSlice",
                                                       "DeviceClass",
                                                       "ResourceInterpreterCustomization",
                                                       "Budget",
                                                       "Flavor",
                                                       "Namespace",
                                                       "PriorityClass",
                                                       "Cluster",
                                                       "ClusterOverridePolicy",
                                                       "ClusterTrainingRuntime",
                                                       "ResourceInterpreterWebhookConfiguration"};
  if (kClusterScoped.contains(kind)) return "";
  return Meta(object, "namespace").empty() ? "team" : Meta(object, "namespace");
}

std::string QualifiedName(const Json& object) { return NamespaceOf(object) + '/' + Meta(object, "name"); }

quota::Source SourceFor(const Json& object) {
  const std::string api_version = object["apiVersion"];
  return {Meta(object, "clusterName"), quota::GroupOf(api_version), api_version.substr(api_version.find('/') + 1),
          ResourceName(object["kind"]), object["kind"]};
}

}  // namespace

Json ModelApi::On(const std::string& cluster, Json object) {
  object["metadata"]["clusterName"] = cluster;
  return object;
}

ModelApi::Table& ModelApi::TableOf(const Json& object) {
  const quota::Source source = SourceFor(object);
  return tables_.try_emplace(source.Id(), Table{source, {}, {}}).first->second;
}

Json ModelApi::Stored(const quota::Object& object) const {
  const auto table = tables_.find(object.source.Id());
  if (table == tables_.end()) return nullptr;
  const auto found = table->second.objects.find(object.ns + '/' + object.name);
  return found == table->second.objects.end() ? Json() : found->second;
}

Json ModelApi::Stored(const Json& object) const {
  return Stored(quota::Object{SourceFor(object), NamespaceOf(object), Meta(object, "name"), "", {}, nullptr});
}

std::vector<Json> ModelApi::All(const std::string& kind) const {
  std::vector<Json> all;
  for (const auto& [id, table] : tables_) {
    if (table.source.kind != kind) continue;
    for (const auto& [name, object] : table.objects) all.push_back(object);
  }
  return all;
}

Json ModelApi::CopyOn(const std::string& cluster, const Json& workload) {
  const std::string uid = cluster + '/' + QualifiedName(workload) + '/' + TextAt(workload, {"kind"});
  Json& copy = copies_[uid] = workload;
  copy["metadata"]["uid"] = uid;
  return copy;
}

Flight ModelApi::Prepare(Json object) {
  Json old = Stored(object);
  object["metadata"]["namespace"] = NamespaceOf(object);
  object["metadata"]["uid"] = old.is_null() ? "uid-" + std::to_string(++uids_) : Meta(old, "uid");
  object["metadata"]["resourceVersion"] = Meta(old, "resourceVersion");
  return {std::move(object), std::move(old), {}};
}

void ModelApi::Store(Json object, bool deleted) {
  object["metadata"]["resourceVersion"] = std::to_string(++revision_);
  Table& table = TableOf(object);
  table.objects[QualifiedName(object)] = object;
  if (deleted) table.objects.erase(QualifiedName(object));
  table.log.push_back({revision_, std::move(object), deleted});
  if (on_change) on_change(table.source);
}

bool ModelApi::Commit(const Flight& flight) {
  const bool stores = flight.verdict.admitted() && Stored(flight.object) == flight.old;
  if (stores) Store(flight.object, false);
  return stores;
}

std::optional<Flight> ModelApi::Patched(const quota::Object& object, const std::string& merge_patch) {
  Json patched = Stored(object);
  for (const char* field : {"resourceVersion", "uid"}) {
    const std::string expected = Meta(Json::parse(merge_patch), field);
    if (patched.is_null() || (!expected.empty() && expected != Meta(patched, field))) return std::nullopt;
  }
  patched.merge_patch(Json::parse(merge_patch));
  return Prepare(std::move(patched));
}

Json ModelApi::Dated(Json object) const {
  object["metadata"]["creationTimestamp"] =
      kube::FormatTimestamp(std::chrono::system_clock::time_point(now.time_since_epoch()));
  return object;
}

void ModelApi::Put(const Json& object) { Store(Prepare(object).object, false); }

void ModelApi::Erase(const Json& object) {
  if (const Json stored = Stored(object); !stored.is_null()) Store(stored, true);
}

quota::Reply<quota::Lease> ModelApi::Call(const quota::LeaseCall& call) {
  if (!call.write) return lease_;
  if (call.write->version != lease_.version) return tl::make_unexpected(quota::CallError::kConflict);
  lease_ = *call.write;
  lease_.version = std::to_string(++calls_);
  return lease_;
}

quota::Reply<quota::StoredHandover> ModelApi::Call(const quota::HandoverCall& call, const std::string& caller) {
  if (!call.write) {
    return quota::StoredHandover{handover_version_, handover_owner_,
                                 handover_.empty() ? quota::Handover() : controller::UnpackHandover(handover_)};
  }
  if (call.version != handover_version_) return tl::make_unexpected(quota::CallError::kConflict);
  SetHandover(controller::PackHandover(*call.write).value());
  handover_owner_ = caller;
  return quota::StoredHandover{handover_version_, caller, {}};
}

void ModelApi::SetHandover(std::string packed) {
  handover_ = std::move(packed);
  handover_version_ = std::to_string(++calls_);
}

std::vector<quota::Revision> ModelApi::Call(const quota::ListCall& call) const {
  std::vector<quota::Revision> newest;
  for (const quota::Source& source : call.sources) {
    quota::Revision& revision = newest.emplace_back();
    if (!tables_.contains(source.Id())) continue;
    for (const auto& [name, object] : tables_.at(source.Id()).objects) {
      if (call.ns.empty() || name.starts_with(call.ns + '/'))
        revision = std::max(revision, {Meta(object, "resourceVersion")});
    }
  }
  return newest;
}

}  // namespace fedquota::test
