#pragma once

#include <memory>
#include <string>
#include <vector>

#include "quota/model/roles.h"

namespace fedquota::quota {

// An Object is one version of an API object.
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
  // Null unless the object is a direct workload.
  const Direct* direct() const {
    const auto* workload = As<Workload>();
    return workload != nullptr && workload->direct ? &*workload->direct : nullptr;
  }

  // The object if it is a binding, or the one that a direct workload stands for. Otherwise null.
  const Binding* binding() const { return direct() != nullptr ? &direct()->binding : As<Binding>(); }

  // Whether the object is one of many in its workload's entry: a copy for one cluster, or a pod.
  bool IsPart() const { return IsOneOf<Work, MemberPod>(content.get()); }
  bool SameContent(const Object& other) const {
    return content == other.content || (content && other.content && *content == *other.content);
  }
};

}  // namespace fedquota::quota
