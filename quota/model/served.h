#pragma once

#include <map>
#include <string>

namespace fedquota::quota {

// The namespaced resources that an API server serves.
struct ServedResources {
  struct Type {
    std::string group;
    std::string kind;

    bool operator==(const Type&) const = default;
  };

  std::map<std::string, Type> types;  // by "deployments.apps"
  // False for a list of usual ones, which stands in where there is no server to ask.
  bool complete = true;

  bool operator==(const ServedResources&) const = default;
};

}  // namespace fedquota::quota
