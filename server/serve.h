#pragma once

#include <chrono>
#include <optional>
#include <string>
#include <vector>

#include "controller/controller.h"
#include "controller/watch/mirrors.h"
#include "server/certificates/certificates.h"
#include "server/registration/registration.h"
#include "service/core.h"
#include "webhook/server.h"

namespace fedquota::server {

struct ServeOptions {
  std::string kubeconfig;
  std::string context;
  std::vector<std::string> members;  // NAME=KUBECONFIG
  bool discover_members = false;
  controller::MemberSecrets::Options member_secrets;
  std::optional<quota::PodMode> member_pods;  // for limits that do not say
  std::string host_deployment;                // NAMESPACE/NAME
  std::string data_dir;
  std::string webhook_address = ":8443";
  std::string metrics_address = ":8080";
  CertificateOptions tls;
  std::vector<std::string> client_names;
  std::string secret_file;
  bool metrics_require_token = false;

  // With a URL or a Service, the replicas keep the registration themselves.
  Registration registration;
  std::vector<std::string> member_urls;  // URL, or NAME=URL
  std::string member_owner;
  bool closes_only_limited = false;
  Duration register_delay = std::chrono::seconds(5);

  bool leader_elect = false;
  std::string ns;
  std::string advertise_address;
  std::string lease_name = "fedquota";
  Duration lease_duration = std::chrono::seconds(6);

  service::Options rules;
  bool no_status = false;
  size_t usage_series = 50'000;
  Duration watch_timeout = controller::Mirrors::Options().watch_timeout;
  Duration recount_interval = controller::Mirrors::Options().recount_interval;
  webhook::ServerLimits limits;
  std::optional<Duration> shutdown_delay;
  std::string log_format = "text";
  std::string log_level = "info";
};

// Runs until SIGTERM or SIGINT.
Result<> Serve(ServeOptions options);

// Uses the options that name clusters, and the registration's name.
Result<> RemoveRegistrations(ServeOptions options);

}  // namespace fedquota::server
