#pragma once

#include <mutex>
#include <regex>
#include <string>
#include <vector>

#include "tests/support/cluster.h"
#include "tests/support/relay.h"

namespace fedquota::test {

// A TLS proxy in front of an API server. A fault strikes the requests whose first line, such as "GET /api HTTP/1.1",
// has a match for its pattern, until Heal.
class FaultProxy {
 public:
  explicit FaultProxy(const Cluster& cluster);

  // The flags that send a fedquota through it.
  Arguments Flags() const { return {"--kubeconfig", kubeconfig()}; }
  std::string kubeconfig() const { return dir_ / "kubeconfig"; }

  // Answers with this status and a page of its own, as a load balancer does.
  void Fail(const std::string& pattern, int status) { Add(pattern, status); }
  // Keeps the request from the server.
  void Stall(const std::string& pattern) { Add(pattern, kNoAnswer); }
  // Sends the headers of a success, and then nothing.
  void Mute(const std::string& pattern) { Add(pattern, kHeadersOnly); }
  // Every request takes this much longer, as over a long distance.
  void Delay(std::chrono::milliseconds delay) { delay_ = delay; }
  void Heal();
  // Closes the present connections, so that every watch asks again.
  void Cut() { relay_.Cut(); }
  // How many requests the faults have struck.
  int struck() const { return struck_; }

 private:
  static constexpr int kNoAnswer = 0;
  static constexpr int kHeadersOnly = 200;

  void Add(const std::string& pattern, int status);
  std::optional<int> FaultFor(const std::string& line) const;
  bool Pass(const std::string& bytes, const Socket& caller, const std::stop_token& stop);

  TempDir dir_;
  mutable std::mutex mutex_;  // guards faults_
  std::vector<std::pair<std::regex, int>> faults_;
  std::atomic<int> struck_ = 0;
  std::atomic<std::chrono::milliseconds> delay_{};
  Relay relay_;
};

}  // namespace fedquota::test
