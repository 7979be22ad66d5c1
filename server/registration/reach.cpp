#include "server/registration/reach.h"

#include <fmt/format.h>

#include <nlohmann/json.hpp>

#include "kube/backoff.h"
#include "webhook/keys.h"
#include "webhook/probe.h"

namespace fedquota::server {

const Json* FindWebhook(const Json& configuration, const std::string& name) {
  for (const Json& one : ItemsAt(configuration, {"webhooks"})) {
    if (TextAt(one, {"name"}) == name) return &one;
  }
  return nullptr;
}

const Json* ProbeWebhookOf(const Json& configuration) { return FindWebhook(configuration, webhook::kProbeWebhook); }

Reach Probe(const kube::Client& client, const Json& probe_webhook) {
  const Json event = {
      {"metadata", {{"name", "fedquota-probe"}, {"labels", At(probe_webhook, {"objectSelector", "matchLabels"})}}},
      {"involvedObject", {{"apiVersion", "v1"}, {"kind", "Namespace"}, {"name", "default"}}}};
  // Karmada's proxy refuses dry runs. There, a probe that passes leaves this one Event until it expires.
  const std::string path = std::string("/api/v1/namespaces/default/events") + (client.proxied() ? "" : "?dryRun=All");
  // The probe passes while the API server has yet to load the webhook.
  for (int tries = 0; tries < 10; ++tries) {
    const kube::Result<Json> answer = client.Create(path, event);
    const bool passed = answer || answer.error().code == kube::kConflict;
    if (passed && kube::Sleep(std::chrono::milliseconds(100), client.stop())) continue;
    if (passed) break;
    const std::string message = webhook::WithoutKeys(answer.error().message);
    if (message.find(fmt::format("\"{}\" denied the request", webhook::kProbeWebhook)) != std::string::npos)
      return {true, ""};
    if (message.find(fmt::format("failed calling webhook \"{}\"", webhook::kProbeWebhook)) != std::string::npos)
      return {false, message};
    return {std::nullopt, message};
  }
  return {std::nullopt,
          "a probe passed, so something answers there that is not this fedquota, or a replica that does not know the "
          "cluster yet"};
}

std::string AddressOf(const Json& webhook) {
  const Json& service = At(webhook, {"clientConfig", "service"});
  if (service.is_null()) return webhook::WithoutKeys(TextAt(webhook, {"clientConfig", "url"}));
  return fmt::format("Service {}/{}:{}", TextAt(service, {"namespace"}), TextAt(service, {"name"}),
                     TextAt(service, {"port"}));
}

std::string KeyOf(const Json& webhook) {
  return webhook::KeyIn(TextAt(webhook, {"clientConfig", "url"}) +
                        TextAt(webhook, {"clientConfig", "service", "path"}));
}

}  // namespace fedquota::server
