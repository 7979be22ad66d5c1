#include "server/registrar.h"

#include <prometheus/gauge.h>
#include <spdlog/spdlog.h>

#include <nlohmann/json.hpp>

#include "base/base64.h"
#include "base/text.h"
#include "controller/dispatcher.h"

namespace fedquota::server {
namespace {

using controller::Now;
using std::chrono::seconds;

std::string PathOf(const std::string& name, bool mutating) {
  return kube::Resource{"admissionregistration.k8s.io", "v1",
                        mutating ? "mutatingwebhookconfigurations" : "validatingwebhookconfigurations"}
      .Path("", name);
}

std::string HostOfUrl(std::string_view url) {
  url.remove_prefix(std::string_view("https://").size());
  if (url.starts_with('[')) return std::string(url.substr(1, url.find(']') - 1));
  return std::string(url.substr(0, url.find_first_of(":/")));
}

// One cluster's configuration. The mutating one has no gauge, and an install may be without it.
class Keeper {
 public:
  Keeper(const std::string& cluster, kube::Client client, prometheus::Gauge* registered, Registrar::Options options)
      : client_(std::move(client)),
        registered_(registered),
        options_(std::move(options)),
        trouble_("register the webhook with " + controller::ClusterName(cluster)) {
    options_.registration.member = cluster;
    if (!cluster.empty()) options_.registration.service.clear();
  }

  void Step(const std::stop_token& stop) {
    if (!options_.ready()) {
      ready_since_.reset();
    } else if (!ready_since_) {
      ready_since_ = Now();
    }
    trouble_.Check(Keep(client_.Until(stop).Within(seconds(5))), stop);
  }

 private:
  kube::Result<> Keep(const kube::Client& client) {
    webhook::Registration& registration = options_.registration;
    const bool mutating = registered_ == nullptr;
    const kube::Result<Json> stored = client.Get(PathOf(registration.name, mutating));
    if (mutating && !stored && (stored.error().code == kube::kNotFound || stored.error().code == kube::kForbidden))
      return {};
    if (!stored && stored.error().code != kube::kNotFound) return kube::Failure(stored.error());
    if (!mutating) registered_->Set(stored && !ItemsAt(*stored, {"webhooks"}).empty() ? 1 : 0);
    if (!stored) {
      return kube::Failure("there is no ValidatingWebhookConfiguration " + registration.name +
                           " to fill in, so nothing is enforced; install the chart there again");
    }
    const std::string bundle = ToBase64(options_.bundle());
    if (!ready_since_ || Now() - *ready_since_ < options_.delay || !options_.leading() || bundle.empty()) return {};
    const std::string version = TextAt(*stored, {"metadata", "resourceVersion"});
    if (version == written_version_ && bundle == registration.ca_base64) return {};

    written_version_.clear();
    registration.ca_base64 = bundle;
    const Result<Json> wanted =
        mutating ? webhook::BuildMutatingRegistration(registration) : webhook::BuildRegistration(registration);
    if (!wanted) return kube::Failure(wanted.error());
    const kube::Result<Json> written =
        client.Patch(PathOf(registration.name, mutating), kube::kMergePatch, {{"webhooks", At(*wanted, {"webhooks"})}});
    if (!written) return kube::Failure(written.error());
    written_version_ = TextAt(*written, {"metadata", "resourceVersion"});
    if (!mutating) registered_->Set(1);
    if (written_version_ != version) {
      spdlog::info("registered the {}webhook with {}", mutating ? "mutating " : "",
                   controller::ClusterName(registration.member));
    }
    return {};
  }

  kube::Client client_;
  prometheus::Gauge* const registered_;
  Registrar::Options options_;
  controller::Trouble trouble_;
  std::optional<Instant> ready_since_;
  std::string written_version_;
};

}  // namespace

Result<std::vector<std::string>> HostsOf(const webhook::Registration& registration) {
  std::vector<std::string> hosts;
  if (!registration.service.empty()) {
    const Result<Json> built = webhook::BuildRegistration(registration);
    if (!built) return Failure(built.error());
    const Json& service = At(ItemsAt(*built, {"webhooks"}).front(), {"clientConfig", "service"});
    hosts.push_back(TextAt(service, {"name"}) + '.' + TextAt(service, {"namespace"}) + ".svc");
  }
  if (!registration.url.empty()) {
    webhook::Registration by_url = registration;
    by_url.service.clear();
    if (const Result<Json> built = webhook::BuildRegistration(by_url); !built) {
      return Failure(built.error());
    }
    hosts.push_back(HostOfUrl(registration.url));
  }
  return hosts;
}

Registrar::Registrar(const controller::Clients& clients, prometheus::Registry& registry, const Options& options) {
  auto& registered = prometheus::BuildGauge()
                         .Name("fedquota_registered")
                         .Help("1 while a cluster has the webhook registered.")
                         .Register(registry);
  for (const auto& [cluster, client] : clients) {
    prometheus::Gauge& gauge = registered.Add({{"cluster", cluster.empty() ? "control-plane" : cluster}});
    const auto keeper = std::make_shared<Keeper>(cluster, client, &gauge, options);
    const auto mutating = cluster.empty() ? std::make_shared<Keeper>(cluster, client, nullptr, options) : nullptr;
    threads_.push_back(controller::Repeat(seconds(2), [keeper, mutating](const std::stop_token& stop) {
      if (mutating) mutating->Step(stop);
      keeper->Step(stop);
    }));
  }
}

Result<> Unregister(const controller::Clients& clients, const std::string& name) {
  std::vector<std::string> failures;
  for (const auto& [cluster, client] : clients) {
    const kube::Result<> deleted = client.Within(seconds(10)).Delete(PathOf(name, false));
    if (deleted) {
      spdlog::info("{} no longer has ValidatingWebhookConfiguration {}", controller::ClusterName(cluster), name);
    } else {
      failures.push_back("cannot unregister from " + controller::ClusterName(cluster) + ": " + deleted.error().message);
    }
  }
  // An account from before the queue may do neither, and has parked nothing.
  const kube::Client& control_plane = clients.at("");
  const kube::Result<> deleted = control_plane.Within(seconds(10)).Delete(PathOf(name, true));
  if (!deleted && deleted.error().code == kube::kForbidden) {
    spdlog::warn("nothing that waits in a queue is released: {}", deleted.error().message);
  } else if (const kube::Result<int> released = deleted.and_then([&] { return controller::ReleaseAll(control_plane); });
             !released) {
    failures.push_back("cannot release the parked bindings: " + released.error().message);
  } else if (*released > 0) {
    spdlog::info("released {} parked bindings", *released);
  }
  if (!failures.empty()) return Failure(Join(failures, "; "));
  return {};
}

}  // namespace fedquota::server
