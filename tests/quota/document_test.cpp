#include <gmock/gmock.h>

#include <nlohmann/json.hpp>

#include "quota/model/field.h"

namespace fedquota::quota {
namespace {

using testing::StartsWith;

// The document as JSON, or else the error.
std::string Read(const std::string& text, TooDeep too_deep = TooDeep::kRefuse) {
  Result<Document> document = Document::Parse(text, too_deep);
  return document ? document->Root().ToJson().dump() : document.error();
}

std::string Nested(size_t depth, const std::string& core) {
  return std::string(depth, '[') + core + std::string(depth, ']');
}

TEST(Document, ANumberTooLargeForItsTypeDoesNotHideTheOthers) {
  EXPECT_EQ(
      Read(R"([100000000000000000000, -9223372036854775809, 18446744073709551615, -7, 0.5, "100000000000000000000"])"),
      R"([1e+20,-9.223372036854776e+18,18446744073709551615,-7,0.5,"100000000000000000000"])");
  EXPECT_EQ(Read("[1e999, true, false]"), R"(["1e999",true,false])");
}

TEST(Document, OnlyWhatIsDeeperThanTheLimitIsRefusedOrPruned) {
  EXPECT_EQ(Read(Nested(128, "1")), Nested(128, "1"));
  EXPECT_EQ(Read(Nested(129, "1")), "JSON is nested more than 128 deep");
  EXPECT_EQ(Read(Nested(129, "1"), TooDeep::kPrune), Nested(128, "null"));
  EXPECT_EQ(Read('[' + Nested(9999, R"({"]\"]": "}"})") + ", 2]", TooDeep::kPrune), '[' + Nested(127, "null") + ",2]");
}

TEST(Document, AllThatGoReadsMayBeInOneObject) {
  EXPECT_EQ(Read("{\"\xff\": \"\\udc00[\", \"a\": 1" + std::string(30, '0') + ", \"b\": " + Nested(500, "") + '}',
                 TooDeep::kPrune),
            "{\"a\":1e+30,\"b\":" + Nested(127, "null") + ",\"\ufffd\":\"\ufffd[\"}");
}

TEST(Document, DamagedJsonIsNotRepaired) {
  for (const char* text : {"", "{", "[1,]", "]]", "[\"a", "[\"\\", "[\"\\ud8", "[-]", "[01]", "{} {}", "[\xff]"}) {
    EXPECT_THAT(Read(text, TooDeep::kPrune), StartsWith("invalid JSON: ")) << text;
  }
  EXPECT_THAT(Read(std::string(500, '['), TooDeep::kPrune), StartsWith("invalid JSON: "));
}

}  // namespace
}  // namespace fedquota::quota
