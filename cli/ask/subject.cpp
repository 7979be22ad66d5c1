#include "cli/ask/subject.h"

#include <nlohmann/json.hpp>

#include "quota/kinds/kinds.h"
#include "quota/text.h"

namespace fedquota::cli {
namespace {

// Kubernetes' own kinds come first, so that "job" is not Volcano's.
std::vector<GroupKind> Candidates(Snapshot& snapshot) {
  std::vector<GroupKind> kinds;
  for (const quota::Kind& kind : quota::BuiltInKinds()) kinds.emplace_back(kind.group, kind.kind);
  for (const quota::Role role : {quota::Role::kBinding, quota::Role::kClaim}) {
    kinds.emplace_back(quota::SourceOf(role).group, quota::SourceOf(role).kind);
  }
  const auto scripts = snapshot.ledger().scripts();
  for (const auto& [kind, script] : scripts->all()) kinds.push_back(kind);
  for (const auto& [kind, has_pods] : snapshot.bound_kinds()) kinds.push_back(kind);
  return kinds;
}

bool HasShortName(const kube::Client& client, const quota::Source& source, const std::string& name) {
  const kube::Result<kube::Json> served = client.Get(kube::Resource{source.group, source.version, ""}.Path());
  if (!served) return false;
  for (const kube::Json& resource : kube::ItemsAt(*served, {"resources"})) {
    const kube::Json& names = kube::ItemsAt(resource, {"shortNames"});
    if (kube::TextAt(resource, {"name"}) == source.resource) return std::count(names.begin(), names.end(), name) > 0;
  }
  return false;
}

}  // namespace

kube::Result<quota::Source> ResolveKind(Snapshot& snapshot, const std::string& text) {
  const size_t dot = text.find('.');
  const std::string name = quota::Lowercase(text.substr(0, dot));
  const std::string group = dot == std::string::npos ? "" : quota::Lowercase(text.substr(dot + 1));
  std::vector<quota::Source> served;
  for (const GroupKind& kind : Candidates(snapshot)) {
    const auto found = snapshot.Find(kind);
    if (!found) return kube::Failure(found.error());
    if (!*found) continue;
    const quota::Source& source = **found;
    if (!group.empty() && group != source.group && group != source.version + '.' + source.group) continue;
    if (name == source.resource || name == quota::Lowercase(source.kind)) return source;
    served.push_back(source);
  }
  for (const quota::Source& source : served) {
    if (HasShortName(snapshot.client(), source, name)) return source;
  }
  return kube::Failure(quota::Quoted(text) +
                       " is not a kind that has a charge here; name a workload, a ResourceBinding or a ResourceClaim");
}

}  // namespace fedquota::cli
