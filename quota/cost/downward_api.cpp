#include "quota/cost/downward_api.h"

#include <fmt/core.h>

#include <map>

#include "quota/model/resource_names.h"
#include "quota/model/size_caps.h"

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

// Hugepages by container and by resource, as a reference names them. Of two containers of one name, the first counts.
using Hugepages = std::map<std::pair<std::string, std::string>, Quantity>;

void AddHugepages(const Container& container, Hugepages& all) {
  for (const auto& [name, amount] : container.requests) {
    if (IsHugepages(name)) all.emplace(std::pair(container.name, "requests." + name), amount);
  }
  for (const auto& [name, amount] : container.limits) {
    if (IsHugepages(name)) all.emplace(std::pair(container.name, "limits." + name), amount);
  }
}

}  // namespace

std::vector<ResourceReference> ReadHugepageReferences(const Field& spec) {
  std::vector<ResourceReference> references;
  for (const char* list : {"initContainers", "containers"}) {
    for (const Field& container : spec[list].Items()) {
      const std::string name = Shortened(container["name"].Text());
      for (const Field& variable : container["env"].Items()) {
        const Field from = variable["valueFrom"];
        if (from) Collect(from, "env " + variable["name"].Text(), name, references);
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
  if (shape.references.empty()) return;
  Hugepages hugepages;
  for (const Container& container : shape.containers) AddHugepages(container, hugepages);
  for (const Container& init : shape.init_containers) AddHugepages(init, hugepages);
  for (const ResourceReference& reference : shape.references) {
    const int64_t value = hugepages[{reference.container, reference.resource}].CeilDivide(reference.divisor);
    const std::string reads =
        fmt::format("{} reads {} of container {}", reference.target, reference.resource, reference.container);
    findings.notes.push_back(fmt::format("{}: {} = {}", set, reads, value));
    if (value == 0) findings.warnings.push_back(reads + ", which does not request that size, so the value is 0");
  }
}

}  // namespace fedquota::quota
