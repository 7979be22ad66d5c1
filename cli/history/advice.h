#pragma once

#include <map>
#include <string>
#include <vector>

#include "base/json.h"
#include "cli/history/period.h"

namespace fedquota::cli {

// What a report's reader might act on.
class Advice {
 public:
  // Room counts as idle only if it was so for the whole of a day in which another was refused.
  void AddDay(const Period& day);
  // Refusals come first, and then the emptiest limits. With `namespaces`, only their own limits are named as unused.
  Json ToJson(const Period& whole, const std::vector<std::string>& namespaces) const;

 private:
  struct Mismatch {
    double denials = 0;
    double waiting_hours = 0;
    LimitKey idler;
    double idle = 0;
  };

  void Note(const Period& day, const std::string& ns, const std::string& resource, double denials,
            double waiting_hours);

  std::map<std::pair<std::string, std::string>, Mismatch> mismatches_;  // by namespace and resource
};

}  // namespace fedquota::cli
