#include "kube/envelopes.h"

#include <gmock/gmock.h>

namespace fedquota::kube {
namespace {

using testing::ElementsAre;

TEST(Envelopes, APageGivesItsItemsWholeInEitherOrderOfMembers) {
  const std::string deep = R"({"a":)" + std::string(5000, '[') + std::string(5000, ']') + '}';
  const std::string items = R"("items": [{"metadata": {"continue": "]},"}} , )" + deep + ",{}]";
  const std::string metadata = R"("metadata": {"resourceVersion": "7", "continue": "a\u002bb"})";
  for (std::string text : {'{' + items + ", " + metadata + '}', '{' + metadata + ", " + items + "}\n"}) {
    const ListPage page = SplitListPage(text).value();
    EXPECT_THAT(page.items, ElementsAre(R"({"metadata": {"continue": "]},"}})", deep, "{}"));
    EXPECT_EQ(page.version + ' ' + page.token, "7 a+b");
  }
}

TEST(Envelopes, InvalidUtf8InOneObjectStopsNeitherAListNorAWatch) {
  const auto object = [](const std::string& text) {
    return R"({"a":")" + text + R"(","metadata":{"resourceVersion":"8"}})";
  };
  std::string text = R"({"metadata": {"resourceVersion": "7"}, "items": [)" + object("\xff") + ",{}]}";
  EXPECT_THAT(SplitListPage(text).value().items, ElementsAre(object("\ufffd"), "{}"));

  std::string buffer = R"({"type": "ADDED", "object": )" + object("\xe2\x82") + "}\n";
  std::vector<std::string> seen;
  EXPECT_TRUE(DecodeWatchEvents(buffer, [&](Change /*change*/, std::string_view json, const std::string& /*at*/) {
    seen.emplace_back(json);
    return Result<>();
  }));
  EXPECT_THAT(seen, ElementsAre(object("\ufffd")));
}

TEST(Envelopes, NullItemsAreAnEmptyPage) {
  std::string text = R"({"items": null, "metadata": {"resourceVersion": "7"}})";
  EXPECT_THAT(SplitListPage(text).value().items, ElementsAre());
}

// Taking one of these for an empty or a last page would delete objects that exist.
TEST(Envelopes, WhatIsNoWholeListIsAnError) {
  const std::string whole = R"({"metadata": {"resourceVersion": "7"}, "items": [{"a": {}}, {"b": "}"}]})";
  for (size_t size = 0; size < whole.size(); ++size) {
    std::string cut = whole.substr(0, size);
    EXPECT_FALSE(SplitListPage(cut)) << cut;
  }
  for (std::string text :
       {"<html>", "[]", R"({"items": []})", R"({"metadata": {"resourceVersion": "7"}, "items": 1})"}) {
    EXPECT_FALSE(SplitListPage(text)) << text;
  }
}

TEST(Envelopes, AnEventThatItsHandlerCannotReadEndsTheStream) {
  const std::string object = R"({"spec": {"resourceVersion": "1"}, "metadata": {"resourceVersion": "8"}})";
  const std::string line = R"({"object": )" + object + R"(, "type": "DELETED"})" + "\r\n";
  std::string buffer = line + line;
  std::vector<std::string> seen;
  const Result<> decoded = DecodeWatchEvents(buffer, [&](Change change, std::string_view text, const std::string& at) {
    EXPECT_EQ(change, Change::kDeleted);
    seen.push_back(at + ' ' + std::string(text));
    return Result<>(Failure("unreadable"));
  });
  EXPECT_EQ(decoded.error().message, "unreadable");
  EXPECT_THAT(seen, ElementsAre("8 " + object));
}

}  // namespace
}  // namespace fedquota::kube
