#include "quota/model/source.h"

#include <array>
#include <span>

#include "quota/model/roles.h"

namespace fedquota::quota {
namespace {

constexpr std::span kNamedRoles = std::span(kRoles).subspan(2);

Source SourceIn(const RoleRow& row, std::string cluster = "") {
  return {std::move(cluster), std::string(row.group), std::string(row.version), std::string(row.resource),
          std::string(row.kind)};
}

}  // namespace

std::string Source::Id() const {
  std::string id;
  id.reserve(cluster.size() + resource.size() + group.size() + 2);
  if (!cluster.empty()) id.append(cluster) += '/';
  id += resource;
  if (!group.empty()) (id += '.').append(group);
  return id;
}

Role Source::role() const {
  if ((!cluster.empty() && kind == "Pod" && group.empty()) || IsMemberVolumes()) return Role::kMemberPod;
  for (const RoleRow& row : kNamedRoles) {
    if (kind == row.kind && group == row.group) return row.role;
  }
  return Role::kWorkload;
}

bool Source::IsDirect() const { return !cluster.empty() && role() == Role::kWorkload; }

Source SourceOf(Role role, std::string cluster) {
  if (role == Role::kMemberPod) return {std::move(cluster), "", "v1", "pods", "Pod"};
  return SourceIn(RowOf(role), std::move(cluster));
}

std::optional<Source> FindSource(std::string_view group, std::string_view kind) {
  for (const RoleRow& row : kNamedRoles) {
    if (kind == row.kind && group == row.group) return SourceIn(row);
  }
  return std::nullopt;
}

std::vector<Source> ControlPlaneSources() {
  std::vector<Source> sources;
  for (const RoleRow& row : kNamedRoles) {
    if (row.role != Role::kPolicy) sources.push_back(SourceIn(row));  // policies are only reviewed
  }
  return sources;
}

std::vector<Source> OwnSources() {
  std::vector<Source> sources = ControlPlaneSources();
  std::erase_if(sources, [](const Source& source) { return source.group != "fedquota.io"; });
  return sources;
}

std::vector<Source> MemberSources(const std::string& cluster) {
  return {SourceOf(Role::kSlice, cluster), SourceOf(Role::kDeviceClass, cluster), SourceOf(Role::kClaim, cluster)};
}

std::vector<Source> RunningSources(const std::string& cluster) {
  return {SourceOf(Role::kMemberPod, cluster), {cluster, "", "v1", "persistentvolumeclaims", "PersistentVolumeClaim"}};
}

}  // namespace fedquota::quota
