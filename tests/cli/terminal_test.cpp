#include "cli/terminal.h"

#include <gtest/gtest.h>

namespace fedquota::test {
namespace {

TEST(Table, WideAndCombiningCharactersKeepColumnsAligned) {
  cli::Table table({"TEAM", "CPU"});
  table.Add({"日本語", "1"});
  table.Add({"cafe\u0301", "2"});
  table.Add({"\xff", "3"});
  table.Add({"", "4"});
  EXPECT_EQ(table.Render(),
            "TEAM     CPU\n"
            "日本語   1\n"
            "cafe\u0301     2\n"
            "\\xff     3\n"
            "         4\n");
}

}  // namespace
}  // namespace fedquota::test
