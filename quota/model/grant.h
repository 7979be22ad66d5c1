#pragma once

#include <string>
#include <vector>

#include "quota/model/hours.h"

namespace fedquota::quota {

struct GrantStatus {
  std::string phase{};
  std::string message{};  // why the Grant gives less than it says, if it does
  int64_t generation = 0;

  bool operator==(const GrantStatus&) const = default;
};

struct GrantSpec {
  std::string budget;
  std::string from;  // the Budget that has as much less meanwhile, if any
  std::vector<KeyLimit> nominal;
  std::vector<KeyLimit> hours;
  TimeSpan time;

  bool operator==(const GrantSpec&) const = default;
};

// A Grant raises a Budget's nominal or its hours for a time.
struct Grant {
  GrantSpec spec;
  int64_t generation = 0;
  GrantStatus status;  // as stored

  bool operator==(const Grant&) const = default;
};

// `served` may be null.
Grant ReadGrant(const Field& object, const ServedResources* served, Findings& findings);

}  // namespace fedquota::quota
