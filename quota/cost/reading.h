#pragma once

#include <string>
#include <vector>

#include "base/time.h"
#include "quota/cost/read_context.h"
#include "quota/model/object.h"

namespace fedquota::quota {

struct Reading {
  Object object;
  std::vector<Problem> problems;
  Findings findings;
};

// The one decoder for watches, reviews and files. It always gives an object, with what could be read.
Reading ReadObject(const Source& source, const Field& object, const Scripts& scripts, const Clock& clock,
                   const ReadContext& around = {});
Reading ReadObject(const Source& source, const Json& json, const Scripts& scripts, const Clock& clock,
                   const ReadContext& around = {});

// Changes whenever ReadObject would read the source's objects differently, so that they are listed again.
std::string ReaderFingerprint(const Source& source, const Scripts& scripts, const ReadContext& around);

// Whether reading the source's objects looks others up, so that those must be known first.
bool RefersToOthers(const Source& source);

}  // namespace fedquota::quota
