#include "quota/model/quantity.h"

#include <gtest/gtest.h>
#include <rapidcheck.h>

#include "base/text.h"

namespace fedquota::quota {
namespace {

Quantity Q(std::string_view text) { return Quantity::Parse(text).value(); }

template <typename Property>
bool Holds(const Property& property) {
  rc::detail::TestParams params;
  params.seed = 20261225;
  params.maxSuccess = 500;
  return rc::detail::checkTestable(property, rc::detail::TestMetadata(), params)
      .template is<rc::detail::SuccessResult>();
}

TEST(Quantity, ReadsEveryFormAndPrintsItCanonically) {
  const std::vector<std::pair<const char*, const char*>> cases = {{"0", "0"},
                                                                  {"-0", "0"},
                                                                  {"+1", "1"},
                                                                  {"0.5", "500m"},
                                                                  {".5", "500m"},
                                                                  {"5.", "5"},
                                                                  {"1000m", "1"},
                                                                  {"1500m", "1500m"},
                                                                  {"100u", "100u"},
                                                                  {"1n", "1n"},
                                                                  {"1000", "1k"},
                                                                  {"1024", "1Ki"},
                                                                  {"1.5Gi", "1536Mi"},
                                                                  {"1073741824", "1Gi"},
                                                                  {"0.5Ki", "512"},
                                                                  {"2G", "2G"},
                                                                  {"128M", "128M"},
                                                                  {"1E", "1E"},
                                                                  {"1Ei", "1Ei"},
                                                                  {"1e3", "1k"},
                                                                  {"1E3", "1k"},
                                                                  {"1e+3", "1k"},
                                                                  {"12e-3", "12m"},
                                                                  {"1.1Ki", "1126400m"},
                                                                  {"0.1n", "1n"},
                                                                  {"1e-999999", "1n"},
                                                                  {"0e999999", "0"},
                                                                  {"-1.5", "-1500m"},
                                                                  {" 2Ti ", "2Ti"},
                                                                  {"0003P", "3P"},
                                                                  {"9223372036854775807", "9223372036854775807"},
                                                                  {"1.0000000001", "1000000001n"}};
  for (const auto& [text, canonical] : cases) EXPECT_EQ(Q(text).ToString(true), canonical) << text;
  EXPECT_EQ(Q("1024").ToString(), "1024") << "a count is not in Ki";
}

TEST(Quantity, RefusesWhatIsNoQuantity) {
  for (const char* text : {"", " ", "m", ".", "-", "1K", "1ki", "1GB", "1 Gi", "1e", "1e1.5", "1e3m", "1.2.3", "0x10",
                           "1,5", "--1", "NaN"}) {
    EXPECT_FALSE(Quantity::Parse(text)) << text;
  }
  EXPECT_FALSE(Quantity::Parse(std::string(300, '1')));
}

TEST(Quantity, OverflowStopsAboveEveryLimit) {
  EXPECT_EQ(Q("1e999999999999"), Quantity::Max());
  EXPECT_EQ(Q("99999999999999999999999Ei"), Quantity::Max());
  EXPECT_EQ(Q("8Ei").Times(INT64_MAX), Quantity::Max());
  EXPECT_EQ(Quantity::Max().Times(Quantity::Max()), Quantity::Max());
  EXPECT_EQ(Q("4Ei").Times(4).ToString(), "16Ei");
  EXPECT_GT(Quantity::Max(), Quantity::MaxLimit());
  EXPECT_EQ(Q("1").Beyond(Q("2")), Quantity());
}

TEST(Quantity, WhatItPrintsReadsBackTheSame) {
  EXPECT_TRUE(Holds([](uint32_t mantissa, uint8_t choice, bool bytes) {
    const std::vector<std::string> suffixes = {"n", "u",  "m",  "",   "k",  "M",   "G",
                                               "T", "Ki", "Mi", "Gi", "Ti", "e-5", "e7"};
    const Quantity value = Q(std::to_string(mantissa) + suffixes[choice % suffixes.size()]);
    return Q(value.ToString(bytes)) == value && Quantity::FromNanos(value.ToNanos()) == value;
  }));
}

TEST(Quantity, ATotalComesApartExactlyEvenAfterOverflowedCharges) {
  EXPECT_TRUE(Holds([](uint32_t kept, const std::vector<int64_t>& counts) {
    Quantity total = Quantity::Milli(kept);
    for (const int64_t count : counts) total += Q("1Ti").Times(count);
    const bool never_lower = total >= Quantity::Milli(kept);
    for (const int64_t count : counts) total = total.Beyond(Q("1Ti").Times(count));
    return never_lower && total == Quantity::Milli(kept);
  }));
}

TEST(Text, ControlCharactersAndBrokenUtf8AreEscaped) {
  EXPECT_EQ(Printable("a\nb\x1b[2J\xc2\x9b\xff"), R"(a\x0ab\x1b[2J\xc2\x9b\xff)");
  EXPECT_EQ(Printable("\xe2\x80\xae"
                      "txt\xe2\x81\xa6"),
            R"(\xe2\x80\xaetxt\xe2\x81\xa6)");  // NOLINT(misc-misleading-bidirectional)
  EXPECT_EQ(Printable("größe 日本"), "größe 日本");
}

}  // namespace
}  // namespace fedquota::quota
