#pragma once

#include <memory>
#include <mutex>
#include <string>
#include <vector>

#include "controller/api.h"
#include "webhook/tls.h"

namespace fedquota::server {

struct CertificateOptions {
  webhook::Tls::Files files;
  std::string ca_file;  // what `files` verifies against
  // In place of those: the Secret of a self-managed certificate, and what to issue.
  std::string secret;
  std::vector<std::string> hosts;
  Duration lifetime = std::chrono::days(90);
};

// Keeps the serving certificate current, from files or from a Secret in `ns` that the replicas renew themselves.
class Certificates {
 public:
  // Bad files are an error now. The Secret is waited for, like everything else in the API.
  static Result<std::unique_ptr<Certificates>> Start(const CertificateOptions& options, const kube::Client& client,
                                                     const std::string& ns);
  Certificates(const Certificates&) = delete;
  Certificates& operator=(const Certificates&) = delete;
  ~Certificates();

  webhook::Tls& tls() { return tls_; }
  // The authorities that callers should trust, in PEM, or empty while they are unknown. Any thread may call it.
  std::string Bundle() const;

 private:
  Certificates(const CertificateOptions& options, int memory_file);

  Result<> LoadFiles();
  Result<> LoadSecret(const kube::Client& client, const std::string& ns);
  Result<> Reload();

  const CertificateOptions options_;
  const int memory_file_;  // hands a self-managed pair to tls_ without putting the key on a disk; else -1
  webhook::Tls tls_;
  mutable std::mutex mutex_;  // guards bundle_
  std::string bundle_;
  std::jthread thread_;
};

}  // namespace fedquota::server
