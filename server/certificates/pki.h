#pragma once

#include <chrono>
#include <optional>
#include <string>
#include <vector>

#include "kube/error.h"

namespace fedquota::server {

// In PEM.
struct KeyPair {
  std::string certificate;
  std::string key;
};

struct CertificateRequest {
  std::string common_name;
  std::vector<std::string> hosts{};  // names or addresses
  std::chrono::seconds lifetime{};
  bool authority = false;
};

// A new P-256 key, certified by `issuer`, or by itself if there is none.
kube::Result<KeyPair> Issue(const CertificateRequest& request, const KeyPair* issuer);

struct Validity {
  std::chrono::system_clock::time_point from;
  std::chrono::system_clock::time_point until;
};

// These go by the first certificate in the text.
std::optional<Validity> ValidityOf(const std::string& certificate);
bool IsValidFor(const std::string& certificate, const std::string& host);

}  // namespace fedquota::server
