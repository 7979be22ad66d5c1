#pragma once

#include <map>
#include <memory>
#include <span>
#include <string>
#include <unordered_map>
#include <vector>

#include "quota/ledger/budget_forest.h"
#include "quota/ledger/namespace_accounts.h"

namespace fedquota::quota {

// What a crashed leader may have admitted in some namespaces together, of which nothing else is known.
struct UnknownWrites {
  std::vector<std::string> namespaces;
  Amounts amounts;
  bool only_pods = false;  // those on the control plane have become known

  bool operator==(const UnknownWrites&) const = default;
};

// The Budgets, the Flavors, and which namespaces are under them. Each such namespace has a meter, and the forests add
// the meters up.
//
// There is a forest of the stored Budgets and, while an edit is admitted but not yet seen, a second one with the edits.
// A write must fit both. They are made when they are next asked for, so a list of many Budgets makes one.
class Budgets {
 public:
  using AllAccounts = std::map<std::string, NamespaceAccounts>;

  struct Versions {
    std::vector<Object> all;  // the stored one, if `stored`, and then those that are admitted
    bool stored = false;
  };

  // Follows the entry of a Budget or a Namespace. Each returns the namespaces that have come under a Budget or left
  // the last.
  std::vector<std::string> SetBudget(const std::string& name, const Entry& entry, const AllAccounts& accounts);
  std::vector<std::string> SetNamespace(const std::string& name, const Entry& entry, const AllAccounts& accounts);
  // Returns whether the Flavors have changed.
  bool SetFlavor(const std::string& name, const Entry& entry, const AllAccounts& accounts);
  bool SetClassNames(Flavors::ClassNames names, const AllAccounts& accounts);

  // These follow a namespace's accounts, which have changed already.
  void Post(const std::string& ns, const Charge& before, const Charge& after);
  void Expose(const std::string& ns, const Outcomes& before, const Outcomes& after);
  void Recount(const std::string& ns, const AllAccounts& accounts);
  void SetUnknownWrites(std::vector<UnknownWrites> writes);
  // Makes changes() and reshapings() differ from all that `earlier` has given.
  void CountOnFrom(const Budgets& earlier);
  // For a reader that has only some namespaces: usage of each Budget's own that lies in the others.
  void SetUnseen(std::map<std::string, Amounts> unseen);

  // Whether some version of a Budget selects the namespace.
  bool Selects(const std::string& ns) const { return tenants_.contains(ns); }
  // Whether one of them can deny a write.
  bool Limits(const std::string& ns) const;
  // Whether a Budget might, since the namespace's labels are not known.
  bool Awaits(const std::string& ns) const;
  // Null unless it is selected.
  const Tenant* TenantOf(const std::string& ns) const;
  // The Budgets that the namespace belongs to, in either forest.
  std::vector<const BudgetForest::Node*> NodesOf(const std::string& ns) const;
  // Whether the two draw on the same room.
  bool ShareTree(const std::string& ns, const std::string& other) const;

  void Compare(const std::string& ns, const Outcomes& exposure, const Demand& demand, const ClaimForecast& claims,
               const Amounts& unknown, std::vector<Shortfall>& shortfalls) const;
  // The part of a charge that can be denied, by the meter's names.
  Amounts LimitedPart(const std::string& ns, const Charge& charge) const;
  // The least that is left of such a figure: in the namespace's trees, and under the limits for itself.
  Quantity SharedRoom(const std::string& ns, const std::string& measured) const;
  Quantity OwnRoom(const std::string& ns, const std::string& measured) const;

  const BudgetForest& stored() const { return *Forests().front(); }
  const std::map<std::string, Versions>& budgets() const { return budgets_; }
  const std::map<std::string, Versions>& namespaces() const { return namespaces_; }
  const std::shared_ptr<const Flavors>& flavors() const { return flavors_; }
  const std::vector<UnknownWrites>& unknown_writes() const { return unknown_; }
  const std::map<std::string, Amounts>& unseen() const { return unseen_; }
  // Grows with every change that a status may show.
  uint64_t changes() const { return changes_; }
  // The same for a change of the trees or of their namespaces.
  uint64_t reshapings() const { return reshapings_; }
  // The first thing that does not add up, if any.
  std::optional<std::string> BrokenInvariant(const AllAccounts& accounts) const;

 private:
  std::unique_ptr<BudgetForest> Grow(bool admitted) const;
  const std::vector<std::unique_ptr<BudgetForest>>& Forests() const;
  void Outdate();
  void HoldUnknownWrites(const std::string& ns, bool held);
  void UseFlavors(Flavors flavors, const AllAccounts& accounts);
  Account MeterOf(const std::string& ns, const AllAccounts& accounts) const;

  std::map<std::string, Versions> budgets_;
  std::map<std::string, Versions> namespaces_;
  std::map<std::string, Tenant> tenants_;
  std::shared_ptr<const Flavors> flavors_ = std::make_shared<const Flavors>();
  std::vector<UnknownWrites> unknown_;
  std::map<std::string, Amounts> unseen_;
  mutable std::vector<std::unique_ptr<BudgetForest>> forests_;  // empty until they are asked for
  uint64_t changes_ = 0;
  uint64_t reshapings_ = 0;
};

// Whether any version of a Budget selects any version of a namespace.
bool Selects(const Budgets::Versions& budget, const Budgets::Versions& ns);

}  // namespace fedquota::quota
