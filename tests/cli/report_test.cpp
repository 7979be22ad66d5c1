#include <gmock/gmock.h>

#include "cli/history/scrapes.h"
#include "cli/history/sheets.h"
#include "quota/model/resource_names.h"
#include "tests/support/process.h"
#include "tests/support/waiting.h"

namespace fedquota::test {
namespace {

using cli::Moment;
using cli::Span;
using testing::ElementsAre;
using testing::HasSubstr;

TEST(Report, ATimeIsADateOrRfc3339) {
  const auto read = [](const char* text) { return cli::ParseMoment(text).map(cli::FormatMoment).value_or("refused"); };
  EXPECT_EQ(read("2026-11-01"), "2026-11-01T00:00:00Z");
  EXPECT_EQ(read(" 2026-11-01 01:30:00.25+02:00\r"), "2026-10-31T23:30:00Z");
  EXPECT_EQ(cli::ParseMoment("1970-01-01T00:00:01.250999Z"), Moment(1250ms));
  for (const char* text : {"", "2026-11-31", "2026-02-29", "11/01/2026", "2026-11-01T09:30:00", "2026-11-01T25:00:00Z",
                           "1969-01-01", "9999-01-01", "yesterday", "infinite-future"})
    EXPECT_EQ(read(text), "refused") << text;
}

TEST(Report, AGapIsWhereNoReplicaWasScrapedInTime) {
  cli::Scrapes scrapes;
  for (const int second : {30, 40, 51, 60, 100, 110}) scrapes.Add("a", Moment(1s * second));
  scrapes.Add("b", Moment(70s));
  EXPECT_EQ(scrapes.Interval(), 10s);
  EXPECT_THAT(
      scrapes.Gaps({Moment(0s), Moment(200s)}, 10s),
      ElementsAre(Span{Moment(0s), Moment(25s)}, Span{Moment(75s), Moment(95s)}, Span{Moment(115s), Moment(200s)}));
  EXPECT_THAT(scrapes.Gaps({Moment(25s), Moment(75s)}, 10s), testing::IsEmpty());
  EXPECT_THAT(scrapes.Gaps({Moment(100s), Moment(119s)}, 10s), testing::IsEmpty()) << "the next is not due yet";
}

TEST(Report, BytesAreInGibibytesWhateverAFlavorIsCalled) {
  EXPECT_STREQ(quota::UnitOf("requests.hugepages-2Mi").name, "GiB");
  EXPECT_STREQ(quota::UnitOf("flavor.fedquota.io/high-memory").name, "count");
}

TEST(Report, NoCellIsAFormula) {
  EXPECT_EQ(cli::CsvLine({"=1+1", "+1", "-1", "@a", " =1", "a,b", "a\"b", "1.5", ""}),
            "'=1+1,'+1,'-1,'@a,' =1,\"a,b\",\"a\"\"b\",1.5,\n");
  EXPECT_THAT(cli::CsvLine({"\t=1", "a\r\n=1"}), testing::Not(testing::ContainsRegex("[\t\r]|\n.")));
}

TEST(Report, BadFlagsAreNamedBeforeAnythingIsAsked) {
  const std::string url = "http://127.0.0.1:" + std::to_string(FreePort());
  for (const auto& [flags, cause] :
       std::vector<std::pair<Arguments, std::string>>{{{"--to", "2025-01-01"}, "must be before"},
                                                      {{"--by", "team"}, "label:KEY"},
                                                      {{"--price", "cpu=0,03"}, "RESOURCE=PRICE"},
                                                      {{"--price", "cpu=5m"}, "RESOURCE=PRICE"},
                                                      {{"--price", "cpu=1", "--price", "requests.cpu=2"}, "twice"},
                                                      {{"--resource", "gpus"}, "not a resource"},
                                                      {{"--currency", "$"}, "USD"},
                                                      {{"--step", "often"}, "not a duration"}}) {
    const Outcome outcome = RunFedquota(Arguments{"report", "--prometheus", url, "--from", "2025-01-01"} + flags);
    EXPECT_EQ(outcome.code, 2) << cause;
    EXPECT_THAT(outcome.err, HasSubstr(cause));
  }
}

}  // namespace

}  // namespace fedquota::test
