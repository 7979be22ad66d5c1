#include "controller/members/member_memory.h"

#include <spdlog/spdlog.h>

#include <algorithm>
#include <nlohmann/json.hpp>

#include "base/text.h"
#include "controller/packing.h"
#include "quota/model/resource_names.h"
#include "quota/storage/records.h"

namespace fedquota::controller {
namespace {

// The classes come first, since they say which claims stand for extended resources.
std::vector<quota::Source> SourcesOf(const std::string& member) {
  return {quota::SourceOf(quota::Role::kDeviceClass, member), quota::SourceOf(quota::Role::kClaim, member)};
}

using Unpaid = std::map<quota::NamespaceAndCluster, quota::Charge>;

quota::Source VolumesOf(const std::string& member) { return quota::RunningSources(member).back(); }

// Such a namespace has its volume claims kept one by one, since nothing else remembers whose a leftover claim was.
bool HasUnpaidVolumes(const Unpaid& unpaid, const quota::NamespaceAndCluster& place) {
  const auto found = unpaid.find(place);
  return found != unpaid.end() && !ByResource(found->second)[quota::kStorage].IsZero();
}

bool AnyUnpaidVolumes(const Unpaid& unpaid, const std::string& member) {
  return std::ranges::any_of(
      unpaid, [&](const auto& item) { return item.first.second == member && HasUnpaidVolumes(unpaid, item.first); });
}

// A member has too many pods to keep. So a namespace's direct workloads and unpaid pods are kept as one pod, under a
// name that no pod can have. The first list then deletes it.
std::vector<quota::Object> UnpaidPods(const Unpaid& unpaid, const std::string& member) {
  const quota::Source source = quota::SourceOf(quota::Role::kMemberPod, member);
  const quota::ObjectName name{source.group, source.kind, "~unpaid"};
  std::vector<quota::Object> pods;
  for (const auto& [place, all] : unpaid) {
    if (place.second != member) continue;
    const bool apart = HasUnpaidVolumes(unpaid, place);
    quota::Charge charge;
    for (const auto& [bucket, amount] : all)
      charge.Add(bucket, apart && quota::IsStorage(bucket.resource) ? quota::Quantity() : amount);
    if (charge.empty()) continue;
    pods.push_back({source,
                    place.first,
                    name.name,
                    "",
                    {},
                    std::make_shared<const quota::Content>(quota::MemberPod{charge, name, {}, true})});
  }
  return pods;
}

Result<quota::Entry> UnpackKept(const Json& packed) {
  return quota::Decode<quota::Entry>(Inflate(TextAt(packed, {})).value_or(""));
}

// Leaves out the last quarter of the objects, until the rest takes at most `most` characters.
std::string PackWithin(quota::Entry& kept, size_t most) {
  for (;; kept.stored.resize(kept.stored.size() * 3 / 4)) {
    std::optional<std::string> packed = Deflate(quota::Encode(kept));
    if (packed && (packed->size() <= most || kept.stored.empty())) return std::move(*packed);
  }
}

}  // namespace

std::set<std::string> PackMembers(std::map<std::string, quota::Entry> changed, Json& data) {
  // A ConfigMap holds 1 MiB, which is more than this much base64.
  constexpr size_t kRoom = 1'300'000;
  std::set<std::string> cut;
  for (auto& [member, kept] : changed) {
    const size_t count = kept.stored.size();
    data[member] = PackWithin(kept, kRoom);
    if (kept.stored.size() < count) cut.insert(member);
  }
  std::multimap<size_t, std::string> by_size;
  for (const auto& item : data.items()) by_size.emplace(TextAt(item.value(), {}).size(), item.key());
  size_t room = kRoom;
  size_t left = by_size.size();
  for (const auto& [size, member] : by_size) {
    if (const size_t share = room / left--; size > share) {
      quota::Entry kept = UnpackKept(data[member]).value_or(quota::Entry());
      data[member] = PackWithin(kept, share);
      cut.insert(member);
    }
    room -= std::min(room, TextAt(data[member], {}).size());
  }
  return cut;
}

kube::Result<> MemberMemory::Restore(const std::stop_token& stop) const {
  const kube::Result<Json> map = members_.control_plane().Until(stop).Get(ConfigMaps().Path(ns_, name_));
  if (!map && map.error().code == kube::kNotFound) return {};
  if (!map) return kube::Failure(map.error());
  for (const auto& item : At(*map, {"binaryData"}).items()) {
    const std::string& member = item.key();
    const Result<quota::Entry> kept = UnpackKept(item.value());
    if (!kept) spdlog::warn("what is kept of member {} cannot be read, so it counts only once it answers", member);
    if (!kept || members_.Has(member) == false) continue;
    std::vector<quota::Source> sources = SourcesOf(member);
    std::ranges::move(quota::RunningSources(member), std::back_inserter(sources));
    for (const quota::Source& source : sources) {
      std::vector<quota::WatchEvent> objects;
      for (const quota::Object& object : kept->stored) {
        if (object.source.Id() == source.Id()) objects.push_back({object});
      }
      if (!objects.empty() || source.role() != quota::Role::kMemberPod) service_.watches.Assume(source, objects, Now());
    }
  }
  return {};
}

void MemberMemory::Save(const std::stop_token& stop) {
  const std::optional<Members::Names> all = members_.All();
  if (!all || !service_.reports.Decides("", Now())) return saved_.reset();
  std::map<std::string, std::string> positions;
  const auto unpaid = service_.reports.OnlyOnMembers();
  Members::Names changed;
  for (const std::string& member : *all) {
    std::string& position = positions[member];
    if (member.empty() || !service_.reports.Decides(member, Now())) continue;
    std::vector<quota::Source> sources = SourcesOf(member);
    if (AnyUnpaidVolumes(unpaid, member)) sources.push_back(VolumesOf(member));
    for (const quota::Source& source : sources)
      position += service_.watches.PositionOf(source).value_or(quota::Position()).revision.text + ' ';
    for (const quota::Object& pod : UnpaidPods(unpaid, member)) position += Digest(quota::Encode(pod));
    if (!saved_ || !saved_->contains(member) || saved_->at(member) != position) changed.insert(member);
  }
  if (positions == saved_) return;
  const bool written = failures_.Check(Write(members_.control_plane().Until(stop), *all, changed), stop);
  if (written) saved_ = std::move(positions);
  if (!written) ++counters_.member_failures;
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
  const auto unpaid = service_.reports.OnlyOnMembers();
  std::map<std::string, quota::Entry> kept;
  for (const std::string& member : changed) {
    std::vector<quota::Object>& objects = kept[member].stored = UnpaidPods(unpaid, member);
    for (const quota::Source& source : SourcesOf(member))
      std::ranges::move(service_.watches.Stored(source), std::back_inserter(objects));
    const auto unpaid_for = [&](const quota::Object& claim) { return HasUnpaidVolumes(unpaid, {claim.ns, member}); };
    if (AnyUnpaidVolumes(unpaid, member))
      std::ranges::move(service_.watches.Stored(VolumesOf(member), unpaid_for), std::back_inserter(objects));
    // If there is no room for all, what no limit counts is left out first.
    std::stable_partition(objects.begin(), objects.end(), [&](const quota::Object& object) {
      return object.ns.empty() || service_.admissions.Limits(object.ns) != false;
    });
  }
  if (const std::set<std::string> cut = PackMembers(std::move(kept), data); !cut.empty()) {
    ++counters_.member_failures;
    crowded_.Report("they do not fit into one ConfigMap, so some are left out of " +
                    Join({cut.begin(), cut.end()}, ", "));
  }
  ClaimObject(map);
  if (data == before && (!stored || map["metadata"] == At(*stored, {"metadata"}))) return {};
  ++counters_.member_writes;
  return (stored ? client.Replace(ConfigMaps().Path(ns_, name_), map) : client.Create(ConfigMaps().Path(ns_), map))
      .map([](const Json& /*written*/) {});
}

}  // namespace fedquota::controller
