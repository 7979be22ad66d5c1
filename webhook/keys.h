#pragma once

#include <map>
#include <mutex>
#include <set>
#include <string>
#include <vector>

#include "base/result.h"
#include "base/time.h"

namespace fedquota::webhook {

// A key is the secret end of a webhook's path, as in /validate/key/3f9a... Only an API server that has the registration
// knows it, and each cluster has its own.

std::string NewKey();
// For a registration that is made by hand. The control plane's name is "".
std::string KeyFrom(const std::string& secret, const std::string& cluster);
// The secrets of a file, one on each line.
Result<std::vector<std::string>> ReadSecrets(const std::string& text);

std::string WithKey(const std::string& path, const std::string& key);
// Of a path or a URL. Empty if it has none.
std::string KeyIn(const std::string& path);
// Any text, such as an API server's error, without the keys in it.
std::string WithoutKeys(const std::string& text);

// The keys that are accepted. Any thread may call it.
class Keys {
 public:
  // Sets the keys of a cluster's stored registration, where "" stands for a path with no key. A key that has left the
  // registration is accepted until the API servers have had time to follow.
  void SetRegistered(const std::string& cluster, const std::set<std::string>& keys, Instant now);
  void SetSecrets(std::vector<std::string> secrets);

  // Whether the cluster's registration has been read.
  bool Knows(const std::string& cluster) const;
  bool Accepts(const std::string& cluster, const std::string& key, Instant now) const;

 private:
  mutable std::mutex mutex_;                                          // guards the two below
  std::map<std::string, std::map<std::string, Instant>> registered_;  // by cluster, each with its end
  std::vector<std::string> secrets_;
};

}  // namespace fedquota::webhook
