#include "quota/admission/write.h"

#include <algorithm>

#include "quota/cost/direct.h"

namespace fedquota::quota {
namespace {

Object Scaled(Object object, Workload workload, int64_t replicas) {
  // Unless its rule says otherwise, the scale subresource of a kind with several components stands for its workers.
  const auto workers = std::find_if(workload.sets.begin(), workload.sets.end(), [](const PodSet& set) {
    return set.name == "Worker" || set.name == "taskmanager";
  });
  if (std::ranges::none_of(workload.sets, &PodSet::per_scale)) {
    (workers != workload.sets.end() ? *workers : workload.sets.front()).replicas = replicas;
  }
  for (PodSet& set : workload.sets) {
    if (set.per_scale > 0) set.replicas = Product(replicas, set.per_scale);
  }
  Place(workload);
  object.content = std::make_shared<const Content>(std::move(workload));
  return object;
}

}  // namespace

std::optional<Write> WriteFor(const Scaling& scaling, const Entry& entry) {
  // If the watch is behind, the template is one of the versions admitted since. Take the dearest pods of them all.
  const Object* stored = entry.Stored(scaling.object.source);
  const bool current = stored != nullptr && stored->revision >= scaling.object.revision;
  std::optional<Workload> workload;
  for (const Object* version : current ? std::vector{stored} : entry.Candidates()) {
    const auto* next = version->As<Workload>();
    if (next == nullptr || version->source.group != scaling.object.source.group || next->sets.empty()) continue;
    Workload merged = *next;
    for (size_t i = 0; workload && i < std::min(merged.sets.size(), workload->sets.size()); ++i) {
      merged.sets[i].cost.Raise(workload->sets[i].cost);
    }
    workload = std::move(merged);
  }
  if (!workload) return std::nullopt;
  Write write{Scaled(scaling.object, *workload, scaling.to),
              Scaled(scaling.object, *workload, scaling.from),
              {},
              scaling.dry_run,
              scaling.dry_run};
  // A component's count may come from elsewhere than the field that is scaled, so the stored one is the baseline.
  if (current && workload->sets.size() > 1) write.old->content = stored->content;
  return write;
}

}  // namespace fedquota::quota
