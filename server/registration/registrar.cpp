#include "server/registration/registrar.h"

#include <prometheus/gauge.h>
#include <spdlog/spdlog.h>

#include <nlohmann/json.hpp>

#include "base/text.h"
#include "controller/publish/releases.h"
#include "kube/url.h"
#include "server/registration/cluster_registration.h"

namespace fedquota::server {
namespace {

using std::chrono::seconds;

// A discovered member that has no URL is only counted. What was registered there while it had one would go stale.
std::jthread KeepUnregistered(const kube::Client& member, const Registrar::Options& options) {
  return controller::Repeat(seconds(10), [member, options](const std::stop_token& stop) {
    if (!options.leading()) return;
    const kube::Client client = member.Until(stop).Within(seconds(5));
    const std::string path = ConfigurationPath(options.registration.name);
    const bool ours = !At(client.Get(path).value_or(Json()), {"metadata", "annotations", kFlagsAnnotation}).is_null();
    const auto release = [&] { return controller::Done(controller::ReleaseDirect(client)); };
    if (const kube::Result<> deleted =
            ours ? DeleteConfigurations(client, options.registration.name).and_then(release) : kube::Result<>();
        !deleted)
      spdlog::warn("cannot unregister: {}", deleted.error().message);
  });
}

}  // namespace

std::string ConfigurationPath(const std::string& name, bool mutating) {
  const char* resource = mutating ? "mutatingwebhookconfigurations" : "validatingwebhookconfigurations";
  return kube::Resource{"admissionregistration.k8s.io", "v1", resource}.Path("", name);
}

Result<std::vector<std::string>> HostsOf(const Registration& registration) {
  std::vector<std::string> hosts;
  if (!registration.service.empty()) {
    const Result<Json> built = BuildRegistration(registration);
    if (!built) return Failure(built.error());
    const Json& service = At(ItemsAt(*built, {"webhooks"}).front(), {"clientConfig", "service"});
    hosts.push_back(TextAt(service, {"name"}) + '.' + TextAt(service, {"namespace"}) + ".svc");
  }
  if (!registration.url.empty()) {
    Registration by_url = registration;
    by_url.service.clear();
    if (const Result<Json> built = BuildRegistration(by_url); !built) {
      return Failure(built.error());
    }
    const kube::Result<kube::Url> url = kube::ParseUrl(registration.url);
    if (!url) return Failure(Quoted(registration.url) + ' ' + url.error().message);
    hosts.push_back(url->host);
  }
  return hosts;
}

Registrar::Registrar(const controller::Members& members, prometheus::Registry& registry, const Options& options) {
  const auto family = [&](const char* name, const char* help) -> auto& {
    return prometheus::BuildGauge().Name(name).Help(help).Register(registry);
  };
  const ClusterRegistration::Gauges gauges{
      family("fedquota_registered", "1 while a cluster has the webhook registered."),
      family("fedquota_webhook_reachable", "1 while the leader's probes through a cluster's API server come back.")};
  thread_ =
      ForEachCluster(members, [&members, gauges, options](const std::string& cluster, const kube::Client& client) {
        Options own = options;
        if (!cluster.empty()) {
          const auto url = options.member_urls.find(options.member_urls.contains(cluster) ? cluster : "");
          if (cluster == members.hub()) return std::jthread();
          if (url == options.member_urls.end() && (members.IsProxied(cluster) || options.registration.url.empty()))
            return KeepUnregistered(client, options);
          if (url != options.member_urls.end()) own.registration.url = url->second;
          own.registration.member = cluster;
          own.registration.service.clear();
        }
        return std::jthread([&members, client, gauges, own](const std::stop_token& stop) {
          while (!Contained("a registration", [&] { ClusterRegistration(members, client, gauges, own).Run(stop); }) &&
                 kube::Sleep(seconds(1), stop))
            continue;
        });
      });
}

kube::Result<> DeleteConfigurations(const kube::Client& client, const std::string& name) {
  const kube::Result<> mutating = client.Delete(ConfigurationPath(name, true));
  const kube::Result<> validating = client.Delete(ConfigurationPath(name));
  return validating && !mutating && mutating.error().code != kube::kForbidden ? mutating : validating;
}

Result<> Unregister(const controller::Clients& clients, const std::string& name) {
  std::vector<std::string> failures;
  for (const auto& [cluster, client] : clients) {
    const std::string where = controller::ClusterName(cluster);
    if (const kube::Result<> deleted = DeleteConfigurations(client.Within(seconds(10)), name); !deleted) {
      failures.push_back("cannot unregister from " + where + ": " + deleted.error().message);
      continue;
    }
    spdlog::info("{} no longer has ValidatingWebhookConfiguration {}", where, name);
    const kube::Result<int> bindings = cluster.empty() ? controller::ReleaseBindings(client) : 0;
    if (!bindings) failures.push_back("cannot release the parked bindings: " + bindings.error().message);
    if (bindings.value_or(0) > 0) spdlog::info("released {} parked bindings", *bindings);
    // Nothing has been parked where the workloads may not be read.
    const kube::Result<int> direct = controller::ReleaseDirect(client);
    if (!direct && direct.error().code != kube::kForbidden)
      failures.push_back("cannot release the parked workloads on " + where + ": " + direct.error().message);
    if (direct.value_or(0) > 0) spdlog::info("released {} parked workloads on {}", *direct, where);
  }
  if (!failures.empty()) return Failure(Join(failures, "; "));
  return {};
}

void EmptyRegistrations(const controller::Clients& clients, const std::string& name) {
  std::vector<std::jthread> threads;
  for (const auto& item : clients) {
    const auto empty = [&item, &name] {
      const kube::Client client = item.second.Within(seconds(3));
      if (At(client.Get(ConfigurationPath(name)).value_or(Json()), {"metadata", "annotations", kFlagsAnnotation})
              .is_null())
        return;
      for (const bool mutating : {false, true}) {
        const kube::Result<Json> emptied =
            client.Patch(ConfigurationPath(name, mutating), kube::kMergePatch, {{"webhooks", nullptr}});
        if (!emptied && emptied.error().code != kube::kNotFound &&
            !(mutating && emptied.error().code == kube::kForbidden))
          spdlog::warn("{} keeps its webhooks: {}", controller::ClusterName(item.first), emptied.error().message);
      }
    };
    threads.emplace_back([empty] { Contained("an uninstall", empty); });
  }
}

}  // namespace fedquota::server
