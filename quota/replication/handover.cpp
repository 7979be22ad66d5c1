#include "quota/replication/handover.h"

#include "quota/ledger/codec.h"

namespace fedquota::quota {

auto Fields(Is<Allowance> auto& v) { return std::tie(v.ns, v.amounts, v.sources, v.age_ms); }

// A release that knows no Works cannot decode their holds, and its watch never reaches their position. It ignores the
// fields after the fourth, so they go there.
struct HandoverRecord {
  Handover known;
  std::vector<std::pair<Hold, int64_t>> work_holds;
  std::vector<Position> work_positions;
};

auto Fields(Is<HandoverRecord> auto& v) {
  return std::tie(v.known.format, v.known.holds, v.known.positions, v.known.allowances, v.work_holds, v.work_positions);
}

template <>
std::string Encode(const Handover& record) {
  HandoverRecord parts{{record.format, {}, {}, record.allowances}, {}, {}};
  for (const auto& aged : record.holds) {
    (aged.first.object.source.role() == Role::kWork ? parts.work_holds : parts.known.holds).push_back(aged);
  }
  for (const Position& position : record.positions) {
    (position.source.role() == Role::kWork ? parts.work_positions : parts.known.positions).push_back(position);
  }
  return Encode(parts);
}

template <>
Result<Handover> Decode(std::string_view text) {
  Result<HandoverRecord> parts = Decode<HandoverRecord>(text);
  if (!parts) return Failure(parts.error());
  Handover& handover = parts->known;
  std::ranges::move(parts->work_holds, std::back_inserter(handover.holds));
  std::ranges::move(parts->work_positions, std::back_inserter(handover.positions));
  if (!std::ranges::all_of(handover.holds, [](const auto& aged) { return Sound(aged.first); })) {
    return Failure("an object's content does not suit its kind");
  }
  return std::move(handover);
}

}  // namespace fedquota::quota
