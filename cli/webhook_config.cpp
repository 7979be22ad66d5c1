#include "cli/webhook_config.h"

#include <fmt/core.h>

#include <algorithm>
#include <nlohmann/json.hpp>

#include "base/base64.h"
#include "base/json.h"
#include "base/text.h"
#include "cli/terminal.h"
#include "kube/files.h"
#include "server/callers.h"

namespace fedquota::cli {
namespace {

// Only the certificates: a file that also has the key must not publish it.
std::string Certificates(std::string pem) {
  constexpr std::string_view kBegin = "-----BEGIN CERTIFICATE-----";
  constexpr std::string_view kEnd = "-----END CERTIFICATE-----";
  if (pem.find('\n') == std::string::npos) std::replace(pem.begin(), pem.end(), '\r', '\n');
  std::erase(pem, '\r');
  std::string bundle;
  for (size_t begin = pem.find(kBegin); begin != std::string::npos; begin = pem.find(kBegin, begin + 1)) {
    const size_t end = pem.find(kEnd, begin);
    if (end != std::string::npos) bundle += pem.substr(begin, end + kEnd.size() - begin) + '\n';
  }
  return bundle;
}

}  // namespace

int RunWebhookConfig(WebhookConfigOptions options) {
  server::Registration& registration = options.registration;
  if (registration.url.empty() == registration.service.empty()) return Fail("give either --url or --service");
  if (!registration.member.empty() && !IsSimpleName(registration.member)) {
    return Fail(fmt::format("--member {} is not a cluster name", Quoted(registration.member)));
  }
  if (registration.workloads && registration.member.empty()) registration.hub = server::Hub::kPlain;
  if (registration.pods && registration.member.empty()) return Fail("--pods needs --member NAME");
  const kube::Result<std::string> file = kube::ReadFile(options.ca_file);
  if (!file) return Fail(file.error().message);
  const std::string bundle = Certificates(*file);
  if (bundle.empty() && file->find('\0') != std::string::npos) {
    return Fail(options.ca_file + " has no PEM certificate; it is binary or UTF-16, and must be PEM in ASCII");
  }
  if (bundle.empty()) return Fail(options.ca_file + " has no PEM certificate");
  registration.ca_base64 = ToBase64(bundle);
  if (!options.secret_file.empty()) {
    const Result<std::vector<std::string>> secrets = server::ReadSecretFile(options.secret_file);
    if (!secrets) return Fail(secrets.error());
    registration.key = webhook::KeyFrom(secrets->front(), registration.member);
  }
  const Result<Json> configuration =
      options.mutating ? server::BuildMutatingRegistration(registration) : server::BuildRegistration(registration);
  if (!configuration) return Fail(configuration.error());
  PrintStructured(*configuration, options.output);
  return kSuccess;
}

}  // namespace fedquota::cli
