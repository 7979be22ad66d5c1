#pragma once

#include <atomic>
#include <map>
#include <mutex>
#include <nlohmann/json.hpp>
#include <string>
#include <thread>
#include <vector>

#include "kube/client.h"

namespace fedquota::test {

// Follows the API server's own streams of bindings and claims, and notes every moment at which what is stored is over
// a limit. It uses nothing of the ledger or the reflector, and understands only whole numbers.
class OverrunChecker {
 public:
  struct Limits {
    std::map<std::string, int> cpu;  // by namespace; other namespaces are ignored
    int claims = 0;                  // in each of them
    int slots = 0;                   // of each device
  };

  // The namespaces must be empty still.
  OverrunChecker(const kube::Client& client, Limits limits);

  static int CpuOf(const nlohmann::json& binding);
  int Cpu(const std::string& ns) const;
  // A break in a stream is a finding too.
  std::vector<std::string> Findings() const;
  int events() const { return events_; }

 private:
  using Objects = std::map<std::string, std::map<std::string, nlohmann::json>>;  // by namespace and name

  std::jthread Follow(const kube::Client& client, const std::string& path, Objects& objects);
  void Take(const nlohmann::json& event, Objects& objects);
  int SumCpu(const std::string& ns) const;
  void CheckDevices(const std::string& when);

  const Limits limits_;
  std::atomic<int> events_ = 0;
  mutable std::mutex mutex_;  // guards the three below
  Objects bindings_;
  Objects claims_;
  std::vector<std::string> findings_;
  std::vector<std::jthread> followers_;
};

}  // namespace fedquota::test
