#pragma once

#include "tests/support/objects.h"

namespace fedquota::test {

// An object of tests/fixtures/kinds, and what one copy of it costs by quota key. That is empty for one that others
// only refer to.
struct KindFixture {
  Json object;
  Strings cost;

  std::string Name() const;  // "Job/tail"
};

std::string KindFixturesFolder();
std::vector<KindFixture> KindFixtures();

Json KindFixtureNamed(const std::string& name);

}  // namespace fedquota::test
