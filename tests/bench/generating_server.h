#pragma once

#include <atomic>
#include <string>
#include <thread>

#include "tests/bench/load.h"
#include "tests/support/paths.h"
#include "tests/support/process.h"

namespace fedquota::bench {

// Enough of an API server, over plain HTTP on loopback, to list more bindings than etcd would hold. It makes each page
// when it is asked for. Each namespace has a quota. Watches stay silent, and status writes are accepted and dropped.
class GeneratingServer {
 public:
  enum class Extra {
    kNone,
    kWorks,       // each binding has a Work
    kCountsPods,  // the quotas ask for the members' pods
    kIsMember,    // the server has `bindings` pods, in Deployments of ten, and no bindings
  };

  GeneratingServer(int bindings, int namespaces, Extra extra);

  Endpoint endpoint() const { return {port_, "", false}; }
  std::string kubeconfig() const { return dir_ / "kubeconfig"; }
  int bindings() const { return bindings_; }
  bool has_works() const { return extra_ == Extra::kWorks; }
  std::string NamespaceOf(int binding) const;

  // Ends the watch on bindings with a 410, which makes its client list them again.
  void ExpireWatch() { ++expiries_; }
  // Of bindings.
  int lists_begun() const { return lists_begun_; }
  int lists_ended() const { return lists_ended_; }
  int watches_begun() const { return watches_begun_; }
  // Waits until no status has been written for a second.
  void AwaitQuiet() const;

 private:
  void Accept(const std::stop_token& stop);
  void Serve(const test::Socket& socket, const std::stop_token& stop);
  void Watch(const test::Socket& socket, const std::string& request, const std::stop_token& stop);
  // Returns whether there is such a thing.
  bool Answer(const std::string& request, std::string& body);
  bool AnswerAsMember(const std::string& request, std::string& body) const;

  const int bindings_;
  const int namespaces_;
  const Extra extra_;
  const int port_ = test::FreePort();
  const test::Socket listener_ = test::Socket::Listen(port_);
  test::TempDir dir_;
  std::atomic<int> expiries_ = 0;
  std::atomic<int> lists_begun_ = 0;
  std::atomic<int> lists_ended_ = 0;
  std::atomic<int> watches_begun_ = 0;
  std::atomic<int> status_writes_ = 0;
  std::jthread acceptor_;
};

}  // namespace fedquota::bench
