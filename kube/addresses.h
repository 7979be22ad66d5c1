#pragma once

#include <mutex>
#include <optional>
#include <string>
#include <vector>

#include "kube/renewed.h"

namespace fedquota::kube {

bool IsAddress(const std::string& host);

// The IP addresses of one host. cpprestsdk looks up every name on one thread, where a slow one would hold up all
// clusters, so it is given only addresses. Any thread may call it.
class Addresses {
 public:
  explicit Addresses(const std::string& host);

  // In the order in which to try them: the last that worked comes first.
  Result<std::vector<std::string>> Get(Duration patience, const std::stop_token& stop);
  void Worked(const std::string& address);
  // The next call tries another address first, and the name is looked up again. But if the address has worked since
  // the request `began`, the fault was that request's own, such as a slow member's behind a proxy.
  void Failed(const std::string& address, Instant began);

 private:
  const std::string host_;
  const bool numeric_;
  Renewed<std::vector<std::string>> found_;
  std::mutex mutex_;  // guards the two below
  std::string last_tried_;
  std::optional<Instant> worked_;  // when, if it did
};

}  // namespace fedquota::kube
