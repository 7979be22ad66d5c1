#pragma once

#include <string>
#include <vector>

#include "quota/admission/write.h"
#include "quota/ledger/ledger.h"

namespace fedquota::quota {

// The most figures that one entry may have: those of its pod sets, times its clusters.
inline constexpr size_t kMaxWidth = 8192;

// What is wrong with a write, whatever room there is.
struct Validation {
  std::vector<Problem> problems;
  std::vector<std::string> warnings{};
  bool may_clear = false;  // an edit of another object can mend a problem
};
Validation Validate(const Ledger& ledger, const Write& write, const EntryKey& key, const Entry& entry);

// How much it takes to judge a write to a workload.
struct Width {
  size_t figures_added = 0;  // about how many
  std::string too_wide{};    // why the write is invalid, if it is
  bool too_many_versions = false;
};
Width WidthOf(const Object& write, const Entry& entry);

}  // namespace fedquota::quota
