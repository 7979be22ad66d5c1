#pragma once

#include <memory>
#include <optional>
#include <string>

#include "kube/client.h"
#include "tests/support/objects.h"
#include "tests/support/paths.h"
#include "tests/support/process.h"

namespace fedquota::test {

// A real etcd on loopback. Several API servers can share it.
class Etcd {
 public:
  Etcd() { Start(); }

  void Start();
  void Kill() { process_.reset(); }
  int port() const { return port_; }
  std::string data_dir() const { return dir_ / "etcd"; }

 private:
  TempDir dir_;
  const int port_ = FreePort();
  const int peer_port_ = FreePort();
  std::optional<Process> process_;
};

// What an API server said. The code is 200 for any success, and 0 if there was no answer.
struct Answer {
  int code = 0;
  std::string message;
  Json object;
};

// Someone who calls an API server.
class User {
 public:
  explicit User(const std::string& kubeconfig_text) { Connect(kubeconfig_text); }

  // Objects are found by their own apiVersion, kind, namespace and name.
  Answer Create(const Json& object, const std::string& query = "") const;
  Answer Get(const Json& object) const;
  Answer Replace(const Json& object, const std::string& subresource = "") const;
  Answer Patch(const Json& object, const Json& merge_patch, const std::string& subresource = "") const;
  Answer Delete(const Json& object) const;
  // All objects of the same kind in the same namespace.
  std::vector<Json> List(const Json& like) const;
  Outcome Kubectl(const Arguments& arguments, const std::string& input = "") const;

  const kube::Client& client() const { return *client_; }
  const TempDir& dir() const { return dir_; }
  std::string kubeconfig() const { return dir_ / "kubeconfig"; }

 protected:
  User() = default;
  void Connect(const std::string& kubeconfig_text);

  TempDir dir_;
  std::optional<kube::Client> client_;
};

// A real kube-apiserver on loopback, reached as an administrator. If it cannot be started, that throws.
class Cluster : public User {
 public:
  Cluster(const Etcd& etcd, std::string name, Arguments flags = {});

  void Start();
  void Kill() { process_.reset(); }
  // Karmada's own, from the directory in FEDQUOTA_KARMADA_CRDS, or else our stand-ins.
  void InstallKarmadaCrds() const;
  void InstallBudgetCrds() const;
  void InstallCrd(const Json& crd) const;
  // Has the aggregator send Karmada's Cluster API to a TLS server on this port, and waits until it does.
  void AggregateClusterApi(int port) const;
  void StartScheduler();
  // `names` lists controllers of kube-controller-manager, separated by commas.
  void StartControllers(const std::string& names);
  void StopControllers() { controllers_.reset(); }

  // A kubeconfig for this server with another token, or by way of another port.
  std::string KubeconfigText(const std::string& token = "", int port = 0) const;
  // Creates a ServiceAccount if need be, and returns a new token of it.
  std::string TokenFor(const std::string& ns, const std::string& account) const;

  // Self-signed for 127.0.0.1. The tests' webhooks use it too.
  std::string certificate() const { return dir_ / "tls.crt"; }
  std::string key() const { return dir_ / "tls.key"; }
  int port() const { return port_; }

 private:
  const std::string name_;
  const Arguments flags_;
  const int etcd_port_;
  const int port_ = FreePort();
  std::optional<Process> process_;
  std::optional<Process> scheduler_;
  std::optional<Process> controllers_;
};

// The command line of scripts/lib/component.
Arguments Component(const Arguments& arguments);

std::string PathOf(const Json& object, bool collection = false);
Json InNamespace(Json object, const std::string& ns);
std::string Substituted(std::string text, const Strings& replacements);
// Throws unless it succeeded, for set-up.
Json Must(const Answer& answer);

}  // namespace fedquota::test
