#pragma once

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "kube/client.h"

namespace fedquota::kube {

// The namespaced resources of every group, each with its kind. It takes two requests, and gives nothing if the server
// is too old for that.
Result<std::vector<std::pair<Resource, std::string>>> AllResources(const Client& client);

// What an API server served at one moment. It asks only for what is looked up.
class Discovery {
 public:
  explicit Discovery(Client client) : client_(std::move(client)) {}

  // The resource of a kind, at the most preferred version that has it, or nothing if it is not served.
  Result<std::optional<Resource>> Find(const std::string& group, const std::string& kind);
  Result<bool> Serves(const Resource& resource);

 private:
  // By kind. A version that is listed and then not found is an error: the server is starting, or something else
  // answers.
  Result<const std::map<std::string, std::string>*> ResourcesOf(const std::string& group, const std::string& version);
  Result<std::vector<std::string>> Versions(const std::string& group);

  Client client_;
  std::optional<std::map<std::string, std::vector<std::string>>> versions_;  // by group
  std::map<std::string, std::map<std::string, std::string>> resources_;      // by group version, then kind
};

}  // namespace fedquota::kube
