#pragma once

#include <optional>
#include <string>

#include "quota/ledger/ledger.h"

namespace fedquota::cli {

// The most replicas of one component that would be admitted.
struct Room {
  std::string component;  // empty if the workload has only one
  int64_t fitting = 0;
  int64_t wanted = 0;

  Json ToJson() const;
};

// "2 of 3 replicas would fit", from the JSON of a Room.
std::string DescribeRoom(const Json& room);

// For a refused template, tries fewer replicas of its most numerous component. Nothing means that no count fits.
std::optional<Room> FindRoom(quota::Ledger& ledger, quota::Write write);

// The write that applying an object would be: an update if the ledger has it, and else a create.
quota::Write WriteOf(quota::Ledger& ledger, quota::Object object);

// Puts a write through admission and, if it is admitted, shows it to the ledger as stored.
quota::Verdict Pretend(quota::Ledger& ledger, const quota::Write& write);

// Why a write was not admitted outright, and the warnings that are not part of that.
std::pair<std::string, std::vector<std::string>> ReasonAndWarnings(const quota::Verdict& verdict);

}  // namespace fedquota::cli
