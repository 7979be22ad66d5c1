#include "webhook/keys.h"

#include <gmock/gmock.h>

#include "tests/support/waiting.h"

namespace fedquota::test {
namespace {

TEST(WebhookKeys, OneSpeaksOnlyForItsClusterAndOutlastsItsRegistrationBriefly) {
  webhook::Keys keys;
  const std::string first = webhook::NewKey();
  const std::string second = webhook::NewKey();
  const Instant start = Instant() + 1h;
  EXPECT_FALSE(keys.Knows(""));
  EXPECT_FALSE(keys.Accepts("", "", start));
  keys.SetRegistered("", {first}, start);
  EXPECT_TRUE(keys.Accepts("", first, start + 48h));
  for (const auto& [cluster, key] : {std::pair<std::string, std::string>("m1", first), {"", second}, {"", ""}})
    EXPECT_FALSE(keys.Accepts(cluster, key, start));

  keys.SetRegistered("", {second}, start);
  keys.SetRegistered("", {second}, start + 4s);
  EXPECT_TRUE(keys.Accepts("", first, start + 4s));
  EXPECT_FALSE(keys.Accepts("", first, start + 5s));
  EXPECT_TRUE(keys.Accepts("", second, start + 5s));
}

TEST(WebhookKeys, ASecretGivesEachClusterItsOwn) {
  webhook::Keys keys;
  keys.SetSecrets({"the-new-secret-0123", "the-old-secret-0123"});
  EXPECT_TRUE(keys.Accepts("m1", webhook::KeyFrom("the-old-secret-0123", "m1"), {}));
  EXPECT_FALSE(keys.Accepts("", webhook::KeyFrom("the-old-secret-0123", "m1"), {}));
  EXPECT_FALSE(keys.Accepts("", "", {}));
}

TEST(WebhookKeys, AFileOfSecretsMayBeSavedInAnyUsualWay) {
  const std::vector<std::string> both = {"0123456789abcdef", "fedcba9876543210"};
  for (const char* text : {"0123456789abcdef\nfedcba9876543210",
                           "\xEF\xBB\xBF"
                           "0123456789abcdef \r\n\r\n\tfedcba9876543210\r\n"})
    EXPECT_EQ(webhook::ReadSecrets(text), both);
  for (const char* text : {"", "\n", "short"})
    EXPECT_THAT(webhook::ReadSecrets(text).error(), testing::HasSubstr("at least 16 characters"));
  EXPECT_THAT(webhook::ReadSecrets({"0\0001\0", 4}).error(), testing::HasSubstr("UTF-16"));
}

TEST(WebhookKeys, TheyAreFoundInAPathAndTakenOutOfAMessage) {
  const std::string key = webhook::NewKey();
  const std::string path = webhook::WithKey("/validate/members/key", key);
  EXPECT_EQ(webhook::KeyIn(path), key);
  EXPECT_EQ(webhook::KeyIn("/validate/members/key/m1"), "");
  EXPECT_EQ(webhook::WithoutKeys("Post \"https://h" + path + "?timeout=3s\": EOF"),
            "Post \"https://h/validate/members/key?timeout=3s\": EOF");
}

}  // namespace
}  // namespace fedquota::test
