#pragma once

#include <thread>

#include "tests/support/cluster.h"
#include "tests/support/socket.h"

namespace fedquota::test {

// Stands in for Karmada's aggregated API server, behind the control plane's real aggregator, which authenticates and
// authorizes each call. Clusters are kept in a CRD of another version. A call to clusters/NAME/proxy goes to the
// Cluster's apiEndpoint with the token of its impersonatorSecretRef, and acts there as the caller, as in Karmada.
class ClusterApi {
 public:
  explicit ClusterApi(const Cluster& control_plane);

 private:
  void Accept(const std::stop_token& stop) const;
  void Serve(const Socket& caller, const std::stop_token& stop) const;
  kube::Result<kube::Config> RouteTo(const std::string& member) const;

  const Cluster& api_;
  const int port_ = FreePort();
  const Socket listener_ = Socket::Listen(port_);
  std::jthread acceptor_;
};

}  // namespace fedquota::test
