#include "server/serve.h"

#include <spdlog/spdlog.h>
#include <sys/resource.h>
#include <unistd.h>

#include <csignal>

#include "base/text.h"
#include "controller/shared_secret.h"
#include "server/probes.h"
#include "server/registrar.h"
#include "server/version.h"
#include "store/rocks_storage.h"
#include "webhook/reviewer.h"

namespace fedquota::server {
namespace {

using controller::Now;
using std::chrono::seconds;

constexpr int kWebhookThreads = 3;
// With replicas, each handover carries every hold, so their number bounds how long its write takes.
constexpr size_t kMaxReplicatedHolds = 2000;

Result<kube::Client> Connect(const std::string& kubeconfig, const std::string& context,
                             std::string& default_namespace) {
  return kube::LoadConfig(kubeconfig, context)
      .and_then([&](const kube::Config& config) {
        if (default_namespace.empty()) default_namespace = config.default_namespace;
        if (config.insecure)
          spdlog::warn("the certificate of {} is not verified, as its kubeconfig asks", config.server);
        return kube::Client::Connect(config);
      })
      .map_error([](const kube::Error& error) { return error.message; });
}

Result<controller::Clients> ConnectAll(ServeOptions& options) {
  const Result<kube::Client> control_plane = Connect(options.kubeconfig, options.context, options.ns);
  if (!control_plane) return Failure(control_plane.error());
  controller::Clients clients = {{"", *control_plane}};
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

Result<controller::Options> ControllerOptions(const ServeOptions& options) {
  controller::Options chosen{{std::chrono::ceil<seconds>(options.watch_timeout), options.recount_interval},
                             std::nullopt,
                             {options.ns, options.lease_name},
                             !options.no_status};
  if (!options.leader_elect) return chosen;
  const Result<webhook::Address> address = webhook::Address::Parse(options.advertise_address);
  if (!address || address->host.empty() || address->host == "0.0.0.0" || address->host == "::") {
    return Failure(
        "--leader-elect needs --advertise-addr HOST:PORT, where the other replicas reach this one's webhook");
  }
  std::array<char, 256> host{};
  gethostname(host.data(), host.size() - 1);
  chosen.election = {host.data() + ('_' + std::to_string(std::random_device{}())), options.advertise_address,
                     std::chrono::ceil<seconds>(options.lease_duration)};
  return chosen;
}

webhook::ReviewerOptions ReviewerOptions(const ServeOptions& options, const controller::Clients& clients,
                                         controller::Controller& controller, webhook::Forwarder* forwarder) {
  webhook::ReviewerOptions chosen;
  for (const auto& client : clients) chosen.members.insert(client.first);
  chosen.members.erase("");
  chosen.checks_clients = !options.tls.files.client_ca.empty();
  chosen.control_plane_names = {options.client_names.begin(), options.client_names.end()};
  chosen.on_decided = [&controller](const auto& object, const auto& verdict) { controller.Record(object, verdict); };
  chosen.audit = options.rules.audit;
  chosen.forwarder = forwarder;
  return chosen;
}

Result<std::unique_ptr<webhook::Server>> Listen(const std::string& flag, const std::string& address,
                                                webhook::ServerOptions options) {
  return webhook::Address::Parse(address)
      .and_then([&](webhook::Address parsed) {
        options.address = std::move(parsed);
        return webhook::Server::Listen(std::move(options));
      })
      .map_error([&](const std::string& cause) { return flag + ": " + cause; });
}

bool Registers(const ServeOptions& options) {
  return !options.registration.url.empty() || !options.registration.service.empty();
}

bool IsHost(const std::string& host) {
  return !host.empty() && std::all_of(host.begin(), host.end(), [](unsigned char letter) {
    return std::isalnum(letter) != 0 || letter == '.' || letter == '-' || letter == ':';
  });
}

// Checks the flags for certificates and registration against each other, and adds the hosts that are registered.
Result<CertificateOptions> ChooseCertificate(const ServeOptions& options) {
  CertificateOptions chosen = options.tls;
  const Result<std::vector<std::string>> hosts = HostsOf(options.registration);
  if (!hosts) return Failure(hosts.error());
  chosen.hosts.insert(chosen.hosts.end(), hosts->begin(), hosts->end());
  for (const std::string& host : chosen.hosts) {
    if (!IsHost(host)) return Failure(Quoted(host) + " is not a host name or an address");
  }
  if (!chosen.secret.empty() && chosen.hosts.empty()) {
    return Failure("--tls-secret needs --register-service, --register-url or --tls-host, to name the certificate");
  }
  if (Registers(options) && chosen.secret.empty() && chosen.ca_file.empty()) {
    return Failure("to register a certificate from files, give its CA with --tls-ca-file");
  }
  if (Registers(options) && !options.members.empty() && options.registration.url.empty()) {
    return Failure("members cannot reach --register-service; add --register-url for them");
  }
  return chosen;
}

std::jthread SharePeerKey(const kube::Client& client, const ServeOptions& options, webhook::Tls& tls) {
  const std::string name = options.lease_name + "-peer";
  const auto trouble =
      std::make_shared<controller::Trouble>("share Secret " + options.ns + '/' + name + " with the other replicas");
  return controller::Repeat(seconds(2), [&tls, &options, client, name, trouble](const std::stop_token& stop) {
    const kube::Result<controller::KeyPair> pair = controller::EnsurePeerKey(client.Until(stop), options.ns, name);
    const Result<> loaded = pair ? tls.SetPeerKey(pair->certificate, pair->key) : Result<>();
    if (!loaded) return trouble->Report(loaded.error());
    trouble->Check(pair, stop);
  });
}

// Blocks the signals that end the process in this thread and all that it starts, so that only sigwait gets them.
sigset_t PrepareProcess() {
  sigset_t signals;
  sigemptyset(&signals);
  sigaddset(&signals, SIGTERM);
  sigaddset(&signals, SIGINT);
  pthread_sigmask(SIG_BLOCK, &signals, nullptr);
  std::signal(SIGXFSZ, SIG_IGN);  // a failed write is handled where it happens
  rlimit files{};
  getrlimit(RLIMIT_NOFILE, &files);
  files.rlim_cur = files.rlim_max;
  setrlimit(RLIMIT_NOFILE, &files);
  return signals;
}

}  // namespace

Result<> Serve(ServeOptions options) {
  const sigset_t signals = PrepareProcess();
  const Result<controller::Clients> clients = ConnectAll(options);
  if (!clients) return Failure(clients.error());
  const Result<controller::Options> controller_options = ControllerOptions(options);
  if (!controller_options) return Failure(controller_options.error());
  const auto certificates = ChooseCertificate(options).and_then(
      [&](const CertificateOptions& chosen) { return Certificates::Start(chosen, clients->at(""), options.ns); });
  if (!certificates) return Failure(certificates.error());
  webhook::Tls& tls = (*certificates)->tls();
  const auto storage = store::OpenStorage(options.data_dir);
  if (!storage) return Failure(storage.error());

  service::Options& rules = options.rules;
  rules.election = controller_options->election;
  if (rules.election) rules.max_holds_per_namespace = std::min(rules.max_holds_per_namespace, kMaxReplicatedHolds);
  service::Service service(**storage, rules, Now());
  prometheus::Registry registry;
  webhook::Metrics metrics(registry);
  controller::Controller controller(*clients, service, *controller_options);
  const auto forwarder = options.leader_elect ? webhook::Forwarder::Start(tls) : nullptr;
  webhook::Reviewer reviewer(service, metrics, ReviewerOptions(options, *clients, controller, forwarder.get()));
  const auto reviews = Listen("--webhook-addr", options.webhook_address,
                              {{},
                               &tls,
                               [&](const auto& exchange) { reviewer.Handle(exchange); },
                               [&](int status) { metrics.CountRefusal(status); },
                               kWebhookThreads,
                               options.limits});
  if (!reviews) return Failure(reviews.error());
  std::atomic<bool> stopping = false;
  const Probes probes{service, options.leader_elect, controller, tls, **reviews, registry, stopping};
  const auto observers =
      Listen("--metrics-addr", options.metrics_address,
             {{},
              nullptr,
              [&](const auto& exchange) { exchange->Reply(probes.Answer(exchange->request().path)); },
              nullptr,
              2,
              {.body_bytes = 1024, .connections = 128}});
  if (!observers) return Failure(observers.error());
  std::optional<Registrar> registrar;
  if (Registers(options)) {
    registrar.emplace(
        *clients, registry,
        Registrar::Options{options.registration, options.register_delay, [&] { return !probes.NotReady(); },
                           [&] { return service.leadership.Leads(Now()); }, [&] { return (*certificates)->Bundle(); }});
  }
  const std::jthread peer_key = options.leader_elect ? SharePeerKey(clients->at(""), options, tls) : std::jthread();
  spdlog::info("fedquota {} takes reviews on port {} and serves metrics on port {}{}", kVersion, (*reviews)->port(),
               (*observers)->port(), rules.audit ? ", in audit mode" : "");

  int signal = 0;
  sigwait(&signals, &signal);
  spdlog::info("shutting down");
  stopping = true;
  // Reviews are still answered while the Service moves its traffic elsewhere.
  (*reviews)->Discourage();
  controller.Retire();
  std::this_thread::sleep_for(options.shutdown_delay.value_or(seconds(options.leader_elect ? 1 : 0)));
  (*reviews)->Drain(seconds(10));
  reviewer.Stop();
  return {};
}

Result<> RemoveRegistrations(ServeOptions options) {
  return ConnectAll(options).and_then(
      [&](const controller::Clients& clients) { return Unregister(clients, options.registration.name); });
}

}  // namespace fedquota::server
