// A watch stream, in two pieces, whose objects are read as the kinds that they claim to be.

#include <nlohmann/json.hpp>

#include "controller/api.h"
#include "kube/watch_decoder.h"
#include "quota/placement.h"
#include "tests/fuzz/fuzz.h"

void fedquota::test::Fuzz(std::string_view input) {
  const auto read = [](kube::Change /*change*/, const kube::Json& json, const std::string& version) {
    Check(!version.empty());
    const quota::Source source{"", quota::GroupOf(kube::TextAt(json, {"apiVersion"})), "v1", "things",
                               kube::TextAt(json, {"kind"})};
    const quota::Object object = quota::ReadObject(source, json, {}, controller::Now).object;
    if (!object.content) return;
    const quota::Placement placement(object.As<quota::Workload>(), object.As<quota::Binding>());
    Check(quota::Decode<quota::Entry>(quota::Encode(quota::Entry{{object}, placement.Projected(), {}})).has_value());
  };
  std::string buffer(input.substr(0, input.size() / 2));
  if (!kube::DecodeWatchEvents(buffer, controller::ParseStored, read)) return;
  buffer += input.substr(input.size() / 2);
  kube::DecodeWatchEvents(buffer, controller::ParseStored, read);
}
