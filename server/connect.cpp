#include "server/connect.h"

#include <spdlog/spdlog.h>

#include "base/text.h"
#include "server/registrar.h"

namespace fedquota::server {

Result<kube::Client> Connect(const std::string& kubeconfig, const std::string& context,
                             std::string& default_namespace) {
  const auto load = [kubeconfig, context] { return kube::LoadConfig(kubeconfig, context); };
  return load()
      .and_then([&](const kube::Config& config) {
        if (default_namespace.empty()) default_namespace = config.default_namespace;
        if (config.insecure)
          spdlog::warn("the certificate of {} is not verified, as its kubeconfig asks", config.server);
        return kube::Client::Follow(load);
      })
      .map_error([](const kube::Error& error) { return error.message; });
}

Result<controller::Clients> WithMembers(const kube::Client& control_plane, ServeOptions& options) {
  controller::Clients clients = {{"", control_plane}};
  for (const std::string& member : options.members) {
    const size_t equals = member.find('=');
    const std::string name = member.substr(0, equals);
    if (equals == std::string::npos || equals + 1 == member.size() || !IsSimpleName(name)) {
      return Failure("--member " + Quoted(member) + " must be NAME=KUBECONFIG, with the cluster's name in Karmada");
    }
    const Result<kube::Client> client = Connect(member.substr(equals + 1), "", options.ns);
    if (!client) return Failure("member " + name + ": " + client.error());
    if (!clients.emplace(name, *client).second) return Failure("--member " + name + " is given twice");
  }
  return clients;
}

Result<> UnregisterEverywhere(const kube::Client& control_plane, ServeOptions& options) {
  return WithMembers(control_plane, options).and_then([&](const controller::Clients& given) -> Result<> {
    controller::Members members(given, options.discover_members);
    const kube::Result<> discovered = members.Refresh({});
    Result<> removed = Unregister(members.Callable(), options.registration.name);
    if (removed && !discovered) return Failure("cannot discover the members: " + discovered.error().message);
    return removed;
  });
}

}  // namespace fedquota::server
