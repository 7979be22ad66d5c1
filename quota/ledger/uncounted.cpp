#include "quota/ledger/uncounted.h"

#include <fmt/format.h>

#include <algorithm>

#include "quota/cost/workload.h"
#include "quota/ledger/pairings.h"

namespace fedquota::quota {
namespace {

constexpr std::string_view kPreserves =
    "preserveResourcesOnDeletion leaves pods on the members that are no longer counted";

// What a write leaves unknown.
struct Unknowns {
  Charge unstated;         // lines that its pods leave out
  Charge left_behind;      // lines that will outlast it
  std::string_view whole;  // why nothing at all is known, if so
};

Charge UnstatedOf(const Workload* workload) {
  if (workload == nullptr || workload->finished) return {};
  return OnCluster(UnstatedOfOne(*workload), "", HasReplicas(*workload) ? workload->sets.front().replicas : 1);
}

Unknowns OfTemplate(const Workload* before, const Workload& after) {
  const bool fails = !after.priced && (before == nullptr || before->priced);
  return {
      UnstatedOf(&after).Beyond(UnstatedOf(before)), {}, fails ? "its script failed, so its cost is not known" : ""};
}

// What its template leaves unknown was reported at apply.
Unknowns OfWork(const Entry& entry, const Work* before, const Work& after) {
  Charge known = before != nullptr ? before->unstated : Charge();
  bool priced = before == nullptr || !before->unpriced;
  for (const Object* object : entry.Candidates()) {
    const auto* workload = object->As<Workload>();
    if (workload == nullptr) continue;
    known.Raise(UnstatedOfOne(*workload));
    priced &= workload->priced && workload->unbounded.empty();
  }
  Charge unstated;
  const Amounts reported = ByResource(known);
  for (const auto& [line, pods] : after.unstated) {
    if (reported[line.resource].IsZero()) unstated.Add({line.resource, after.cluster, line.scope}, pods);
  }
  return {unstated, {}, priced && after.unpriced ? "its manifest cannot be priced in full" : ""};
}

Unknowns OfBinding(const Entry& entry, const Binding* before, const Binding& after) {
  if (!after.preserves || (before != nullptr && before->preserves)) return {};
  Unknowns unknowns;
  for (const Workload* workload : TemplatesFor(entry, after)) {
    for (const PodSet& set : workload != nullptr ? workload->sets : after.sets) {
      if (set.replicas == 0) continue;
      for (const auto& [resource, amount] : set.cost) unknowns.left_behind.Add({resource, "", set.scope}, amount);
    }
  }
  return unknowns;
}

Unknowns OfWrite(const Entry& entry, const Object* before, const Object& after) {
  const Object none;
  const Object& old = before != nullptr ? *before : none;
  if (const auto* workload = after.As<Workload>()) return OfTemplate(old.As<Workload>(), *workload);
  if (const auto* work = after.As<Work>()) return OfWork(entry, old.As<Work>(), *work);
  if (const auto* binding = after.As<Binding>()) return OfBinding(entry, old.As<Binding>(), *binding);
  return {{}, {}, after.As<PreservingPolicy>() != nullptr ? kPreserves : ""};
}

std::string CauseIn(const Account& account, const Unknowns& unknowns) {
  if (!unknowns.whole.empty()) return std::string(unknowns.whole);
  if (!account.Share(unknowns.left_behind).empty()) return std::string(kPreserves);
  const Amounts unstated = account.Share(unknowns.unstated);
  std::vector<std::string> keys;
  for (const Limit& limit : account.limits) {
    if (!unstated[limit.resource].IsZero()) keys.push_back(limit.key);
  }
  return keys.empty() ? "" : fmt::format("a container does not specify {}", fmt::join(keys, ","));
}

}  // namespace

std::vector<Uncounted> FindUncounted(const NamespaceAccounts& accounts, const Entry& entry, const Object* before,
                                     const Object& after) {
  std::vector<Uncounted> found;
  if (accounts.quotas().empty()) return found;
  const Unknowns unknowns = OfWrite(entry, before, after);
  for (const auto& [name, quota] : accounts.quotas()) {
    for (const Account& account : quota.accounts) {
      if (!account.cluster.empty()) continue;
      Uncounted one{name, account.refuses_uncounted ? account.enforcement : Enforcement::kWarn,
                    CauseIn(account, unknowns)};
      if (!one.cause.empty() && std::ranges::count(found, one) == 0) found.push_back(std::move(one));
    }
  }
  return found;
}

}  // namespace fedquota::quota
