#include "quota/model/cluster.h"

#include <algorithm>
#include <nlohmann/json.hpp>

#include "quota/model/resource_names.h"
#include "quota/model/workload.h"

namespace fedquota::quota {

Cluster ReadCluster(const Field& object) {
  Json traits = {
      {"kind", "Cluster"},
      {"metadata", {{"name", object["metadata"]["name"].Text()}, {"labels", object["metadata"]["labels"].ToJson()}}}};
  for (const char* field : {"provider", "region", "zones", "taints"})
    traits["spec"][field] = object["spec"][field].ToJson();
  Cluster cluster{DumpJson(traits), {}, {}};
  const Field status = object["status"];
  for (const Field& api : status["apiEnablements"].Items()) {
    const std::string group = GroupOf(api["groupVersion"].Text());
    for (const Field& resource : api["resources"].Items())
      cluster.kinds.push_back(group + '/' + resource["kind"].Text());
  }
  std::ranges::sort(cluster.kinds);
  for (const auto& [resource, amount] : status["resourceSummary"]["allocatable"].Resources())
    cluster.allocatable.Add(resource == kPods ? resource : "requests." + resource, amount);
  for (const Field& condition : status["conditions"].Items()) {
    if (condition["type"].Text() == "Ready" && condition["status"].Text() != "True")
      cluster.unready_since = condition["lastTransitionTime"].Seconds();
  }
  return cluster;
}

}  // namespace fedquota::quota
