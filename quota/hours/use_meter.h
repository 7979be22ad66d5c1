#pragma once

#include <array>
#include <map>
#include <memory>
#include <set>
#include <string>
#include <vector>

#include "quota/ledger/ledger.h"

namespace fedquota::quota {

// What all Budgets use at one moment.
using FleetUse = std::vector<std::shared_ptr<const BudgetUse>>;

// Follows what each Budget uses, at a cost that goes by what has changed.
class UseMeter {
 public:
  explicit UseMeter(const Ledger& ledger);

  // Looks at a few of the changes, and returns whether there are more.
  bool Step();
  // As of the last Step that has had no more to do. The same pointer stands for the same figures.
  const std::shared_ptr<const FleetUse>& fleet() const { return fleet_; }
  // Null if there is no such Budget.
  const BudgetUse* Find(const std::string& budget) const;

  // What some pods of a namespace add to each Budget over it.
  std::vector<BudgetUse> Apportion(const std::string& ns, const Charge& use) const;

 private:
  struct Share {
    Amounts use;
    std::vector<std::pair<std::string, bool>> budgets;  // each with whether the namespace is its own
    std::string billed{};                               // the first of its own
  };
  struct Sums {
    Amounts own;
    Amounts all;
    Amounts repeated;
  };

  Share ShareOf(const std::string& ns, const Charge& use) const;
  BudgetUse UseOf(const BudgetNode& node, const Sums& sums) const;
  void Follow(const std::string& ns);
  void Refresh(const std::string& budget);

  const Ledger& ledger_;
  std::array<Cursor<std::string>, 3> changes_;
  std::set<std::string> changed_namespaces_;
  std::set<std::string> changed_budgets_;
  std::map<std::string, Share> shares_;  // by namespace
  std::map<std::string, Sums> sums_;     // by Budget
  std::map<std::string, std::shared_ptr<const BudgetUse>> budgets_;
  bool outdated_ = false;
  std::shared_ptr<const FleetUse> fleet_ = std::make_shared<const FleetUse>();
};

}  // namespace fedquota::quota
