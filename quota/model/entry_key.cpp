#include "quota/model/entry_key.h"

namespace fedquota::quota {

bool SameSource(const Source& a, const Source& b) {
  return a.resource == b.resource && a.group == b.group && a.cluster == b.cluster;
}

bool SameName(const Object& a, const Object& b) {
  return SameSource(a.source, b.source) && ((a.name == b.name && a.ns == b.ns) || !Has(a.source.role(), kPart));
}

bool Decides(const Object& version, const Object& write) {
  if (!SameName(version, write)) return false;
  return write.revision.empty() ? version.uid == write.uid : version.revision > write.revision;
}

EntryKey WorkloadKey(const std::string& ns, const ObjectName& object) { return {true, ns, BindingName(object)}; }

EntryKey DirectKey(const std::string& cluster, const std::string& ns, const ObjectName& object) {
  const bool custom = object.group.find('.') != std::string::npos;
  return {true, ns, BindingName(object) + (custom ? '.' + object.group : "") + '@' + cluster};
}

EntryKey KeyOf(const Object& object) {
  if (const auto* pod = object.As<MemberPod>())
    return pod->direct ? DirectKey(object.source.cluster, object.ns, pod->root) : WorkloadKey(object.ns, pod->root);
  const auto* work = object.As<Work>();
  return work != nullptr ? EntryKey{true, work->ns, work->entry} : KeyOf(object.source, object.ns, object.name);
}

EntryKey KeyOf(const Source& source, const std::string& ns, const std::string& name) {
  switch (source.role()) {
    case Role::kWorkload:
      if (!source.cluster.empty()) return DirectKey(source.cluster, ns, {source.group, source.kind, name});
      return WorkloadKey(ns, {source.group, source.kind, name});
    case Role::kBinding:
      return {true, ns, name};
    case Role::kClaim:
      return {false, ns, source.resource + '/' + name};
    default:
      return {false, ns, source.Id() + '/' + name};
  }
}

}  // namespace fedquota::quota
