#pragma once

#include "quota/consumer/consumer.h"

namespace fedquota::quota {

// A ResourceClaim with its namesakes on other clusters. Any other object that is no workload costs nothing.
class ClaimConsumer final : public Consumer {
 public:
  Charge Confirmed(const Entry& entry) const override;
  Outcomes Exposed(const Entry& entry) const override;
  Demand Demanded(const Entry& entry, const Object* before, const Object& after) const override;
};

}  // namespace fedquota::quota
