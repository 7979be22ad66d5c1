#include "controller/member_memory.h"

#include <spdlog/spdlog.h>

#include <nlohmann/json.hpp>

#include "controller/packing.h"
#include "quota/ledger/records.h"

namespace fedquota::controller {
namespace {

kube::Resource ConfigMaps() { return {"", "v1", "configmaps"}; }

// The classes come first, since they say which claims stand for extended resources.
std::array<quota::Source, 2> SourcesOf(const std::string& member) {
  return {quota::SourceOf(quota::Role::kDeviceClass, member), quota::SourceOf(quota::Role::kClaim, member)};
}

}  // namespace

kube::Result<> MemberMemory::Restore(const std::stop_token& stop) const {
  const kube::Result<Json> map = members_.control_plane().Until(stop).Get(ConfigMaps().Path(ns_, name_));
  // An account from before this ConfigMap may not read it, and then has not written it either.
  if (!map && (map.error().code == kube::kNotFound || map.error().code == kube::kForbidden)) return {};
  if (!map) return kube::Failure(map.error());
  for (const auto& item : At(*map, {"binaryData"}).items()) {
    const std::string& member = item.key();
    const Result<quota::Entry> kept = quota::Decode<quota::Entry>(Inflate(TextAt(item.value(), {})).value_or(""));
    if (!kept) spdlog::warn("what is kept of member {} cannot be read, so it counts only once it answers", member);
    if (!kept || members_.Has(member) == false) continue;
    for (const quota::Source& source : SourcesOf(member)) {
      std::vector<quota::Event> objects;
      for (const quota::Object& object : kept->stored) {
        if (object.source.Id() == source.Id()) objects.push_back({object});
      }
      service_.watches.Assume(source, objects, Now());
    }
  }
  return {};
}

void MemberMemory::Save(const std::stop_token& stop) {
  const std::optional<Members::Names> all = members_.All();
  if (!all || !service_.reports.Decides("", Now())) return saved_.reset();
  std::map<std::string, std::string> positions;
  Members::Names changed;
  for (const std::string& member : *all) {
    std::string& position = positions[member];
    if (member.empty() || !service_.reports.Decides(member, Now())) continue;
    for (const quota::Source& source : SourcesOf(member))
      position += service_.watches.PositionOf(source).value_or(quota::Position()).revision.text + ' ';
    if (!saved_ || !saved_->contains(member) || saved_->at(member) != position) changed.insert(member);
  }
  if (positions == saved_) return;
  if (trouble_.Check(Write(members_.control_plane().Until(stop), *all, changed), stop)) saved_ = std::move(positions);
}

kube::Result<> MemberMemory::Write(const kube::Client& client, const Members::Names& all,
                                   const Members::Names& changed) {
  const kube::Result<Json> stored = client.Get(ConfigMaps().Path(ns_, name_));
  if (!stored && stored.error().code != kube::kNotFound) return kube::Failure(stored.error());
  Json map = stored.value_or(Json{{"metadata", {{"name", name_}}}});
  const Json before = map.value("binaryData", Json::object());
  Json& data = map["binaryData"] = Json::object();
  for (const auto& item : before.items()) {
    if (all.contains(item.key())) data[item.key()] = item.value();
  }
  for (const std::string& member : changed) {
    quota::Entry kept;
    for (const quota::Source& source : SourcesOf(member)) {
      for (quota::Object& object : service_.watches.Stored(source)) kept.stored.push_back(std::move(object));
    }
    const std::optional<std::string> packed = Deflate(quota::Encode(kept));
    if (!packed) return kube::Failure("member " + member + " has too many for one ConfigMap");
    data[member] = *packed;
  }
  if (data == before) return {};
  ++counters_.member_writes;
  return (stored ? client.Replace(ConfigMaps().Path(ns_, name_), map) : client.Create(ConfigMaps().Path(ns_), map))
      .map([](const Json& /*written*/) {});
}

}  // namespace fedquota::controller
