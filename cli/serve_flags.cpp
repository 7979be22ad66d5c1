#include <spdlog/spdlog.h>

#include <CLI/CLI.hpp>

#include "base/time.h"
#include "cli/commands.h"
#include "cli/terminal.h"
#include "server/logging.h"
#include "server/serve.h"
#include "server/setup.h"

namespace fedquota::cli {
namespace {

using server::CertificateOptions;
using server::ServeOptions;
using std::chrono::seconds;

int RunServe(const ServeOptions& options) {
  server::ConfigureLogging(options.log_format, options.log_level);
  const Result<> served = server::Serve(options);
  if (!served) spdlog::error("{}", served.error());
  return served ? kSuccess : kFailure;
}

int RunUnregister(const ServeOptions& options) {
  server::ConfigureLogging(options.log_format, options.log_level);
  const Result<> removed = server::RemoveRegistrations(options);
  return removed ? kSuccess : Fail(removed.error());
}

template <typename Target>
CLI::Option* AddDuration(CLI::App& command, const std::string& flag, Target& target, seconds least,
                         const std::string& help) {
  const auto set = [&target, flag, least](const std::string& text) {
    const Result<Duration> duration = ParseDuration(text);
    if (!duration) throw CLI::ValidationError(flag, duration.error());
    if (*duration < least) throw CLI::ValidationError(flag, "must be at least " + std::to_string(least.count()) + "s");
    target = *duration;
  };
  CLI::Option* option = command.add_option_function<std::string>(flag, set, help)->type_name("DURATION");
  if constexpr (std::same_as<Target, Duration>) {
    option->default_str(std::to_string(std::chrono::ceil<seconds>(target).count()) + "s");
  }
  return option;
}

std::string NotEmpty(const std::string& name) { return name.empty() ? "must not be empty" : ""; }

void AddClusterFlags(CLI::App& command, ServeOptions& options, const std::string& member_help) {
  command
      .add_option("--kubeconfig", options.kubeconfig,
                  "The control plane; else $KUBECONFIG, ~/.kube/config, the pod's service account")
      ->type_name("FILE");
  command.add_option("--context", options.context, "The kubeconfig's context to use")->type_name("NAME");
  command.add_option("--member", options.members, member_help)->type_name("NAME=KUBECONFIG");
  command.add_flag("--discover-members", options.discover_members,
                   "The same for each of Karmada's Cluster objects, through its cluster proxy");
  AddMemberSecretsFlags(command, options.member_secrets);
}

void AddConnectionFlags(CLI::App& serve, ServeOptions& options) {
  AddClusterFlags(serve, options, "A member cluster whose pods and claims count; repeatable");
  AddMemberPodsFlag(serve, options.member_pods,
                    "For limits that have no such annotation; count, or enforce without Karmada");
  serve
      .add_option("--host-deployment", options.host_deployment,
                  "Empty the registrations on stopping, if this Deployment is being deleted")
      ->check(
          [](const std::string& name) { return name.find('/') == std::string::npos ? "must be NAMESPACE/NAME" : ""; })
      ->type_name("NAMESPACE/NAME");
  serve.add_option("--data-dir", options.data_dir, "Where the ledger is kept")->required()->type_name("DIR");
  serve.add_option("--webhook-addr", options.webhook_address, "Where reviews are taken, over HTTPS")
      ->capture_default_str()
      ->type_name("HOST:PORT");
  serve.add_option("--metrics-addr", options.metrics_address, "Where /metrics, /healthz and /readyz are served")
      ->capture_default_str()
      ->type_name("HOST:PORT");
  serve.add_flag("--metrics-require-token", options.metrics_require_token,
                 "On loopback too, /metrics needs HTTPS and a token");
  serve
      .add_option("--webhook-secret-file", options.secret_file,
                  "Secrets of registrations made by hand, one on each line; reloaded when it changes")
      ->type_name("FILE");
}

void AddCertificateFlags(CLI::App& serve, ServeOptions& options) {
  CertificateOptions& tls = options.tls;
  CLI::Option* file =
      serve.add_option("--tls-cert-file", tls.files.certificate, "The serving certificate; reloaded when it changes")
          ->type_name("FILE");
  file->needs(serve.add_option("--tls-key-file", tls.files.key, "Its key")->needs(file)->type_name("FILE"));
  serve.add_option("--tls-ca-file", tls.ca_file, "Its CA, to register; reloaded when it changes")
      ->needs(file)
      ->type_name("FILE");
  CLI::Option* secret =
      serve.add_option("--tls-secret", tls.secret, "Issue and renew the certificate, in this Secret in --namespace")
          ->excludes(file)
          ->type_name("NAME");
  serve.add_option("--tls-host", tls.hosts, "A name or address to certify, besides those registered; repeatable")
      ->needs(secret)
      ->type_name("HOST");
  AddDuration(serve, "--tls-lifetime", tls.lifetime, seconds(10), "How long an issued certificate lasts; at most 8760h")
      ->needs(secret);
  CLI::Option* client_ca =
      serve.add_option("--client-ca-file", tls.files.client_ca, "Admit only callers with a certificate from this CA")
          ->type_name("FILE");
  serve
      .add_option("--client-name", options.client_names,
                  "Admit only this common name for the control plane; repeatable")
      ->needs(client_ca)
      ->type_name("NAME");
}

void AddRegistrationFlags(CLI::App& serve, ServeOptions& options) {
  server::Registration& registration = options.registration;
  serve
      .add_option("--register-url", registration.url,
                  "Keep the webhook registered at this URL, by default on each --member too")
      ->type_name("https://HOST:PORT");
  serve
      .add_option("--register-service", registration.service, "Keep it registered at this Service of the control plane")
      ->type_name("NAMESPACE/NAME[:PORT]");
  serve
      .add_option("--register-member-url", options.member_urls, "The URL for members, or for the one named; repeatable")
      ->type_name("[NAME=]https://HOST:PORT");
  serve
      .add_option("--register-member-owner", options.member_owner,
                  "A ClusterRole on each discovered member, with which its registration is deleted")
      ->type_name("NAME");
  serve
      .add_option("--register-name", registration.name, "The ValidatingWebhookConfiguration to fill in; it must exist")
      ->capture_default_str()
      ->type_name("NAME");
  serve.add_option("--register-kind", registration.extra_resources, "Also judge this resource at apply; repeatable")
      ->type_name("RESOURCE.GROUP");
  serve
      .add_option("--register-exempt-namespace", registration.exempt_namespaces,
                  "Never review this namespace; repeatable")
      ->type_name("NAME");
  serve.add_flag("--register-fail-open", registration.fail_open, "Let writes through while fedquota is down");
  serve.add_flag("--register-fail-open-unlimited", options.closes_only_limited,
                 "The same, only in namespaces that have no quota and no Budget");
  AddDuration(serve, "--register-delay", options.register_delay, seconds(0), "How long to be ready before registering");
}

void AddReplicaFlags(CLI::App& serve, ServeOptions& options) {
  serve.add_flag("--leader-elect", options.leader_elect, "Run as one of several replicas");
  serve
      .add_option("--namespace", options.ns,
                  "Where the replicas keep their Lease, ConfigMap and Secret; else the kubeconfig's")
      ->type_name("NAME");
  serve.add_option("--advertise-addr", options.advertise_address, "Where other replicas reach this one's webhook")
      ->type_name("HOST:PORT");
  serve.add_option("--lease-name", options.lease_name, "Names the Lease, and starts the names of the other two")
      ->capture_default_str()
      ->type_name("NAME");
  AddDuration(serve, "--lease-duration", options.lease_duration, seconds(2),
              "How long a silent leader keeps its Lease");
  AddDuration(serve, "--shutdown-delay", options.shutdown_delay, seconds(0),
              "How long to go on answering after SIGTERM; 1s with replicas, else 0");
}

void AddRuleFlags(CLI::App& serve, ServeOptions& options) {
  serve.add_flag("--audit", options.rules.audit, "Admit everything; warn of and count what would be refused");
  serve.add_flag("--no-status", options.no_status, "Leave the quotas' status to Karmada, while it still enforces");
  AddDuration(serve, "--write-window", options.rules.write_window, seconds(1),
              "How long an admitted write can still land; unsafe below 60s");
  AddDuration(serve, "--promise-ttl", options.rules.promise_ttl, seconds(1),
              "How long an applied template keeps its room without a binding");
  AddDuration(serve, "--recount-interval", options.recount_interval, seconds(1),
              "How often to compare everything with a list and repair drift");
  AddDuration(serve, "--watch-timeout", options.watch_timeout, seconds(1),
              "The longest that one watch lasts; one that outlives it is dead");
  serve
      .add_option("--usage-series", options.usage_series,
                  "The most series of usage in the metrics, for reports; 0 for none")
      ->capture_default_str()
      ->check(CLI::Range(0, 10'000'000).description(""))
      ->type_name("N");
  serve
      .add_option("--max-holds", options.rules.max_holds_per_namespace,
                  "Unconfirmed writes in one namespace; at most 2000 with replicas")
      ->capture_default_str()
      ->check(CLI::Range(1, 10'000'000).description(""))
      ->type_name("N");
  AddDuration(serve, "--queue-patience", options.rules.queue.patience, seconds(0),
              "How long smaller workloads may pass one that waits");
  serve.add_option("--max-waiting", options.rules.queue.max_waiting, "Workloads that wait in one namespace")
      ->capture_default_str()
      ->check(CLI::Range(1, 100'000).description(""))
      ->type_name("N");
  serve.add_flag_callback(
      "--no-wake", [&options] { options.rules.queue.wakes = false; },
      "Leave refused bindings and Works to Karmada's own retries");
  serve.add_option("--max-connections", options.limits.connections, "Connections to the webhook")
      ->capture_default_str()
      ->check(CLI::Range(1, 100'000).description(""))
      ->type_name("N");
}

void AddSetupCommand(CLI::App& app, Action& action) {
  const auto options = std::make_shared<server::SetupOptions>();
  ServeOptions& clusters = options->clusters;
  CLI::App& command =
      *app.add_subcommand("setup", "Put fedquota's account into Karmada's API server; the chart's hook runs it");
  AddClusterFlags(command, clusters, "With --remove, also unregister from this member; repeatable");
  command.get_option("--kubeconfig")->description("The host cluster; else $KUBECONFIG, the pod's service account");
  command
      .add_option("--admin-secret", options->admin_secrets,
                  "The Secret with Karmada's admin kubeconfig; of several, the first that exists")
      ->required()
      ->type_name("NAMESPACE/NAME");
  command.add_option("--server", options->server, "Karmada's API server, if not as in that kubeconfig")
      ->type_name("URL");
  command.add_option("-f,--filename", options->manifests, "What to apply there")->required()->type_name("FILE");
  command.add_option("--secret", options->secret, "The Secret on the host that gets the account's kubeconfig")
      ->required()
      ->type_name("NAME");
  command.add_option("--namespace", clusters.ns, "Of that Secret; else the kubeconfig's")->type_name("NAME");
  command.add_flag("--remove", options->remove, "Unregister, and delete all but namespaces and CRDs");
  command.add_option("--name", clusters.registration.name, "The webhook configurations to unregister")
      ->capture_default_str()
      ->check(NotEmpty)
      ->type_name("NAME");
  command.callback([&action, options] {
    action = [options] {
      server::ConfigureLogging(options->clusters.log_format, options->clusters.log_level);
      const Result<> done = server::SetUp(*options);
      return done ? kSuccess : Fail(done.error());
    };
  });
}

void AddUnregisterCommand(CLI::App& app, Action& action) {
  const auto options = std::make_shared<ServeOptions>();
  CLI::App& command = *app.add_subcommand(
      "unregister", "Remove the webhooks' registrations, which ends enforcement, and release what waits");
  AddClusterFlags(command, *options, "Also remove it from this member cluster; repeatable");
  command.add_option("--name", options->registration.name, "The ValidatingWebhookConfiguration")
      ->capture_default_str()
      ->check(NotEmpty)
      ->type_name("NAME");
  command.callback([&action, options] { action = [options] { return RunUnregister(*options); }; });
}

}  // namespace

void AddMemberSecretsFlags(CLI::App& command, controller::MemberSecrets::Options& secrets) {
  command
      .add_option("--member-secrets", secrets.ns,
                  "The same for each cluster Secret of Argo CD, Cluster API or Flux there")
      ->check([](const std::string& ns) { return IsSimpleName(ns) ? "" : "must be the name of a namespace"; })
      ->type_name("NAMESPACE");
  command
      .add_option("--member-secret-command", secrets.commands, "A credential plugin that those may name; repeatable")
      ->allow_extra_args(false)
      ->type_name("COMMAND");
}

void AddMemberPodsFlag(CLI::App& command, std::optional<quota::PodMode>& mode, const std::string& help) {
  command
      .add_option_function<std::string>(
          "--member-pods", [&mode](const std::string& name) { mode = quota::PodModeNamed(name); }, help)
      ->check(CLI::IsMember({"off", "count", "enforce"}));
}

void AddServeCommand(CLI::App& app, Action& action) {
  const auto options = std::make_shared<ServeOptions>();
  CLI::App& serve = *app.add_subcommand("serve", "Run the controller and the admission webhook");
  AddConnectionFlags(serve, *options);
  AddCertificateFlags(serve, *options);
  AddRegistrationFlags(serve, *options);
  AddReplicaFlags(serve, *options);
  AddRuleFlags(serve, *options);
  serve.add_option("--log-format", options->log_format, "How the log is written")
      ->capture_default_str()
      ->check(CLI::IsMember({"text", "json"}));
  serve.add_option("--log-level", options->log_level, "The least that is logged")
      ->capture_default_str()
      ->check(CLI::IsMember({"debug", "info", "warn", "error"}));
  serve.callback([&action, options] {
    const CertificateOptions& tls = options->tls;
    if (tls.files.certificate.empty() && tls.secret.empty())
      throw CLI::RequiredError("--tls-cert-file or --tls-secret");
    if (tls.lifetime > std::chrono::days(365)) throw CLI::ValidationError("--tls-lifetime", "must be at most 8760h");
    action = [options] { return RunServe(*options); };
  });
  AddUnregisterCommand(app, action);
  AddSetupCommand(app, action);
}

}  // namespace fedquota::cli
