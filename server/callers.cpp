#include "server/callers.h"

#include "controller/api.h"
#include "kube/files.h"

namespace fedquota::server {
namespace {

// An address that cannot be read is reported when it is listened on.
bool IsOffLoopback(const std::string& address) {
  const Result<webhook::Address> parsed = webhook::Address::Parse(address);
  return parsed && !parsed->IsLoopback();
}

}  // namespace

Result<bool> NeedsKeys(const ServeOptions& options) {
  if (Registers(options) || !options.secret_file.empty()) return true;
  if (!options.tls.files.client_ca.empty() || !IsOffLoopback(options.webhook_address)) return false;
  return Failure(
      "anyone who reaches --webhook-addr could hold room; add --webhook-secret-file or --client-ca-file, let fedquota "
      "register itself, or listen on loopback");
}

bool NeedsMetricsToken(const ServeOptions& options) {
  return options.metrics_require_token || IsOffLoopback(options.metrics_address);
}

Result<std::vector<std::string>> ReadSecretFile(const std::string& path) {
  const kube::Result<std::string> text = kube::ReadFile(path);
  if (!text) return Failure(text.error().message);
  return webhook::ReadSecrets(*text).map_error([&](const std::string& cause) { return path + ": " + cause; });
}

Result<std::jthread> FollowSecretFile(const std::string& path, webhook::Keys& keys) {
  if (path.empty()) return std::jthread();
  const auto load = [path, &keys] {
    return ReadSecretFile(path).map([&](std::vector<std::string> secrets) { keys.SetSecrets(std::move(secrets)); });
  };
  return load().map([&] {
    const auto failures = std::make_shared<controller::FailureLog>("load the new secrets, so the old ones stay");
    return controller::Repeat(std::chrono::seconds(1), [load, failures](const std::stop_token& stop) {
      failures->Check(load().map_error([](const std::string& cause) { return kube::Error{cause}; }), stop);
    });
  });
}

}  // namespace fedquota::server
