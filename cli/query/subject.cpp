#include "cli/query/subject.h"

#include <nlohmann/json.hpp>

#include "base/text.h"
#include "quota/cost/kinds/kinds.h"

namespace fedquota::cli {
namespace {

// Kubernetes' own kinds come first, so that "job" is not Volcano's.
std::vector<GroupKind> Candidates(Snapshot& snapshot) {
  std::vector<GroupKind> kinds;
  for (const quota::Kind& kind : quota::BuiltInKinds()) kinds.emplace_back(kind.group, kind.kind);
  for (const quota::Role role : {quota::Role::kBinding, quota::Role::kClaim}) {
    kinds.emplace_back(quota::SourceOf(role).group, quota::SourceOf(role).kind);
  }
  const quota::Scripts& scripts = snapshot.ledger().scripts();
  for (const auto& [kind, script] : scripts.all()) kinds.push_back(kind);
  for (const auto& [kind, has_pods] : snapshot.bound_kinds()) kinds.push_back(kind);
  return kinds;
}

bool HasShortName(const kube::Client& client, const quota::Source& source, const std::string& name) {
  const kube::Result<Json> served = client.Get(kube::Resource{source.group, source.version, ""}.Path());
  if (!served) return false;
  for (const Json& resource : ItemsAt(*served, {"resources"})) {
    const Json& names = ItemsAt(resource, {"shortNames"});
    if (TextAt(resource, {"name"}) == source.resource) return std::count(names.begin(), names.end(), name) > 0;
  }
  return false;
}

}  // namespace

kube::Result<quota::Source> ResolveKind(Snapshot& snapshot, const std::string& text) {
  const size_t dot = text.find('.');
  const std::string name = Lowercase(text.substr(0, dot));
  const std::string group = dot == std::string::npos ? "" : Lowercase(text.substr(dot + 1));
  std::vector<quota::Source> served;
  for (const GroupKind& kind : Candidates(snapshot)) {
    auto found = snapshot.Find(kind);
    if (!found) return kube::Failure(found.error());
    // An operator's kind may be on the members alone.
    for (const auto& [cluster, client] : snapshot.clients()) {
      if (!*found) *found = snapshot.Find(kind, cluster).value_or(std::nullopt);
    }
    if (!*found) continue;
    const quota::Source& source = **found;
    if (!group.empty() && group != source.group && group != source.version + '.' + source.group) continue;
    if (name == source.resource || name == Lowercase(source.kind)) return source;
    served.push_back(source);
  }
  for (const quota::Source& source : served) {
    if (HasShortName(snapshot.clients().at(source.cluster), source, name)) return source;
  }
  return kube::Failure(Quoted(text) +
                       " is not a kind that has a charge here; name a workload, a ResourceBinding or a ResourceClaim");
}

}  // namespace fedquota::cli
