#pragma once

#include <compare>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace fedquota::quota {

// A resourceVersion. Those of one Source order as decimal integers of any length.
struct Revision {
  std::string text;

  bool empty() const { return text.empty(); }
  bool operator==(const Revision&) const = default;
  std::strong_ordering operator<=>(const Revision& other) const {
    return text.size() != other.text.size() ? text.size() <=> other.text.size() : text.compare(other.text) <=> 0;
  }
};

enum class Role;  // quota/model/roles.h

// A Source is one resource type of one API server.
struct Source {
  std::string cluster;  // empty for the control plane
  std::string group;
  std::string version;
  std::string resource;
  std::string kind;

  // "deployments.apps", or "m1/resourceclaims.resource.k8s.io". The version is not part of a source's identity.
  std::string Id() const;
  std::string ApiVersion() const { return group.empty() ? version : group + '/' + version; }
  Role role() const;
  // Whether these are the workloads of a member, of which those that Karmada has not made are direct.
  bool IsDirect() const;
  // A member's PersistentVolumeClaims, which have the role of its pods.
  bool IsMemberVolumes() const { return !cluster.empty() && group.empty() && resource == "persistentvolumeclaims"; }
};

// The sources that are not workloads, as on the control plane.
Source SourceOf(Role role, std::string cluster = "");
// Of a kind that is not a workload, if it is one of ours.
std::optional<Source> FindSource(std::string_view group, std::string_view kind);
std::vector<Source> ControlPlaneSources();
// The kinds of fedquota's own group that set limits.
std::vector<Source> OwnSources();
std::vector<Source> MemberSources(const std::string& cluster);
// A member's pods and volume claims, which are watched besides those while some limit asks for them.
std::vector<Source> RunningSources(const std::string& cluster);

}  // namespace fedquota::quota
