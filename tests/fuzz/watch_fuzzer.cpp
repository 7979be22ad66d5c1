// A watch stream, in two pieces, or a page of a list. Its objects are read as the kinds that they claim to be.

#include "controller/watch/stored_reader.h"
#include "kube/envelopes.h"
#include "quota/cost/placement.h"
#include "tests/fuzz/fuzz.h"

void fedquota::test::Fuzz(std::string_view input) {
  const auto read = [](kube::Change /*change*/, std::string_view text, const std::string& version) -> kube::Result<> {
    Check(!version.empty());
    kube::Result<quota::Document> document = controller::ParseStored(text);
    if (!document) return kube::Failure(document.error());
    const quota::Field root = document->Root();
    const quota::Source source{"", quota::GroupOf(root["apiVersion"].Text()), "v1", "things", root["kind"].Text()};
    const quota::Object object = controller::StoredReader(source, std::make_shared<quota::Scripts>(), {})(root);
    if (!object.content) return {};
    const quota::Placement placement(object.As<quota::Workload>(), object.As<quota::Binding>());
    Check(quota::Decode<quota::Entry>(quota::Encode(quota::Entry{{object}, placement.Projected(), {}})).has_value());
    return {};
  };
  std::string buffer(input);
  if (const kube::Result<kube::ListPage> page = kube::SplitListPage(buffer)) {
    for (const std::string_view item : page->items) read(kube::Change::kUpdated, item, page->version);
  }
  buffer = input.substr(0, input.size() / 2);
  if (!kube::DecodeWatchEvents(buffer, read)) return;
  buffer += input.substr(input.size() / 2);
  kube::DecodeWatchEvents(buffer, read);
}
