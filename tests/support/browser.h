#pragma once

#include <string>

#include "tests/support/objects.h"

namespace fedquota::test {

// Lays a page out in Chromium, in a window of that width, and returns what a reader would find:
//
//   text      all of it, as it is shown
//   tags      the names of its elements
//   charts    by heading and caption, the share of each plot's height that its curve reaches
//   overflow  the pixels by which the page is wider than the window
//   loaded    the number of other files that it has asked for
Json Browse(const std::string& page, int width = 1200);

}  // namespace fedquota::test
