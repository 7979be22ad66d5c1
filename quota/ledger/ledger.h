#pragma once

#include <functional>
#include <map>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "quota/ledger/budgets.h"
#include "quota/ledger/catalog.h"
#include "quota/ledger/hold_space.h"
#include "quota/ledger/namespace_accounts.h"
#include "quota/ledger/pending_releases.h"
#include "quota/ledger/pod_modes.h"
#include "quota/ledger/roster.h"
#include "quota/ledger/stuck_works.h"
#include "quota/ledger/tables.h"

namespace fedquota::quota {

// Entries, holds and accounts. Every change to an entry goes through Put, which keeps the three in step. Entries
// without holds stay in the store, so memory does not grow with the number of workloads.
//
// It has no lock, reads no clock, and knows nothing of watches or replicas. Its changes reach the store when the owner
// flushes the rows.
class Ledger {
 public:
  // Reads the store. Check rows.error() afterwards.
  Ledger(Rows& rows, Instant now);
  // Reads it again. Holds that the store has lost are kept.
  void Reload(Instant now);

  Entry Get(const EntryKey& key) const;
  // The version of an object that was last admitted, or else the stored one.
  std::optional<Object> Latest(const Source& source, const std::string& ns, const std::string& name) const;
  // The stored version of an object that a list has shown, after that has been completed as Observe would.
  std::optional<Object> StoredVersionOf(Object& listed) const;
  // Completes an object with what depends on others: its mode, what it refers to, its earlier version, its devices and
  // its pod.
  void Resolve(Object& object, const Entry& entry) const;
  // The workloads that take their size from the object of this entry.
  const std::set<EntryKey>& ReferrersOf(const EntryKey& key) const;

  // Takes a stored version, or its deletion. Returns the version that it replaces.
  std::optional<Object> Observe(Object version, bool deleted, Instant now);

  // Adds a hold, or renews its twin. Returns its id.
  uint64_t AddHold(const EntryKey& key, const Entry& entry, Hold hold);
  // The same for a hold that was made elsewhere or earlier, unless what is stored has ended it.
  void Adopt(Hold hold);
  // Returns whether there were any.
  bool DropHolds(const EntryKey& key, const std::function<bool(const Hold&)>& drop);
  // Undoes one AddHold, whose write was refused after all.
  void Withdraw(const EntryKey& key, uint64_t hold_id);
  // Stop waiting for Karmada to rewrite one cluster's Work, or all of an entry's. They then count as they are. A copy
  // that is being evicted is waited for as long as that takes.
  void EndLag(const EntryKey& key, const std::string& cluster);
  void ExpireLags(const EntryKey& key, Instant now);
  // The entries that have lags, and since when.
  const std::map<EntryKey, Instant>& lagging() const { return lagging_; }

  // Carries changed modes to up to `limit` entries, and returns whether all have theirs. Call it only once the quotas,
  // Budgets and namespaces are known. Where there can be no members, every mode is off.
  bool FollowPodModes(bool has_members, size_t limit);
  // Whether an admitted or stored change of its limits has yet to reach the mode of all its entries.
  bool PodModeIsChanging(const std::string& ns) const;
  // Whether its stored limits have pods reviewed, also if its PodMode has yet to follow them.
  bool ReviewsPods(const std::string& ns) const;
  const PodModes& pod_modes() const { return pod_modes_; }
  // Until this is called with some, every member is taken to be guarded.
  void SetGuarded(const std::optional<Guarded>& guarded);
  const Guarded* guarded() const { return guarded_ ? &*guarded_ : nullptr; }
  const std::map<NamespaceAndCluster, Charge>& unpaid() const { return unpaid_; }
  // Grows each time that an entry's pods come to use more than it has paid for.
  uint64_t unpaid_rises() const { return unpaid_rises_; }

  // Replaces what is held for the writes of crashed leaders.
  void SetUnknownWrites(std::vector<UnknownWrites> writes);
  void SetUnseen(std::map<std::string, Amounts> unseen) { budgets_.SetUnseen(std::move(unseen)); }

  // Whether a quota or a Budget can deny a write in the namespace. Where none can, there is no room to protect.
  bool Limited(const std::string& ns) const { return AccountsOf(ns).Limited() || budgets_.Limits(ns); }
  // Whether its workloads' holds go into a handover. Unlike Limited, it does not depend on the shape of a tree.
  bool HandsOver(const std::string& ns) const { return AccountsOf(ns).Limited() || budgets_.Selects(ns); }
  const Budgets& budgets() const { return budgets_; }

  const NamespaceAccounts& AccountsOf(const std::string& ns) const;
  const std::map<std::string, NamespaceAccounts>& namespaces() const { return namespaces_; }
  const std::map<EntryKey, Entry>& entries_with_holds() const { return with_holds_; }
  const HoldSpace& hold_space() const { return hold_space_; }
  const Catalog& catalog() const { return catalog_; }
  Steering& steering() { return catalog_.steering(); }
  const PendingReleases& releases() const { return releases_; }
  PendingReleases& releases() { return releases_; }
  const Roster& roster() const { return roster_; }
  Roster& roster() { return roster_; }
  const StuckWorks& stuck_works() const { return stuck_works_; }
  StuckWorks& stuck_works() { return stuck_works_; }
  Rows& rows() const { return tables_.rows(); }

  // The ids of the holds that have ended since this was last asked.
  std::vector<uint64_t> TakeEndedHolds() { return std::exchange(ended_, {}); }
  // The namespaces whose quotas may need a status write. Whoever writes them takes them out.
  std::set<std::string>& changed() { return changed_; }

  // Adds up the next `limit` entries or namespaces, and repairs the totals. At the end it returns how many figures were
  // wrong.
  std::optional<int> RecountStep(size_t limit);
  // Whether more was taken from a total than it had, since the last recount.
  bool overdrawn() const { return overdrawn_; }
  // The first thing that does not add up, if any. It reads the whole store.
  std::optional<std::string> BrokenInvariant() const;

 private:
  struct Recount {
    std::string cursor;                  // the last entry that was added
    bool added = false;                  // all of them
    std::optional<std::string> checked;  // the last namespace that was compared
    std::map<std::string, Charge> sums;  // of the entries up to the cursor, kept current
    int wrong = 0;
  };

  void Put(const EntryKey& key, const Entry& before, Entry after);
  void Post(const std::string& ns, const Charge& before, const Charge& after);
  void PutHolds(const EntryKey& key, const Entry& before, Entry& after);
  void Index(const EntryKey& key, const Entry& before, const Entry& after);
  void Enrol(const EntryKey& key, const Entry& after);
  void IndexBudgets(const Object& object, const Entry& after);
  void FollowFlavors();
  void EndLags(const EntryKey& key, const std::function<bool(const std::string& cluster)>& ends);
  void FollowLags(const EntryKey& key, const Entry& before, const Entry& after, Instant now);
  void ResolveClaimsOf(const std::string& cluster, const std::string& device_class, Instant now);
  void ResolveAgain(const PoolKey& pool, Instant now);

  void PriceByReference(Object& object, const Entry& entry) const;
  void IndexReferences(const EntryKey& key, const Entry& before, const Entry& after);
  void RepriceReferrers(const EntryKey& key);
  std::optional<Charge> CostOfPodOf(const Object& claim) const;
  void CreditPod(Object& claim, const Entry& entry) const;
  void CreditPodAgain(const Catalog::PodName& pod);

  std::optional<Object> ObservePod(Object version, bool deleted, Instant now);
  void SetPodMode(const EntryKey& key);
  void DoubtPodModes(const Object& changed, const Entry& after);
  PodMode AskedPodMode(const std::string& ns, bool admitted) const;
  void PostUnpaid(const std::string& ns, const Charge& before, const Charge& after);
  std::optional<std::string> BrokenSumOfPods() const;
  void AddUpEntries(size_t limit);
  bool CompareNextTotals();

  Tables tables_;
  PodModes pod_modes_;
  std::optional<Guarded> guarded_;
  std::map<NamespaceAndCluster, Charge> unpaid_;
  uint64_t unpaid_rises_ = 0;
  std::map<std::string, NamespaceAccounts> namespaces_;
  std::map<EntryKey, Entry> with_holds_;
  std::map<EntryKey, Instant> lagging_;
  HoldSpace hold_space_;
  Catalog catalog_;
  Budgets budgets_;
  Roster roster_;
  PendingReleases releases_;
  StuckWorks stuck_works_;
  std::map<EntryKey, std::set<EntryKey>> referrers_;  // by the entry that they refer to
  Instant latest_;  // of the times that it has been told, for changes that follow from another
  uint64_t last_hold_id_ = 0;
  std::vector<uint64_t> ended_;
  std::set<std::string> changed_;
  std::optional<Recount> recount_;
  bool overdrawn_ = false;
};

}  // namespace fedquota::quota
