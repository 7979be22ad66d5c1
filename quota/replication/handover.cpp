#include "quota/replication/handover.h"

#include "quota/ledger/codec.h"

namespace fedquota::quota {

auto Fields(Is<Allowance> auto& v) { return std::tie(v.ns, v.amounts, v.sources, v.age_ms); }
auto Fields(Is<Handover> auto& v) { return std::tie(v.format, v.holds, v.positions, v.allowances); }

bool Sound(const Handover& handover) {
  return std::all_of(handover.holds.begin(), handover.holds.end(), [](const auto& aged) { return Sound(aged.first); });
}

template std::string Encode(const Handover&);
template Result<Handover> Decode(std::string_view);

}  // namespace fedquota::quota
