#pragma once

#include <map>
#include <nlohmann/json.hpp>
#include <set>
#include <string>

#include "controller/publish/reconciler.h"

namespace fedquota::controller {

inline kube::Resource BudgetViewResource() { return {"fedquota.io", "v1alpha1", "budgetviews"}; }

// Publishes each Budget's room and line in its namespaces, whose tenants may not read the Budget itself. One write to a
// tree outdates all its views, so those of the other Budgets are rewritten at a slower rate. Step waits for the API,
// and one thread calls it.
class BudgetViews {
 public:
  explicit BudgetViews(Publishing& publishing);
  void Step(const std::stop_token& stop);

 private:
  using Key = std::pair<std::string, std::string>;  // a namespace and a Budget

  kube::Result<> List(const kube::Client& client);
  // What one step has worked out of a Budget.
  struct Made {
    Json view;
    std::vector<service::Dispatch::Place> places;
    std::map<quota::EntryKey, Json> listings{};
  };

  Json ViewFor(const Key& key);
  ApiWrite Plan(const Key& key);
  kube::Result<> Counted(kube::Result<> result);

  Publishing& publishing_;
  service::Reports::Cursor changed_;
  service::Reports::Cursor reshaped_;
  std::set<Key> wanted_;
  std::map<Key, std::string> stored_;      // with their digests
  std::map<std::string, Made> this_step_;  // by Budget
  bool outdated_ = false;                  // any view may be
  Instant next_rewrites_;
  Instant next_list_;
  bool served_ = false;
  FailureLog list_failures_{"list the Budgets' views"};
  Reconciler<Key> viewers_;
  Reconciler<Key> own_changes_;
  Reconciler<Key> rewrites_;
};

}  // namespace fedquota::controller
