#pragma once

#include <atomic>
#include <map>
#include <mutex>
#include <nlohmann/json.hpp>
#include <string>
#include <thread>
#include <vector>

#include "kube/client.h"
#include "tests/support/budgets.h"

namespace fedquota::test {

// Follows the API server's own streams of Deployments, bindings, Works, claims, Budgets and namespaces, and notes every
// moment at which what is stored is over a limit. It uses nothing of the ledger or the reflector, and understands only
// whole numbers.
//
// The streams have no order between them, but share one etcd. So an event is taken once all have passed its revision.
class OverrunChecker {
 public:
  struct Limits {
    std::map<std::string, int> cpu;  // by namespace; other namespaces are ignored
    int claims = 0;                  // in each of them
    int slots = 0;                   // of each device
  };

  // The namespaces must be empty still, and those under Budgets must be made later, as the Budgets must. No write may
  // be in flight while either is edited.
  OverrunChecker(const kube::Client& client, Limits limits);

  // Every change up to this revision has been taken. It moves only when each kind is written, in any namespace.
  int64_t Horizon() const;
  int Cpu(const std::string& ns) const;
  int Claims(const std::string& ns) const;
  // A break in a stream is a finding too.
  std::vector<std::string> Findings() const;
  BudgetModel Budgets() const;
  int events() const { return events_; }

 private:
  using Json = nlohmann::json;
  struct Namespace {
    std::map<std::string, Json> deployments;  // each by name
    std::map<std::string, Json> bindings;
    std::map<std::string, Json> claims;
    std::map<std::string, Json> works;  // by their namespace and their binding's name

    int Cpu() const;
  };

  void Follow(const kube::Client& client, const std::string& path);
  void Receive(const std::string& path, const Json& event);
  void Take(const Json& event);
  void CheckDevices(const std::string& when);
  BudgetModel Model() const;
  void TakeEdit(const Json& event);
  void CheckBudgets(const std::string& when);

  const Limits limits_;
  std::atomic<int> events_ = 0;
  mutable std::mutex mutex_;                // guards all below but the followers
  std::map<std::string, int64_t> reached_;  // by path
  int64_t horizon_ = 0;
  std::map<int64_t, Json> early_;  // by revision
  std::map<std::string, Namespace> namespaces_;
  std::map<std::string, Json> budgets_;
  std::map<std::string, Json> labelled_;
  std::map<std::string, int> excused_;  // by how much the last edit of a Budget or a namespace left each bound passed
  std::vector<std::string> findings_;
  std::vector<std::jthread> followers_;
};

}  // namespace fedquota::test
