#include "quota/cost/downward_api.h"

namespace fedquota::quota {
namespace {

constexpr std::string_view kRequests = "requests.hugepages-";
constexpr std::string_view kLimits = "limits.hugepages-";

void Collect(const Field& holder, std::string target, const std::string& own_container,
             std::vector<ResourceReference>& references) {
  const Field reference = holder["resourceFieldRef"];
  std::string resource = reference["resource"].Text();
  if (!resource.starts_with(kRequests) && !resource.starts_with(kLimits)) return;
  const std::string container = reference["containerName"].Text();
  // The API server writes an unset divisor as "0".
  const Quantity divisor = reference["divisor"].Amount().value_or(Quantity());
  references.push_back({std::move(target), container.empty() ? own_container : container, std::move(resource),
                        divisor.IsZero() ? Quantity::Of(1) : divisor});
}

Quantity Lookup(const PodShape& shape, const ResourceReference& reference) {
  const std::string name = reference.resource.substr(reference.resource.find('.') + 1);
  for (const std::vector<Container>* list : {&shape.containers, &shape.init_containers}) {
    for (const Container& container : *list) {
      if (container.name != reference.container) continue;
      const ResourceList& side = reference.resource.starts_with(kLimits) ? container.limits : container.requests;
      if (const auto found = side.find(name); found != side.end()) return found->second;
    }
  }
  return {};
}

}  // namespace

std::vector<ResourceReference> ReadHugepageReferences(const Field& spec) {
  std::vector<ResourceReference> references;
  for (const char* list : {"initContainers", "containers"}) {
    for (const Field& container : spec[list].Items()) {
      for (const Field& variable : container["env"].Items()) {
        const Field from = variable["valueFrom"];
        if (from) Collect(from, "env " + variable["name"].Text(), container["name"].Text(), references);
      }
    }
  }
  for (const Field& volume : spec["volumes"].Items()) {
    std::vector<Field> sources = volume["projected"]["sources"].Items();
    sources.push_back(volume);
    for (const Field& source : sources) {
      for (const Field& item : source["downwardAPI"]["items"].Items()) {
        Collect(item, "file " + item["path"].Text(), "", references);
      }
    }
  }
  return references;
}

void EvaluateHugepageReferences(const std::string& set, const PodShape& shape, Findings& findings) {
  for (const ResourceReference& reference : shape.references) {
    const int64_t value = Lookup(shape, reference).CeilDivide(reference.divisor);
    const std::string reads =
        reference.target + " reads " + reference.resource + " of container " + reference.container;
    findings.notes.push_back((set + ": ").append(reads).append(" = ").append(std::to_string(value)));
    if (value == 0) findings.warnings.push_back(reads + ", which does not request that size, so the value is 0");
  }
}

}  // namespace fedquota::quota
