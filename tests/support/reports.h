#pragma once

#include <gtest/gtest.h>

#include <string>

#include "tests/support/objects.h"
#include "tests/support/prometheus.h"
#include "tests/support/replica.h"

namespace fedquota::test {

inline Outcome Report(const Prometheus& prometheus, const Arguments& flags) {
  return RunFedquota(Arguments{"report", "--prometheus", "http://" + Local(prometheus.port())} + flags);
}

// The row with these members.
inline Json RowOf(const Json& report, const std::string& members) {
  const Json wanted = Yaml(members);
  for (const Json& row : report["rows"]) {
    if (With(row, members) == row) return row;
  }
  ADD_FAILURE() << "there is no row " << wanted << " in " << report.dump(1);
  return Yaml("{hours: -1, waitingHours: -1}");
}

}  // namespace fedquota::test
