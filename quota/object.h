#pragma once

#include <memory>
#include <string>
#include <variant>
#include <vector>

#include "quota/devices/claim.h"
#include "quota/devices/hint.h"
#include "quota/devices/slice.h"
#include "quota/quota_spec.h"
#include "quota/script/script.h"
#include "quota/source.h"
#include "quota/workload.h"

namespace fedquota::quota {

// What the ledger keeps of an object. The store records the index, so new alternatives go at the end.
using Content = std::variant<Workload, Binding, QuotaSpec, MemberReport, Script, Claim, Hint, Slice>;

// One version of an API object.
struct Object {
  Source source;
  std::string ns;
  std::string name;
  std::string uid;
  Revision revision;
  std::shared_ptr<const Content> content;  // null for a kind that has neither a rule nor a script

  template <typename T>
  const T* As() const {
    return std::get_if<T>(content.get());
  }
  bool SameContent(const Object& other) const {
    return content == other.content || (content && other.content && *content == *other.content);
  }
};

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
