#include "quota/consumer/consumer.h"

#include <algorithm>

namespace fedquota::quota {

Outcomes ClassedExposure(const Consumer& consumer, const Entry& entry) {
  Outcomes outcomes = consumer.Exposed(entry);
  const Preemptibility least = consumer.PreemptibilityOf(entry, nullptr);
  if (least > entry.preemptibility) outcomes.push_back(entry.charge);
  outcomes = Classed(std::move(outcomes), least);
  if (least != entry.preemptibility) outcomes.front() = entry.Posted();
  return outcomes;
}

Demand WithSureGrants(const Entry& entry, const Object& after, const std::function<Demand(const Entry&)>& judge) {
  const auto unsure = [&](const Hold& hold) {
    const Object* stored = entry.StoredVersionOf(hold.object);
    return hold.object.uid != after.uid && (stored == nullptr || stored->uid != hold.object.uid);
  };
  Demand demand = judge(entry);
  if (std::none_of(entry.holds.begin(), entry.holds.end(), unsure)) return demand;
  Entry sure = entry;
  std::erase_if(sure.holds, unsure);
  Demand alone = judge(sure);
  demand.wanted.insert(demand.wanted.end(), alone.wanted.begin(), alone.wanted.end());
  demand.granted = std::move(alone.granted);
  demand.promise = std::move(alone.promise);
  demand.until = alone.until;
  demand.covered &= alone.covered;
  return demand;
}

}  // namespace fedquota::quota
