#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "quota/ledger/entry.h"

namespace fedquota::quota {

// Raise this, and add a migration and a fixture, when an earlier release could misread what is stored.
inline constexpr int kFormatVersion = 1;

// How far one source's watch has got.
struct Position {
  Source source;
  Revision revision;        // empty while a list is under way
  std::string fingerprint;  // of the server and the rules that its objects were read with
  Revision latest{};        // of the newest object or event; unlike a bookmark's, every replica's watch reaches it
};

// Room in one namespace that a leader may hand out before telling anyone.
struct Allowance {
  std::string ns;
  Amounts amounts;
  std::vector<Source> sources;  // whose writes may draw on it
  // For one left by a crashed leader: how long it has been waiting for its write window to end.
  int64_t age_ms = 0;
};

// What a successor needs from the leader, kept in the API.
struct Handover {
  int format = kFormatVersion;
  std::vector<std::pair<Hold, int64_t>> holds;  // with their ages in milliseconds
  std::vector<Position> positions;              // a hold that is not listed was settled by these revisions
  std::vector<Allowance> allowances;
};

// The ledger's records as JSON text. An Entry's record leaves out its holds, which have records of their own.
// Defined for Entry, Hold, Charge, Position and Handover.
template <typename Record>
std::string Encode(const Record& record);
template <typename Record>
Result<Record> Decode(std::string_view text);

}  // namespace fedquota::quota
