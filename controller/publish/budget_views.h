#pragma once

#include <map>
#include <nlohmann/json.hpp>
#include <set>
#include <string>

#include "controller/publish/reconciler.h"

namespace fedquota::controller {

inline kube::Resource BudgetViewResource() { return {"fedquota.io", "v1alpha1", "budgetviews"}; }

// Publishes each Budget's room in its namespaces, whose tenants may not read the Budget itself. One write to a tree
// outdates all its views, so those are rewritten at a slower rate than views are made and deleted. Step waits for the
// API, and one thread calls it.
class BudgetViews {
 public:
  explicit BudgetViews(Publishing& publishing);
  void Step(const std::stop_token& stop);

 private:
  using Key = std::pair<std::string, std::string>;  // a namespace and a Budget

  kube::Result<> List(const kube::Client& client);
  ApiWrite Plan(const Key& key);
  kube::Result<> Counted(kube::Result<> result);

  Publishing& publishing_;
  service::Reports::Cursor changed_;
  service::Reports::Cursor reshaped_;
  std::set<Key> wanted_;
  std::map<Key, std::string> stored_;                              // with their digests
  std::map<std::string, std::pair<Json, std::string>> this_step_;  // by Budget: its view, with the digest
  Instant next_list_;
  bool served_ = false;
  FailureLog list_failures_{"list the Budgets' views"};
  Reconciler<Key> viewers_;
  Reconciler<Key> rewrites_;
};

}  // namespace fedquota::controller
