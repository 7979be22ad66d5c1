#pragma once

#include <map>
#include <optional>
#include <string>

#include "controller/api.h"
#include "controller/counters.h"

namespace fedquota::controller {

inline kube::Resource BudgetViewResource() { return {"fedquota.io", "v1alpha1", "budgetviews"}; }

// Publishes each Budget's room in its namespaces, whose tenants may not read the Budget itself. One write to a tree
// outdates all its views, so a step rewrites only the few that have been out of date for longest.
class BudgetViews {
 public:
  BudgetViews(kube::Client client, service::Service& service, Counters& counters)
      : client_(std::move(client)), service_(service), counters_(counters) {}

  void Step(const std::stop_token& stop);

 private:
  using Key = std::pair<std::string, std::string>;  // a namespace and a Budget
  struct Written {
    std::string digest;
    Instant at;
    std::optional<kube::Error> refusal{};  // of its last write or delete
  };

  kube::Result<> List(const kube::Client& client);
  // Returns whether all are now up to date.
  kube::Result<bool> Publish(const kube::Client& client);
  static kube::Result<> Write(const kube::Client& client, const Key& key, Json view, const std::string& digest);
  // Notes what became of a write or a delete. It fails only if others would too.
  kube::Result<> Note(const Key& key, const kube::Result<>& result, const std::string& digest);
  static bool Rests(const Written& written);

  const kube::Client client_;
  service::Service& service_;
  Counters& counters_;
  std::map<Key, Written> written_;
  std::optional<uint64_t> settled_at_;  // the ledger's count of changes when all were last up to date
  Instant next_list_;
  bool served_ = false;
  Trouble trouble_{"publish the Budgets' room to their namespaces"};
};

}  // namespace fedquota::controller
