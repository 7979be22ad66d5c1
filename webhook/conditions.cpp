#include "webhook/conditions.h"

#include <fmt/format.h>

#include <nlohmann/json.hpp>
#include <set>

#include "base/text.h"
#include "quota/cost/kinds/kinds.h"
#include "quota/cost/unknown_kinds.h"

namespace fedquota::webhook {
namespace {

// A manifest does not name its resource, so every kind in the group of an extra one matches.
std::string Holds(std::string_view work, unsigned traits, const Names& extra) {
  std::set<std::string> kinds;
  for (const quota::Kind& kind : quota::BuiltInKinds()) {
    if ((kind.traits & traits) == traits) kinds.insert(fmt::format("{}/{}", kind.group, kind.kind));
  }
  std::string listed =
      "(m.apiVersion.contains('/') ? m.apiVersion.split('/')[0] : '') + '/' + m.kind in " + DumpJson(kinds);
  std::set<std::string> groups;
  for (const std::string& name : extra) groups.insert(name.substr(name.find('.') + 1));
  if (!groups.empty()) listed += " || m.apiVersion.split('/')[0] in " + DumpJson(groups);
  return fmt::format("{}.?spec.?workload.?manifests.orValue([]).exists(m, has(m.apiVersion) && has(m.kind) && ({}))",
                     work, listed);
}

std::string ChangesSpec() { return fmt::format("(oldObject == null || {})", Differs(".?spec")); }

}  // namespace

std::string Differs(const std::string& path) { return fmt::format("object{0} != oldObject{0}", path); }

std::string AnnotationsDiffer(std::string_view prefix) {
  return fmt::format(
      "[object, oldObject].exists(o, o.metadata.?annotations.orValue({{}}).exists(k, k.startsWith('{}') && {}))",
      prefix, Differs(".metadata.?annotations[?k]"));
}

std::string ChangesWorkload() {
  Names conditions = {Differs(".?spec")};
  for (const quota::Kind& kind : quota::BuiltInKinds()) {
    for (const std::string_view prefix : kind.annotations) {
      if (prefix.empty()) continue;
      conditions.push_back(fmt::format("(request.kind.kind == '{}' && {})", kind.kind, AnnotationsDiffer(prefix)));
    }
  }
  return Join(conditions, " || ");
}

std::string ChargedToAnyOf(const Names& namespaces) {
  return fmt::format("(object.metadata.?annotations[?'{}'].orValue('') in {})", quota::kBindingNamespaceAnnotation,
                     DumpJson(namespaces));
}

std::string ChangesWork(const Names& extra, const Names& exempt) {
  return fmt::format("{} && !{} && {}", Holds("object", 0, extra), ChargedToAnyOf(exempt), ChangesSpec());
}

std::string ChangesUnknownKind(const Names& extra) {
  std::set<std::string> known(extra.begin(), extra.end());
  for (const quota::Kind& kind : quota::BuiltInKinds()) {
    if (kind.group.find('.') != std::string_view::npos) known.insert(fmt::format("{}.{}", kind.resource, kind.group));
  }
  return fmt::format(
      "request.resource.group.contains('.') && !{}.exists(s, request.resource.group.endsWith(s)) && "
      "!(request.resource.resource + '.' + request.resource.group in {}) && has(object.spec) && {}",
      DumpJson(quota::kPlatformSuffixes), DumpJson(known), ChangesSpec());
}

// A pod's conditions change too often.
std::string EndsWorkload() {
  Names changes;
  for (const char* field : {"conditions", "succeeded", "active", "desiredNumberScheduled", "state", "applicationState",
                            "jobDeploymentStatus", "jobManagerDeploymentStatus", "lifecycleState"}) {
    changes.push_back(Differs(fmt::format(".?status.?{}", field)));
  }
  return fmt::format("{} || (request.kind.kind != 'Pod' && ({}))", Differs(".?status.?phase"),
                     fmt::join(changes, " || "));
}

std::string EndsWork(const Names& extra) {
  return fmt::format("object == null ? {} : {} && {}", Holds("oldObject", 0, extra), Holds("object", quota::kEnds, {}),
                     Differs(".?status.?manifestStatuses"));
}

}  // namespace fedquota::webhook
