#include "quota/karmada/stuck_works.h"

#include <algorithm>

namespace fedquota::quota {

namespace {

constexpr std::chrono::minutes kLongestPause{20};

}  // namespace

// Karmada doubles its pause up to 1,000 s, so the next retry comes within about as long as it has been trying.
void StuckWorks::Refuse(const EntryKey& key, const Work& work, Instant now) {
  Refusal& refusal = refusals_[key].try_emplace(work.cluster, Refusal{now, now}).first->second;
  refusal.until = now + std::clamp<Duration>(3 * (now - refusal.first), std::chrono::minutes(1), kLongestPause);
  refusal.overridden = !work.overrides.empty();
}

void StuckWorks::NoteOverdue(const EntryKey& key, const std::string& cluster, Instant now) {
  refusals_[key].try_emplace(cluster, Refusal{now, now + kLongestPause});
}

void StuckWorks::Admit(const EntryKey& key, const Work& work) {
  const auto found = refusals_.find(key);
  if (found == refusals_.end()) return;
  found->second.erase(work.cluster);
  if (found->second.empty()) refusals_.erase(found);
}

void StuckWorks::Forget(const std::string& ns) {
  for (auto one = refusals_.lower_bound({false, ns, ""}); one != refusals_.end() && one->first.ns == ns;)
    one = refusals_.erase(one);
}

void StuckWorks::Expire(Instant now) {
  for (auto& [key, clusters] : refusals_)
    std::erase_if(clusters, [&](const auto& one) { return now >= one.second.until; });
  std::erase_if(refusals_, [](const auto& one) { return one.second.empty(); });
}

std::set<std::string> StuckWorks::Of(const EntryKey& key, bool for_good) const {
  std::set<std::string> clusters;
  const auto found = refusals_.find(key);
  if (found == refusals_.end()) return clusters;
  for (const auto& [cluster, refusal] : found->second) {
    if (refusal.overridden || !for_good) clusters.insert(cluster);
  }
  return clusters;
}

}  // namespace fedquota::quota
