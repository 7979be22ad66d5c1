#include "tests/support/kind_fixtures.h"

#include <sstream>

#include "cli/manifests.h"
#include "tests/support/paths.h"

namespace fedquota::test {

std::string KindFixture::Name() const { return TextAt(object, {"kind"}) + '/' + TextAt(object, {"metadata", "name"}); }

std::string KindFixturesFolder() { return SourcePath("tests/fixtures/kinds"); }

std::vector<KindFixture> KindFixtures() {
  const cli::Manifests manifests = cli::LoadManifests({KindFixturesFolder()});
  if (!manifests.errors.empty()) throw std::runtime_error(manifests.errors.front());
  std::vector<KindFixture> fixtures;
  for (const cli::Manifest& manifest : manifests.objects) {
    KindFixture& fixture = fixtures.emplace_back(KindFixture{*manifest.json, {}});
    std::istringstream pairs(TextAt(fixture.object, {"metadata", "annotations", "expect"}));
    for (std::string pair; pairs >> pair;)
      fixture.cost[pair.substr(0, pair.find('='))] = pair.substr(pair.find('=') + 1);
  }
  return fixtures;
}

Json KindFixtureNamed(const std::string& name) {
  for (const KindFixture& fixture : KindFixtures()) {
    if (fixture.Name() == name) return fixture.object;
  }
  throw std::invalid_argument("there is no fixture " + name);
}

}  // namespace fedquota::test
