#pragma once

#include <optional>
#include <string>
#include <vector>

#include "cli/history/prometheus.h"
#include "controller/members/secrets.h"
#include "quota/model/pod_mode.h"

// The commands that ask a cluster a question, with the caller's own credentials. Each returns the exit code.
namespace fedquota::cli {

struct QueryOptions {
  std::string kubeconfig;
  std::string context;
  std::string as;
  std::vector<std::string> as_groups;
  std::vector<std::string> members;  // NAME=KUBECONFIG
  bool discover_members = false;
  controller::MemberSecrets::Options member_secrets;
  std::string cluster;  // of direct workloads
  std::optional<quota::PodMode> member_pods;
  std::string ns;  // empty for the command's default
  bool all_namespaces = false;
  std::string output = "table";
};

struct UsageOptions : QueryOptions {
  size_t top = 5;
  // These are for all namespaces.
  std::string resource;
  std::string budget;
  double above = 0;  // percent
  PrometheusOptions prometheus;
};

struct CheckOptions : QueryOptions {
  std::vector<std::string> inputs;
  std::vector<std::string> quota_files;  // stand in for the cluster
};

struct ExplainOptions : QueryOptions {
  std::vector<std::string> subject;  // KIND/NAME, or KIND and NAME
};

struct DoctorOptions : QueryOptions {
  // Who `serve` runs as.
  std::string service_account;  // NAMESPACE/NAME
  std::string user;
  std::vector<std::string> groups;
};

int RunUsage(const UsageOptions& options);
int RunCheck(const CheckOptions& options);
int RunExplain(const ExplainOptions& options);
int RunQueue(const QueryOptions& options);
int RunCompare(const QueryOptions& options);
int RunDevices(const QueryOptions& options);
int RunDoctor(const DoctorOptions& options);

}  // namespace fedquota::cli
