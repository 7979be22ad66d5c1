#include <fmt/format.h>

#include <nlohmann/json.hpp>

#include "cli/doctor/examination.h"
#include "controller/replicas/handover_map.h"
#include "controller/replicas/lease.h"

namespace fedquota::cli {

// Replicas are found by the address that they put on their Lease. A single process has neither Lease nor handover.
void ExamineHandovers(Examination& exam) {
  const kube::Client& client = exam.snapshot.client();
  std::vector<controller::HandoverMap> maps;
  const auto page = [&](const Json& leases) {
    for (const Json& lease : leases) {
      if (At(lease, {"metadata", "annotations", controller::kAddressAnnotation}).is_null()) continue;
      maps.emplace_back(TextAt(lease, {"metadata", "namespace"}), TextAt(lease, {"metadata", "name"}));
    }
  };
  const auto listed = client.List(controller::Leases().Path(), page, {"", kube::kMetadataList});
  if (!listed) return exam.Skip("handover", listed.error());
  for (const controller::HandoverMap& map : maps) {
    const kube::Result<quota::StoredHandover> stored = map.Read(client);
    if (!stored) {
      exam.Skip("handover", stored.error());
    } else if (stored->handover) {
      exam.findings.push_back({Health::kOk, "handover", fmt::format("ConfigMap {} can be read", map.Name())});
    } else {
      exam.findings.push_back(
          {Health::kFailed, "handover",
           fmt::format("ConfigMap {} cannot be read, because {}", map.Name(), stored->handover.error()),
           "a leader replaces it at its next write; one that takes over first refuses growth for one --write-window"});
    }
  }
}

}  // namespace fedquota::cli
