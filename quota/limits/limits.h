#pragma once

#include <list>
#include <map>
#include <memory>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "quota/limits/budget_forest.h"
#include "quota/limits/runs.h"
#include "quota/model/feed.h"
#include "quota/model/timesheet.h"

namespace fedquota::quota {

// Room that writes may have taken in some namespaces together, of which nothing else is known.
struct UnknownWrites {
  std::vector<std::string> namespaces;
  Amounts amounts;
  bool only_pods = false;  // the writes on the control plane have become known

  bool operator==(const UnknownWrites&) const = default;
};

// What is known of one namespace.
struct NamespaceState {
  Totals totals;
  std::map<std::string, Versions> by_cluster;  // the versions of the Namespace object
  Versioned<Namespace> labels;                 // those that count: the hub's, and the members' if the hub has none
  std::map<std::string, Versioned<QuotaSpec>> quotas;
  std::set<std::string> candidates;  // the Budgets of which any version selects any version of the labels
  // The meters of the quotas by name, and then the meter of the Budgets. That one joins its trees when they are made.
  mutable std::list<Meter> meters;
  Runs runs;

  bool OnHub() const { return by_cluster.contains("") && by_cluster.at("").stored; }
  bool InUse() const {
    return !totals.confirmed.empty() || !totals.exposures.empty() || !meters.empty() || !runs.all().empty();
  }
};

// Everything that bounds a namespace, as trees of nodes with their usage. A write must fit every version of each.
//
// The trees of Budgets are made when they are next asked for, so a list of many Budgets makes them once.
class Limits {
 public:
  // The least that is left of one figure: under the limits of one namespace alone, and under those that it shares.
  struct Room {
    Quantity own = Quantity::MaxLimit();
    Quantity shared = Quantity::MaxLimit();
  };

  explicit Limits(std::shared_ptr<Feed> feed) : feed_(std::move(feed)) {}

  // These are in observe.cpp. Observe takes the versions of any object, and ignores those that set no limit. It
  // returns the namespaces for which Protects may have changed.
  std::vector<std::string> Observe(const Object& object, Versions versions);
  void SetClassNames(Flavors::ClassNames names);
  void SetReport(const MemberReport* before, const MemberReport* after);
  void SetUnknownWrites(std::vector<UnknownWrites> writes);
  // For a reader that has only some namespaces: usage of each Budget's own that lies in the others.
  void SetUnseen(std::map<std::string, Amounts> unseen);
  // For a reader that has only some of each namespace's objects: the quotas count what their stored status says.
  void TrustQuotaStatus();
  // Grants and periods go by this time, in seconds since 1970.
  void SetTime(int64_t seconds);
  // Where the hours that are spent come from. Without a timesheet, the Budgets' stored status stands in.
  void SetTimesheet(const Timesheet* timesheet);
  // What a Budget's status is to show of time. It changes only here, so a status is not rewritten at every look.
  void ShowPast(const std::string& budget, PastUse past);
  void SetRun(const EntryKey& key, std::optional<ActiveRun> run);

  // These replace one entry's confirmed charge, and what the entry can come to, which is empty if it has no holds.
  // Both return false if they would take out more than was there: the totals have drifted.
  [[nodiscard]] bool Post(const std::string& ns, const Charge& before, const Charge& after);
  [[nodiscard]] bool Expose(const EntryKey& key, Outcomes exposure);

  // Each limit that a write to an entry would pass. `charge` is the entry's as it was posted.
  std::vector<Shortfall> Compare(const EntryKey& key, const Charge& charge, const Demand& demand) const;
  const std::list<Meter>& MetersOf(const std::string& ns) const;
  std::vector<Membership> MembershipsOf(const std::string& ns) const;
  // The nodes among those that are Budgets.
  std::vector<const Node*> BudgetsOf(const std::string& ns) const;
  // A limit that bounds the namespace, directly or from above, or else null.
  const Node* Find(const std::string& ns, const LimitId& id) const;
  std::vector<const Terms*> TermsOf(const std::string& ns) const;
  // Whether a limit can deny a write. Where none can, there is no room to protect.
  bool Denies(const std::string& ns) const;
  // The same, or whether a Budget selects the namespace. Unlike Denies, this does not depend on the shape of a tree.
  bool Protects(const std::string& ns) const;
  // Whether room may be taken back in a tree that the namespace is in.
  bool Reclaims(const std::string& ns) const;
  // The same, or whether work is taken back there when hours are spent.
  bool TakesBack(const std::string& ns) const;
  // The shortest maxRunTime of the namespace's stored limits that enforce.
  std::optional<int64_t> MaxRunTimeOf(const std::string& ns) const;
  // Whether a Budget might deny, since the namespace's labels are not known.
  bool Awaits(const std::string& ns) const;
  // Whether the two draw on the same room.
  bool ShareTree(const std::string& ns, const std::string& other) const;
  // The part of a charge that can be denied, and the room for such a figure.
  Amounts LimitedPart(const std::string& ns, const Charge& charge) const;
  Room RoomOf(const std::string& ns, const std::string& measured) const;
  // What the namespace's limits ask of the members' pods together, and the most that any stored Budget asks.
  PodMode PodModeOf(const std::string& ns, bool with_admitted) const;
  PodMode StrongestOfBudgets() const { return pod_modes_.empty() ? PodMode::kOff : *pod_modes_.rbegin(); }

  // The accounts that a version of a quota would have, with today's usage. This visits each entry that has holds.
  std::vector<Account> Preview(const Object& quota) const;
  // Null if there is no such quota or Budget.
  const Versions* VersionsOf(const LimitId& id) const;
  const MemberReport* ReportFor(const LimitId& slice) const;
  const NamespaceState& StateOf(const std::string& ns) const;
  const std::map<std::string, NamespaceState>& namespaces() const { return namespaces_; }
  const std::map<std::string, Versioned<Budget>>& budgets() const { return budgets_; }
  const std::map<std::string, Versioned<Grant>>& grants() const { return grants_; }
  int64_t seconds() const { return seconds_; }
  const Timesheet* timesheet() const { return timesheet_; }
  // Whether any version of a Budget has hours.
  bool has_hours() const { return !with_hours_.empty(); }
  // What was last shown, or else what the Budget's stored status says.
  const PastUse& PastOf(const std::string& budget) const;
  // The namespaces that have runs.
  const std::set<std::string>& running() const { return running_; }
  const BudgetForest& stored_budgets() const { return *Forests().front(); }
  const std::shared_ptr<const Flavors>& flavors() const { return flavors_; }
  const std::vector<UnknownWrites>& unknown_writes() const { return unknown_; }
  const std::map<std::string, Amounts>& unseen() const { return unseen_; }

  // The first figure that differs from what the same objects and totals come to afresh, if any.
  std::optional<std::string> BrokenInvariant() const;

 private:
  const std::vector<std::unique_ptr<BudgetForest>>& Forests() const;
  void DropForests();
  void SetQuota(const std::string& ns, const std::string& name, Versioned<QuotaSpec> versions);
  std::vector<std::string> SetBudget(const std::string& name, Versioned<Budget> versions);
  void SetGrant(const std::string& name, Versioned<Grant> versions);
  void SetNamespace(const std::string& name, Versioned<Namespace> labels);
  void SetFlavors(Flavors flavors);
  std::list<Meter> OpenQuota(const Object& quota, bool stored) const;
  void HoldUnknownWrites(const UnknownWrites& writes, bool held, bool only_budgets = false) const;
  template <typename Change>
  void ChangeMemberships(const std::string& ns, Change change);
  void ForgetIfUnused(const std::string& ns);

  std::shared_ptr<Feed> feed_;
  std::map<std::string, NamespaceState> namespaces_;
  std::map<std::string, Versioned<Budget>> budgets_;
  std::set<std::string> reclaiming_;  // the Budgets of which any version takes room back
  std::set<std::string> with_hours_;
  std::map<std::string, Versioned<Grant>> grants_;
  int64_t seconds_ = 0;
  const Timesheet* timesheet_ = nullptr;
  std::map<std::string, PastUse> shown_;
  std::set<std::string> running_;
  std::multiset<PodMode> pod_modes_;  // of the stored Budgets
  std::shared_ptr<const Flavors> flavors_ = std::make_shared<const Flavors>();
  std::map<LimitId, MemberReport> reports_;
  std::vector<UnknownWrites> unknown_;
  std::map<std::string, Amounts> unseen_;
  // The stored Budgets and Grants, and then with the first admitted version of each, the second, and so on.
  mutable std::vector<std::unique_ptr<BudgetForest>> forests_;
};

// Whether any version of a Budget selects any version of a namespace.
bool Selects(const Versioned<Budget>& budget, const Versioned<Namespace>& ns);

}  // namespace fedquota::quota
