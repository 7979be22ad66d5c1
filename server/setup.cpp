#include "server/setup.h"

#include <fmt/format.h>
#include <spdlog/spdlog.h>

#include <nlohmann/json.hpp>
#include <set>
#include <sstream>

#include "base/base64.h"
#include "base/text.h"
#include "kube/discovery.h"
#include "kube/files.h"
#include "kube/yaml.h"
#include "server/certificates/shared_secret.h"
#include "server/connect.h"

namespace fedquota::server {
namespace {

constexpr std::chrono::seconds kTokenPatience{60};

kube::Resource Secrets() { return {"", "v1", "secrets"}; }

class Setup {
 public:
  Setup(SetupOptions options, kube::Client host, kube::Config admin, kube::Client karmada)
      : options_(std::move(options)), host_(std::move(host)), admin_(std::move(admin)), karmada_(std::move(karmada)) {}

  kube::Result<> Run() {
    return ReadManifests().and_then([&] { return ReadEarlier(); }).and_then([&] {
      return options_.remove ? Remove() : Install();
    });
  }

 private:
  kube::Result<> ReadManifests() {
    const auto documents = kube::ReadFile(options_.manifests).and_then(kube::ParseDocuments);
    if (!documents) return kube::Failure(options_.manifests + ": " + documents.error().message);
    kube::Discovery discovery(karmada_);
    for (const kube::YamlDocument& document : *documents) {
      const Json& object = *document.value;
      const std::string version = TextAt(object, {"apiVersion"});
      const std::string kind = TextAt(object, {"kind"});
      const auto resource =
          discovery.Find(version.find('/') == std::string::npos ? "" : version.substr(0, version.find('/')), kind);
      if (!resource) return kube::Failure("cannot reach Karmada's API server: " + resource.error().message);
      // Without Karmada's policies there are no members to give a role to.
      if (!*resource && kind == "ClusterPropagationPolicy") continue;
      if (!*resource) return kube::Failure("Karmada's API server does not serve " + Quoted(kind));
      const std::string path =
          (*resource)->Path(TextAt(object, {"metadata", "namespace"}), TextAt(object, {"metadata", "name"}));
      objects_.emplace_back(path, object);
      // Deleting either would delete what is not ours.
      if (kind != "Namespace" && kind != "CustomResourceDefinition") removable_.insert(path);
      if (At(object, {"type"}) == "kubernetes.io/service-account-token") token_path_ = path;
    }
    if (token_path_.empty()) return kube::Failure(options_.manifests + " has no Secret for a ServiceAccount's token");
    return {};
  }

  // What an earlier run has applied.
  kube::Result<> ReadEarlier() {
    const kube::Result<Json> secret = host_.Get(Secrets().Path(options_.clusters.ns, options_.secret));
    if (!secret) return secret.error().code == kube::kNotFound ? kube::Result<>() : kube::Failure(secret.error());
    std::istringstream paths(FromBase64(TextAt(*secret, {"data", "applied"})).value_or(""));
    for (std::string path; paths >> path;) {
      // Whoever may edit the Secret must not get an administrator's delete of anything else.
      if (IsOurs(path)) earlier_.insert(path);
    }
    return {};
  }

  bool IsOurs(const std::string& path) const {
    const kube::Result<Json> stored =
        path.starts_with("/apis/rbac.authorization.k8s.io/") ? karmada_.Get(path) : kube::Failure("");
    const Json& own = At(objects_.back().second, {"metadata", "labels"});
    const auto same = [&](const char* label) { return At(*stored, {"metadata", "labels", label}) == At(own, {label}); };
    return stored && !own.empty() && same("app.kubernetes.io/name") && same("app.kubernetes.io/instance");
  }

  kube::Result<> Install() const {
    for (const auto& [path, object] : objects_) {
      const kube::Result<Json> applied =
          karmada_.Patch(path + "?fieldManager=fedquota-setup&force=true", kube::kApplyPatch, object);
      if (!applied) return kube::Failure("cannot apply " + path + ": " + applied.error().message);
    }
    for (const std::string& path : earlier_) {
      if (kube::Result<> deleted = removable_.contains(path) ? kube::Result<>() : karmada_.Delete(path); !deleted)
        return deleted;
    }
    const kube::Result<std::string> kubeconfig =
        AwaitToken().and_then([&](const std::string& token) { return Kubeconfig(token); });
    if (!kubeconfig) return kube::Failure(kubeconfig.error());
    const auto fill = [&](SecretData& data) -> kube::Result<> {
      data = {{"kubeconfig", *kubeconfig}, {"applied", fmt::format("{}", fmt::join(removable_, "\n"))}};
      return {};
    };
    return EnsureSecret(host_, options_.clusters.ns, options_.secret, fill).map([&](const SecretData& /*data*/) {
      spdlog::info("applied {} objects to {}, and wrote Secret {}", objects_.size(), admin_.server, options_.secret);
    });
  }

  kube::Result<std::string> AwaitToken() const {
    for (const Instant end = controller::Now() + kTokenPatience; controller::Now() < end;
         std::this_thread::sleep_for(std::chrono::milliseconds(200))) {
      const kube::Result<Json> secret = karmada_.Get(token_path_);
      if (!secret) return kube::Failure(secret.error());
      if (std::string token = FromBase64(TextAt(*secret, {"data", "token"})).value_or(""); !token.empty()) return token;
    }
    return kube::Failure("no token came into " + token_path_ +
                         "; is the serviceaccount-token controller of Karmada's kube-controller-manager running?");
  }

  // The kubeconfig finds the server in the same way as the admin's kubeconfig does.
  kube::Result<std::string> Kubeconfig(const std::string& token) const {
    return admin_.ca.Read().map([&](const std::string& ca) {
      const Json cluster = {{"server", admin_.server},
                            {"certificate-authority-data", ToBase64(ca)},
                            {"tls-server-name", admin_.server_name},
                            {"proxy-url", admin_.proxy},
                            {"insecure-skip-tls-verify", admin_.insecure}};
      const auto one = [](const char* kind, const Json& value) {
        return Json::array({{{"name", "karmada"}, {kind, value}}});
      };
      return kube::ToYaml({{"apiVersion", "v1"},
                           {"kind", "Config"},
                           {"current-context", "karmada"},
                           {"contexts", one("context", {{"cluster", "karmada"}, {"user", "karmada"}})},
                           {"clusters", one("cluster", cluster)},
                           {"users", one("user", {{"token", token}})}});
    });
  }

  kube::Result<> Remove() {
    if (const Result<> removed = UnregisterEverywhere(karmada_, options_.clusters); !removed)
      return kube::Failure(removed.error());
    earlier_.merge(removable_);
    for (const std::string& path : earlier_) {
      if (kube::Result<> deleted = karmada_.Delete(path); !deleted) return deleted;
    }
    return host_.Delete(Secrets().Path(options_.clusters.ns, options_.secret));
  }

  SetupOptions options_;
  const kube::Client host_;
  const kube::Config admin_;
  const kube::Client karmada_;
  std::vector<std::pair<std::string, Json>> objects_;  // with their paths
  std::set<std::string> removable_;
  std::set<std::string> earlier_;
  std::string token_path_;
};

// karmadactl and the operator use the first key, and Karmada's chart the second.
kube::Result<kube::Config> ConfigInSecret(const kube::Client& host, const std::string& name,
                                          const std::string& server) {
  const size_t slash = name.find('/');
  if (slash == std::string::npos || slash == 0 || slash + 1 == name.size())
    return kube::Failure("--admin-secret " + Quoted(name) + " must be NAMESPACE/NAME");
  const kube::Result<Json> secret = host.Get(Secrets().Path(name.substr(0, slash), name.substr(slash + 1)));
  if (!secret)
    return kube::Failure("cannot read Karmada's admin kubeconfig: " + secret.error().message, secret.error().code);
  for (const char* key : {"karmada.config", "kubeconfig"}) {
    const std::string text = FromBase64(TextAt(*secret, {"data", key})).value_or("");
    if (text.empty()) continue;
    return kube::ParseKubeconfigs({{"in Secret " + name, text}}, "").map([&](kube::Config config) {
      if (!server.empty()) config.server = server;
      return config;
    });
  }
  return kube::Failure("Secret " + name + " has neither of the keys karmada.config and kubeconfig");
}

kube::Result<kube::Config> AdminConfig(const kube::Client& host, const SetupOptions& options) {
  std::vector<std::string> absent;
  for (const std::string& name : options.admin_secrets) {
    kube::Result<kube::Config> config = ConfigInSecret(host, name, options.server);
    if (config || config.error().code != kube::kNotFound) return config;
    absent.push_back(config.error().message);
  }
  return kube::Failure(Join(absent, "; "));
}

}  // namespace

Result<> SetUp(SetupOptions options) {
  ServeOptions& clusters = options.clusters;
  const Result<kube::Client> host = Connect(clusters.kubeconfig, clusters.context, clusters.ns);
  if (!host) return Failure(host.error());
  const kube::Result<kube::Config> admin = AdminConfig(*host, options);
  return admin.and_then(kube::Client::Connect)
      .and_then([&](const kube::Client& karmada) { return Setup(options, *host, *admin, karmada).Run(); })
      .map_error([](const kube::Error& error) { return error.message; });
}

}  // namespace fedquota::server
