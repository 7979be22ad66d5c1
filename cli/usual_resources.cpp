#include "cli/usual_resources.h"

#include <nlohmann/json.hpp>

#include "quota/cost/kinds/kinds.h"
#include "quota/model/resource_names.h"

namespace fedquota::cli {

std::shared_ptr<const quota::ServedResources> UsualResources(const Manifests& manifests) {
  auto served = std::make_shared<quota::ServedResources>();
  served->complete = false;
  const auto add = [&](std::string_view group, std::string_view kind) {
    const std::string count = quota::ObjectCountName(group, kind);
    served->types[count.substr(count.find('/') + 1)] = {std::string(group), std::string(kind)};
  };
  for (const quota::Kind& kind : quota::BuiltInKinds()) add(kind.group, kind.kind);
  for (const char* kind : {"ConfigMap", "Secret", "ServiceAccount"}) add("", kind);
  add("networking.k8s.io", "Ingress");
  add("resource.k8s.io", "ResourceClaim");
  for (const Manifest& manifest : manifests.objects) {
    const Json& spec = At(*manifest.json, {"spec"});
    if (manifest.source.kind != "CustomResourceDefinition") continue;
    served->types[TextAt(spec, {"names", "plural"}) + '.' + TextAt(spec, {"group"})] = {
        TextAt(spec, {"group"}), TextAt(spec, {"names", "kind"})};
  }
  return served;
}

}  // namespace fedquota::cli
