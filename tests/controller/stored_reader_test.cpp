#include "controller/watch/stored_reader.h"

#include <gtest/gtest.h>

#include "tests/support/objects.h"

namespace fedquota::test {
namespace {

TEST(StoredReader, AKindThatHasLostItsScriptLeavesNothingToStore) {
  const quota::Source source{"", "example.com", "v1", "widgets", "Widget"};
  const Json widget = With(Named("example.com/v1", "Widget", "w"), "spec: {containers: [{name: c}]}");
  ASSERT_NE(quota::ReadObject(source, widget, {}, controller::Now).object.As<quota::Uncountable>(), nullptr);

  controller::StoredReader read(source, std::make_shared<quota::Scripts>(), {});
  const quota::Object stored = read(quota::Document(widget).Root());
  EXPECT_EQ(stored.name, "w");
  EXPECT_EQ(stored.content, nullptr);
}

}  // namespace
}  // namespace fedquota::test
