#pragma once

#include <gmock/gmock.h>

#include "base/text.h"
#include "quota/cost/placement.h"
#include "quota/cost/reading.h"
#include "quota/model/resource_names.h"
#include "tests/support/objects.h"

namespace fedquota::test {

// Priced is one copy of a template, as read with no ledger.
struct Priced {
  explicit Priced(const Json& object, const quota::Scripts& scripts = {},
                  const Clock& clock = std::chrono::steady_clock::now)
      : reading(
            quota::ReadObject({"", quota::GroupOf(object["apiVersion"].get<std::string>()), "v1", "", object["kind"]},
                              object, scripts, clock)) {}

  // The amounts of resources, separated by spaces. A bare name is a request.
  std::string operator()(const std::vector<std::string>& keys) const {
    const quota::Amounts charge =
        ByResource(quota::Placement(reading.object.As<quota::Workload>(), nullptr).Projected());
    std::vector<std::string> amounts;
    for (const std::string& key : keys)
      amounts.push_back(quota::FormatAmount(key, charge[quota::ClassifyQuotaKey(key).resource]));
    for (const quota::Problem& problem : reading.problems) amounts.push_back(problem.ToString());
    return Join(amounts, " ");
  }

  std::string Warnings() const { return Join(reading.findings.warnings, "\n"); }

  quota::Reading reading;
};

}  // namespace fedquota::test
