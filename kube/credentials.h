#pragma once

#include <chrono>
#include <stop_token>
#include <string>

#include "kube/config.h"
#include "kube/renewed.h"

namespace fedquota::kube {

// What one request presents and trusts. None of it may reach a log.
struct Credential {
  std::string token;
  std::string certificate;
  std::string key;
  std::string ca;
};

// Keeps a config's credential current: files are read again every few seconds, and a plugin is run again when half of
// its credential's life has passed. No request waits for a plugin while its last credential is good. Any thread may
// call it.
class Credentials {
 public:
  // Longer than a plugin may take.
  static constexpr std::chrono::seconds kLongestLoad{35};

  explicit Credentials(const Config& config);

  // If a renewal fails, the last good credential is used.
  Result<Credential> Current(Duration patience = kLongestLoad, const std::stop_token& stop = {}) {
    return credential_.Get(patience, stop);
  }
  // The server has refused the current one to this caller, which waits for the next. Other callers go on.
  void Renew(Duration patience = kLongestLoad, const std::stop_token& stop = {}) {
    static_cast<void>(credential_.Get(patience, stop, true));
  }

 private:
  Renewed<Credential> credential_;
};

}  // namespace fedquota::kube
