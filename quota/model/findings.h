#pragma once

#include <string>
#include <vector>

namespace fedquota::quota {

// What a decoder has to say about an object, besides its problems.
struct Findings {
  std::vector<std::string> warnings;  // for whoever applies the object
  std::vector<std::string> notes;     // how the charge comes about
};

}  // namespace fedquota::quota
