#include "server/certificates/shared_secret.h"

#include <nlohmann/json.hpp>

#include "base/base64.h"
#include "controller/api.h"

namespace fedquota::server {

kube::Result<SecretData> EnsureSecret(const kube::Client& client, const std::string& ns, const std::string& name,
                                      const std::function<kube::Result<>(SecretData&)>& amend) {
  const kube::Resource secrets{"", "v1", "secrets"};
  for (int tries = 1;; ++tries) {
    const kube::Result<Json> stored = client.Get(secrets.Path(ns, name));
    if (!stored && stored.error().code != kube::kNotFound) return kube::Failure(stored.error());
    Json secret = stored.value_or(Json{{"metadata", {{"name", name}}}});
    SecretData data;
    for (const auto& item : At(secret, {"data"}).items()) {
      data[item.key()] = FromBase64(TextAt(item.value(), {})).value_or("");
    }
    const SecretData before = data;
    if (const kube::Result<> amended = amend(data); !amended) return kube::Failure(amended.error());
    controller::ClaimObject(secret);
    if (data == before && (!stored || secret == *stored)) return data;
    secret.erase("data");
    for (const auto& [key, value] : data) secret["data"][key] = ToBase64(value);
    const auto written =
        stored ? client.Replace(secrets.Path(ns, name), secret) : client.Create(secrets.Path(ns), secret);
    if (written) return data;
    if (written.error().code != kube::kConflict || tries == 3) return kube::Failure(written.error());
  }
}

kube::Result<KeyPair> EnsurePeerKey(const kube::Client& client, const std::string& ns, const std::string& name) {
  const auto amend = [](SecretData& data) -> kube::Result<> {
    if (ValidityOf(data["tls.crt"]) && !data["tls.key"].empty()) return {};
    return Issue({"fedquota-peer", {}, std::chrono::years(100)}, nullptr).map([&](const KeyPair& pair) {
      data = {{"tls.crt", pair.certificate}, {"tls.key", pair.key}};
    });
  };
  return EnsureSecret(client, ns, name, amend).map([](SecretData data) {
    return KeyPair{data["tls.crt"], data["tls.key"]};
  });
}

}  // namespace fedquota::server
