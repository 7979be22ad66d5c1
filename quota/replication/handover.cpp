#include "quota/replication/handover.h"

#include "quota/storage/codec.h"

namespace fedquota::quota {

auto Fields(Is<Allowance> auto& v) { return std::tie(v.ns, v.amounts, v.sources, v.age_ms, v.shared_by); }

auto Fields(Is<Handover> auto& v) { return std::tie(v.format, v.holds, v.positions, v.allowances, v.arrivals); }

bool Sound(const Handover& handover) {
  return std::ranges::all_of(handover.holds, [](const auto& aged) { return Sound(aged.first); }) &&
         std::ranges::all_of(handover.arrivals, [](const Object& object) { return Sound(object); });
}

template std::string Encode(const Handover&);
template Result<Handover> Decode(std::string_view);

}  // namespace fedquota::quota
