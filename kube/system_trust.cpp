#include "kube/system_trust.h"

#include <openssl/x509.h>
#include <unistd.h>

#include <cstdlib>
#include <optional>

namespace fedquota::kube {
namespace {

constexpr const char* kVariable = "SSL_CERT_FILE";

const std::optional<std::string>& OriginalValue() {
  static const std::optional<std::string> kValue = [] {
    const char* value = std::getenv(kVariable);
    return value != nullptr ? std::optional<std::string>(value) : std::nullopt;
  }();
  return kValue;
}

}  // namespace

void SkipSystemTrustByDefault() {
  OriginalValue();
  setenv(kVariable, "/dev/null", 1);
}

std::string SystemTrustFile() { return OriginalValue().value_or(X509_get_default_cert_file()); }

std::map<std::string, std::string> OriginalEnvironment() {
  std::map<std::string, std::string> variables;
  for (char** entry = environ; *entry != nullptr; ++entry) {
    const std::string text = *entry;
    const size_t equals = text.find('=');
    variables[text.substr(0, equals)] = text.substr(equals + 1);
  }
  variables.erase(kVariable);
  if (OriginalValue()) variables[kVariable] = *OriginalValue();
  return variables;
}

}  // namespace fedquota::kube
