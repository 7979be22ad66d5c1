#pragma once

#include <string>
#include <utility>

#include "base/json.h"
#include "cli/terminal.h"
#include "quota/model/tally.h"

// Amounts as the tables show them. They are printed from the same JSON that -o json gives, so the two cannot differ.
namespace fedquota::cli {

// "cpu=1, memory=2Gi" from {"cpu": "1", "memory": "2Gi"}, or "-" from nothing.
std::string Pairs(const Json& amounts);

// The text of a member, or `absent` if it is missing, null or empty.
std::string Cell(const Json& object, const char* member, const char* absent = "-");

// Used over limit, where anything is more than a limit of zero.
double Fraction(quota::Quantity used, quota::Quantity limit);

// "[######..............]". Only nothing is empty, and only the limit is full.
std::string Bar(double fraction);

// The same out of 100. Null stands for use of a limit of zero.
Json Percent(quota::Quantity used, quota::Quantity limit);

// "120% over" from a Percent, with or without its bar, and the colour that goes with it.
std::pair<std::string, Color> Fullness(const Json& percent, bool with_bar);

}  // namespace fedquota::cli
