#pragma once

#include <map>
#include <nlohmann/json.hpp>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "cli/query/connection.h"
#include "cli/query/what_if.h"
#include "controller/api.h"
#include "controller/watch/pod_tracer.h"
#include "kube/discovery.h"

namespace fedquota::cli {

using GroupKind = std::pair<std::string, std::string>;

// What the caller may read of the API servers, in a ledger like the one that `serve` keeps, so that every answer
// follows the same rules. It has no holds: those are known only to the running server.
class Snapshot {
 public:
  // Without this the snapshot holds only what is Put.
  kube::Result<> Connect(const QueryOptions& options);

  // Workloads are priced by the scripts, and quotas' keys go by the served resources, so these come first.
  kube::Result<> ReadScripts();
  // Reads a namespace, or all for "": Budgets, quotas, bindings, what those bind, Works, the `kinds`, and claims and
  // pods where they count. Failing to read the quotas is an error. Anything else that is forbidden is a gap.
  kube::Result<> ReadNamespace(const std::string& ns, std::set<GroupKind> kinds = {});
  // Call it after the last ReadNamespace. Unless all were read, the Budgets' status stands in for the others.
  void EstimateOtherNamespaces();
  // Makes a namespace known, if it is not, with no label but its name.
  void AssumeNamespace(const std::string& ns);
  // Reads what orders the queue: the priorities and, for one namespace, what is published of its team's line.
  kube::Result<> ReadQueue(bool all_namespaces);
  // Reads every cluster's slices and classes, once.
  kube::Result<> ReadHardware(bool notes_gaps = true);
  // Reads the devices, and the claims of all namespaces or, if that is forbidden, of `fallback`.
  kube::Result<> ReadDevices(const std::string& fallback);
  // Shows each object of a kind as it is, with its type. Returns false if the list is forbidden.
  kube::Result<bool> ListWhole(const GroupKind& kind, const std::string& ns,
                               const std::function<void(const Json&)>& visit, const std::string& cluster = "");

  void Put(const quota::Object& object);
  // Makes ReadNamespace read what this quota or Budget counts, although it is not stored.
  void Foresee(const quota::Object& quota);

  // Where the control plane or a member serves a kind, if it does.
  kube::Result<std::optional<quota::Source>> Find(const GroupKind& kind, const std::string& cluster = "");
  // Whether a kind has a rule or a script.
  bool Prices(const GroupKind& kind) const;
  quota::Reading Read(const quota::Source& source, const Json& json) const;
  // Where an object that another refers to is looked for before the cluster. `served` stands in for discovery.
  void PreferToFind(decltype(quota::ReadContext::find) find, std::shared_ptr<const quota::ServedResources> served);

  WhatIf& ledger() { return ledger_; }
  const Connection& connection() const { return connection_; }
  const controller::Clients& clients() const { return connection_.clients(); }
  const kube::Client& client() const { return clients().at(""); }
  const std::string& ns() const { return connection_.ns(); }
  // The entries that may have a charge, by namespace.
  const std::map<std::string, std::set<quota::EntryKey>>& consumers() const { return consumers_; }
  // The kinds that the bindings name, and whether Karmada has found pods in them.
  const std::map<GroupKind, bool>& bound_kinds() const { return bound_kinds_; }
  // A quota's status as it is stored.
  quota::QuotaStatus StoredStatus(const std::string& ns, const std::string& quota);

  // For one who may not list Budgets: the figures of each that its namespaces were shown, by name.
  const std::map<std::string, Json>& budget_views() const { return budget_views_; }
  // The `queue` of the view of the namespace's line, or null.
  const Json& team_queue() const { return team_queue_; }
  bool has_priorities() const { return has_priorities_; }
  // What could not be read, each with its effect on the answer.
  const std::vector<std::string>& gaps() const { return gaps_; }
  // False if a gap is known to hide something that has a charge.
  bool complete() const { return complete_; }
  // Whether the members' pods have been read.
  bool has_pods() const { return has_pods_; }
  // False if Works may not be listed, as for most tenants.
  bool has_works() const { return has_works_; }
  void WarnOfGaps() const;

 private:
  void FindGuardedMembers();
  // Returns false if the list is forbidden.
  kube::Result<bool> List(const quota::Source& source, const std::string& ns);
  kube::Result<> ListOrNote(const quota::Source& source, const std::string& ns, const std::string& effect);
  kube::Result<> ReadBudgets(const std::string& ns);
  // Returns false if the namespace has no views that may be read.
  kube::Result<bool> ReadBudgetViews(const std::string& ns);
  kube::Result<> ReadClaims(const std::string& ns);
  kube::Result<> ReadPods(const std::string& ns);
  kube::Result<> ReadDirect(const std::string& cluster, const std::string& ns);
  void ReadMembersNamespaces(const std::string& ns);
  bool HasExtendedClass() const;
  void ReadFleet();
  quota::ReadContext Around() const;
  void Index(quota::Object object);
  void Note(const quota::Source& source, const std::string& ns, const std::string& effect);

  WhatIf ledger_;
  controller::PodTracer tracer_;
  quota::ReadContext given_;
  mutable std::map<std::string, std::optional<quota::Object>> referred_;  // by path
  Connection connection_;
  std::map<std::string, kube::Discovery> discovery_;  // by cluster
  std::map<std::string, std::set<quota::EntryKey>> consumers_;
  std::map<GroupKind, bool> bound_kinds_;
  std::vector<std::string> gaps_;
  bool complete_ = true;
  Json team_queue_;
  bool has_priorities_ = false;
  bool fleet_read_ = false;
  bool has_works_ = true;
  bool has_pods_ = false;
  bool scripts_hidden_ = false;
  bool hardware_read_ = false;
  bool budgets_read_ = false;
  bool budgets_hidden_ = false;
  std::map<std::string, Json> budget_views_;
  std::map<std::string, std::set<std::string>> viewers_;  // by Budget
  bool has_budgets_ = false;
  std::set<std::string> namespaces_read_;
  bool claims_limited_ = false;
  bool extended_limited_ = false;
};

}  // namespace fedquota::cli
