#include "quota/replication/handover.h"

#include "quota/ledger/codec.h"

namespace fedquota::quota {

auto Fields(Is<Allowance> auto& v) { return std::tie(v.ns, v.amounts, v.sources, v.age_ms, v.shared_by); }

// The first release cannot decode the holds of Works or Budgets, its watches never reach their positions, and it knows
// no shared allowance. It ignores the fields after the fourth, so all those go there.
struct HandoverRecord {
  Handover known;
  Handover newer;
};

auto Fields(Is<HandoverRecord> auto& v) {
  return std::tie(v.known.format, v.known.holds, v.known.positions, v.known.allowances, v.newer.holds,
                  v.newer.positions, v.newer.allowances, v.known.arrivals);
}

template <>
std::string Encode(const Handover& record) {
  HandoverRecord parts;
  parts.known.format = record.format;
  parts.known.arrivals = record.arrivals;
  const auto part = [&](const Source& source) -> Handover& {
    return IsNewer(source.role()) ? parts.newer : parts.known;
  };
  for (const auto& aged : record.holds) part(aged.first.object.source).holds.push_back(aged);
  for (const Position& position : record.positions) part(position.source).positions.push_back(position);
  for (const Allowance& allowance : record.allowances)
    (allowance.ns.empty() ? parts.newer : parts.known).allowances.push_back(allowance);
  return Encode(parts);
}

template <>
Result<Handover> Decode(std::string_view text) {
  Result<HandoverRecord> parts = Decode<HandoverRecord>(text);
  if (!parts) return Failure(parts.error());
  Handover& handover = parts->known;
  std::ranges::move(parts->newer.holds, std::back_inserter(handover.holds));
  std::ranges::move(parts->newer.positions, std::back_inserter(handover.positions));
  std::ranges::move(parts->newer.allowances, std::back_inserter(handover.allowances));
  if (!std::ranges::all_of(handover.holds, [](const auto& aged) { return Sound(aged.first); }) ||
      !std::ranges::all_of(handover.arrivals, [](const Object& object) {
        return Sound(Hold{0, object, {}, false, {}});
      })) {
    return Failure("an object's content does not suit its kind");
  }
  return std::move(handover);
}

}  // namespace fedquota::quota
