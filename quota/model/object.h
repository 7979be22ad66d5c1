#pragma once

#include <memory>
#include <string>
#include <variant>
#include <vector>

#include "quota/model/budget.h"
#include "quota/model/claim.h"
#include "quota/model/flavor.h"
#include "quota/model/hint.h"
#include "quota/model/member_pod.h"
#include "quota/model/quota_spec.h"
#include "quota/model/script.h"
#include "quota/model/slice.h"
#include "quota/model/source.h"
#include "quota/model/work.h"
#include "quota/model/workload.h"

namespace fedquota::quota {

// What the ledger keeps of an object. The store records the index, so new alternatives go at the end.
using Content = std::variant<Workload, Binding, QuotaSpec, MemberReport, Script, Claim, Hint, Slice, Work, Uncountable,
                             Runtime, Budget, Flavor, Namespace, PriorityClass, MemberPod, Override>;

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

}  // namespace fedquota::quota
