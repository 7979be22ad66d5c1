#include "tests/support/placer.h"

#include "tests/support/follow.h"
#include "tests/support/waiting.h"

namespace fedquota::test {

std::jthread StartPlacer(const Cluster& cluster, const std::string& ns) {
  const std::string path = PathOf(InNamespace(Binding("", 0), ns), true);
  const std::string version = TextAt(cluster.client().Get(path + "?limit=1").value(), {"metadata", "resourceVersion"});
  return Follow(cluster.client(), path, version, [&cluster](const Json& event) {
    const Json& binding = event["object"];
    if (event["type"] == "DELETED" || event["type"] == "ERROR" || IsParked(binding) ||
        binding["spec"].contains("clusters"))
      return;
    const auto answered = [&] {
      const int code = cluster.Replace(Placed(binding)).code;
      return code != 0 && code < 429;
    };
    Await(answered, true);
  });
}

}  // namespace fedquota::test
