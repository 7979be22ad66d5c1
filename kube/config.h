#pragma once

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "kube/error.h"

namespace fedquota::kube {

// A secret or a certificate, given inline or as a file. A file is read again as it rotates. With both,
// `data` stands in while the file is missing or empty.
struct Material {
  std::string data;
  std::string file;

  Result<std::string> Read() const;
  bool operator==(const Material&) const = default;
};

struct ExecPlugin {
  std::string api_version;
  std::string command;
  std::vector<std::string> args;
  std::map<std::string, std::string> env;
  bool wants_cluster = false;
  std::string cluster_config{};  // JSON that the cluster's entry has for the plugin
  std::string install_hint{};

  bool operator==(const ExecPlugin&) const = default;
};

// Who the server should take us for, if not for ourselves.
struct Impersonation {
  std::string user;
  std::string uid;
  std::vector<std::string> groups;
  std::map<std::string, std::vector<std::string>> extra;

  bool operator==(const Impersonation&) const = default;
};

// Where an API server is, and how to prove who we are to it.
struct Config {
  std::string server;
  std::string server_name;  // to verify the certificate against, if not the host
  std::string proxy;
  bool insecure = false;
  std::string default_namespace = "default";
  Material ca;
  Material certificate;
  Material key;
  Material token;
  std::optional<ExecPlugin> exec;
  Impersonation as;
  // Sent with every request. No name or value may have a control character.
  std::vector<std::pair<std::string, std::string>> headers;

  bool operator==(const Config&) const = default;
};

// Uses the first of: `path`, the files in $KUBECONFIG, ~/.kube/config, and the pod's service account.
// An empty `context` means the current one.
Result<Config> LoadConfig(const std::string& path, const std::string& context = "");

// The same without a `path`, and with the service account's files in `account_directory`.
Result<Config> FindConfig(const std::string& context, const std::string& account_directory);

// The pod's service account, with its files in `directory`.
Result<Config> InClusterConfig(const std::string& directory);

struct KubeconfigFile {
  std::string path;  // relative paths inside it start from its directory
  std::string text;
};

// As in kubectl, the first file to define a name wins.
Result<Config> ParseKubeconfigs(const std::vector<KubeconfigFile>& files, std::string context);

}  // namespace fedquota::kube
