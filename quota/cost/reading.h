#pragma once

#include <string>
#include <vector>

#include "base/time.h"
#include "quota/model/object.h"

namespace fedquota::quota {

struct Reading {
  Object object;
  std::vector<Problem> problems;
  Findings findings;
};

// The one decoder for watches, reviews and files. It always gives an object, with what could be read.
Reading ReadObject(const Source& source, const Field& object, const Scripts& scripts, const Clock& clock);
Reading ReadObject(const Source& source, const Json& json, const Scripts& scripts, const Clock& clock);

// Changes whenever ReadObject would read the source's objects differently, so that they are listed again.
std::string ReaderFingerprint(const Source& source, const Scripts& scripts);

}  // namespace fedquota::quota
