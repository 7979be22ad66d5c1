#pragma once

#include <chrono>
#include <mutex>
#include <optional>
#include <string>

#include "kube/config.h"

namespace fedquota::kube {

// What one request presents and trusts. None of it may reach a log.
struct Credential {
  std::string token;
  std::string certificate;
  std::string key;
  std::string ca;
};

// Keeps a config's credential current: files are read again every few seconds, and a plugin is run again when what
// it gave has expired. Any thread may call it.
class Credentials {
 public:
  explicit Credentials(Config config) : config_(std::move(config)) {}

  // If a refresh fails, the last good credential is used.
  Result<Credential> Current();
  // The server refused the current one.
  void Invalidate();

 private:
  Result<Credential> Load();

  const Config config_;
  std::mutex mutex_;  // guards the two below
  std::optional<Credential> current_;
  std::chrono::steady_clock::time_point good_until_;
};

}  // namespace fedquota::kube
