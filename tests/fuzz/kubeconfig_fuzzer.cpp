// Parsing reads no file that the text names, and runs no plugin.

#include "kube/config.h"
#include "tests/fuzz/fuzz.h"

void fedquota::test::Fuzz(std::string_view input) {
  const kube::Result<kube::Config> config = kube::ParseKubeconfigs({{"config", std::string(input)}}, "");
  Check(config ? !config->server.empty() : !config.error().message.empty());
}
