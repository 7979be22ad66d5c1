// The ledger's part in not charging a device twice. For a pod's extended resources the scheduler makes a claim, which
// anyone can imitate. So a claim is free only as far as the pod that it names exists and asks for its devices.

#include <algorithm>

#include "quota/cost/workload.h"
#include "quota/ledger/ledger.h"

namespace fedquota::quota {

// Nothing if there is no such pod.
std::optional<Charge> Ledger::CostOfPodOf(const Object& claim) const {
  const Claim& content = *claim.As<Claim>();
  const Object named{SourceOf(Role::kMemberPod, claim.source.cluster), claim.ns, content.pod_name, "", {}, nullptr};
  if (!claim.source.cluster.empty()) {
    const std::optional<Object> pod = tables_.GetPod(named);
    return pod && pod->uid == content.pod_uid ? std::optional(pod->As<MemberPod>()->cost) : std::nullopt;
  }
  const Entry entry = Get(KeyOf(named));
  for (const Object* version : entry.Candidates()) {
    const auto* pod = version->As<Workload>();
    if (pod != nullptr && version->uid == content.pod_uid && !pod->finished) return CostOf(pod->sets);
  }
  return std::nullopt;
}

void Ledger::CreditPod(Object& claim, const Entry& entry) const {
  Claim content = *claim.As<Claim>();
  if (!content.for_extended_resources) return;
  const std::string& cluster = claim.source.cluster;
  const auto siblings = catalog_.claims_of_pods().find({claim.ns, cluster, content.pod_name});
  const auto has_credit = [&](const auto& other) { return other.second && other.first != claim.name; };
  const Object* stored = entry.StoredVersionOf(claim);
  content.paid = {};
  if (siblings != catalog_.claims_of_pods().end() && std::ranges::any_of(siblings->second, has_credit)) {
    // A pod pays for one claim.
  } else if (const std::optional<Charge> cost = CostOfPodOf(claim)) {
    content.paid = limits_.flavors()->Measure(*cost, Unplaced::kCounted);
    content.paid.Lower(content.extended);
  } else if (!cluster.empty() && !content.copy && pod_modes_.Of(claim.ns) == PodMode::kOff) {
    // Only a user of the member can have made it, and such a user's pods are not counted either.
    content.paid = content.extended;
  } else if (!content.allocated && stored != nullptr && stored->uid == claim.uid) {
    // The claim of a pod that has ended stays until the pod is deleted, and holds nothing.
    content.paid = stored->As<Claim>()->paid;
  }
  if (content != *claim.As<Claim>()) claim.content = std::make_shared<const Content>(std::move(content));
}

void Ledger::CreditPodAgain(const Catalog::PodName& pod) {
  const auto found = catalog_.claims_of_pods().find(pod);
  if (found == catalog_.claims_of_pods().end()) return;
  const auto& [ns, cluster, name] = pod;
  for (const auto& [claim, paid] : std::map<std::string, bool>(found->second)) ObserveAgain(cluster, {ns, claim});
}

void Ledger::ObserveAgain(const std::string& cluster, const Holder& claim) {
  const Source claims = SourceOf(Role::kClaim, cluster);
  const auto& [ns, name] = claim;
  const Entry entry = Get(KeyOf(claims, ns, name));
  if (const Object* stored = entry.Stored(claims)) Observe(*stored, false, latest_);
}

// What a claim holds depends on its pod and on its devices' slices and classes, and the watches have no order between
// them.
void Ledger::ResolveClaimsAfter(const Object& version, const Object* previous, bool deleted) {
  const std::string& cluster = version.source.cluster;
  std::vector<PoolKey> pools;
  const Object* subject = deleted ? previous : &version;
  if (const auto* slice = subject != nullptr ? subject->As<Slice>() : nullptr)
    pools.push_back({cluster, slice->driver, slice->pool});
  if (const auto* hint = version.As<Hint>(); hint != nullptr && !deleted && !hint->context.empty())
    std::ranges::copy(catalog_.inventory().SharedPools(cluster), std::back_inserter(pools));
  for (const PoolKey& pool : pools) {
    for (const Holder& claim : catalog_.inventory().HoldersOf(pool)) ObserveAgain(cluster, claim);
  }

  const auto extended = [](const Object* one) {
    return one != nullptr && one->As<Hint>() != nullptr ? one->As<Hint>()->extended_resource : "";
  };
  if (extended(previous) != extended(deleted ? nullptr : &version)) {
    for (const EntryKey& key : catalog_.ClaimsOf(cluster, version.name)) {
      for (Object& claim : Get(key).stored) {
        if (claim.source.cluster == cluster) Observe(std::move(claim), false, latest_);
      }
    }
  }
  if (version.source.kind == "Pod") CreditPodAgain({version.ns, cluster, version.name});
  if (const auto* claim = deleted && previous != nullptr ? previous->As<Claim>() : nullptr)
    CreditPodAgain({version.ns, cluster, claim->pod_name});
}

}  // namespace fedquota::quota
