#pragma once

#include <deque>
#include <functional>
#include <map>
#include <memory>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "quota/consumer/consumer.h"
#include "quota/ledger/catalog.h"
#include "quota/ledger/expected_room.h"
#include "quota/ledger/hold_space.h"
#include "quota/ledger/place_sums.h"
#include "quota/ledger/pod_modes.h"
#include "quota/limits/limits.h"
#include "quota/storage/tables.h"

namespace fedquota::quota {

// Entries, their holds, and the totals that the limits go by. Every change to an entry goes through Put, which keeps
// the store, the limits and the indexes in step, and publishes the change on the feed. Entries without holds stay in
// the store, so memory does not grow with the number of workloads.
//
// The ledger has no lock and reads no clock. Its changes reach the store when its owner flushes the rows.
class Ledger {
 public:
  using MakeConsumers = Consumers (*)();

  // Reads the store. Check rows.error() afterwards.
  Ledger(Rows& rows, MakeConsumers make_consumers, Instant now, std::shared_ptr<Feed> feed = std::make_shared<Feed>());
  // Reads the store again. Reload keeps the holds that the store has lost, and Reset keeps nothing but the feed.
  void Reload(Instant now);
  void Reset(Instant now);

  Entry Get(const EntryKey& key) const;
  // The version of an object that was last admitted, or else the stored one.
  std::optional<Object> Latest(const Source& source, const std::string& ns, const std::string& name) const;
  // The stored version of an object that a list has shown, after that has been completed as Observe would.
  std::optional<Object> StoredVersionOf(Object& listed) const;
  // Completes an object with what depends on others: its mode, what it refers to, its earlier version, its devices and
  // its pod.
  void Resolve(Object& object, const Entry& entry) const;
  // Notes in a member's pod whether its root is a direct workload, and so which entry the pod is in. `stored` is the
  // pod's stored version, if it has one.
  void FindEntryOfPod(Object& pod, const std::optional<Object>& stored) const;
  std::vector<EntryKey> WorkloadsOf(const std::string& ns) const { return tables_.WorkloadsOf(ns); }
  // The workloads that take their size from the object of this entry.
  const std::set<EntryKey>& ReferrersOf(const EntryKey& key) const;

  // Takes a stored version, or its deletion. Returns the version that it replaces.
  std::optional<Object> Observe(Object version, bool deleted, Instant now);

  // Adds a hold to an entry as it still is, or renews the hold's twin. Returns its id.
  uint64_t AddHold(const EntryKey& key, const Entry& entry, Hold hold);
  // The same for a hold that was made elsewhere or earlier, unless what is stored has ended it.
  void Adopt(Hold hold);
  // Returns whether there were any.
  bool DropHolds(const EntryKey& key, const std::function<bool(const Hold&)>& drop);
  // Undoes one AddHold, whose write was refused after all.
  void Withdraw(const EntryKey& key, uint64_t hold_id);
  void SetUnknownWrites(std::vector<UnknownWrites> writes) { limits_.SetUnknownWrites(std::move(writes)); }
  void TrustQuotaStatus() { limits_.TrustQuotaStatus(); }
  void SetUnseen(std::map<std::string, Amounts> unseen) { limits_.SetUnseen(std::move(unseen)); }

  // These take the verdicts on writes. `entry` is the write's, as it still is.
  void NoteAdmitted(const EntryKey& key, const Object& write) { consumers_.Of(key).NoteAdmitted(write); }
  void NoteRefused(const EntryKey& key, const Entry& entry, const Object& write, bool for_room, Instant now);
  void NoteRefused(const Holder& claim, const DeviceRefusal& refusal, Instant now) {
    catalog_.steering().NoteRefusal(claim, refusal, now);
  }
  // An object is about to go or shrink, and free room in `ns`. `object` has its last revision.
  void ExpectRoom(const std::string& ns, const Object& object, Instant now) { expected_room_.Expect(ns, object, now); }

  // These stop waiting for copies to be rewritten: those on some clusters, or those that are overdue.
  void EndLags(const EntryKey& key, const std::set<std::string>& clusters);
  void ExpireLags(const EntryKey& key, Instant now);
  // Forgets the expected room and the refusals that are too old to matter.
  void Expire(Instant now);
  // The time in seconds since 1970, for all that is compared with a time which an object states.
  void SetTime(int64_t seconds) { limits_.SetTime(seconds); }
  void SetTimesheet(const Timesheet* timesheet) { limits_.SetTimesheet(timesheet); }
  void ShowPast(const std::string& budget, PastUse past) { limits_.ShowPast(budget, std::move(past)); }
  // Stops counting pods that are past their grace period and copies on lost clusters. It looks at up to `limit` of
  // them, and returns whether it has done with all.
  bool WriteOff(size_t limit);
  std::vector<Taint> PlanTaints(const std::string& cluster, Instant now) {
    return catalog_.steering().Plan(cluster, catalog_.inventory(), now);
  }

  // Carries changed modes to up to `limit` entries, and returns whether all have theirs. Call it only once the quotas,
  // Budgets and namespaces are known. Where there can be no members, every mode is off.
  bool FollowPodModes(bool has_members, size_t limit);
  // Whether an admitted or stored change of a namespace's limits has yet to reach the mode of all its entries.
  bool PodModeIsChanging(const std::string& ns) const;
  // Whether a namespace's stored limits have pods reviewed, also if its PodMode has yet to follow them.
  bool ReviewsPods(const std::string& ns) const;
  PodMode StrongestPodMode() const { return std::max(pod_modes_.Strongest(), limits_.StrongestOfBudgets()); }
  // Until this is called with some, every member is taken to be guarded.
  void SetGuarded(const std::optional<Guarded>& guarded);

  // These are in ledger_use.cpp. The use of a namespace is what its pods request while they have a node. Where its
  // pods are not followed, and for all that is not a pod, it is the charge.
  Charge UseOf(const std::string& ns) const;
  // The members whose pods the ledger has as they are.
  void SetFollowed(std::set<std::string> members);
  const std::set<std::string>& followed() const { return followed_; }
  // A search for all use by pods under Budgets that the objects show from some time on.
  struct RunSearch {
    int64_t since = 0;
    Instant until;                // from then on, the ledger has shown all use
    std::vector<Object> ended{};  // members' pods that have ended, which the ledger does not keep
    std::vector<PastRun> found{};
    std::optional<std::string> entry_cursor = "";
    std::string pod_cursor{};
  };
  // Looks at up to `limit` more objects, and returns whether it has done with all.
  bool FindRuns(RunSearch& search, size_t limit) const;

  // Adds up the next `limit` entries or namespaces, and repairs the totals. At the end it returns how many figures were
  // wrong.
  std::optional<int> RecountStep(size_t limit);
  // The first thing that does not add up, if any. This reads the whole store.
  std::optional<std::string> BrokenInvariant() const;

  const Feed& feed() const { return *feed_; }
  const Limits& limits() const { return limits_; }
  const Consumer& ConsumerOf(const EntryKey& key) const { return consumers_.Of(key); }
  const Catalog& catalog() const { return catalog_; }
  const ExpectedRoom& expected_room() const { return expected_room_; }
  const HoldSpace& hold_space() const { return hold_space_; }
  const PodModes& pod_modes() const { return pod_modes_; }
  const Guarded* guarded() const { return guarded_ ? &*guarded_ : nullptr; }
  const std::map<EntryKey, Entry>& entries_with_holds() const { return with_holds_; }
  // The entries that have lags, and since when.
  const std::map<EntryKey, Instant>& lagging() const { return lagging_; }
  // The entries that concern the queue.
  const std::set<EntryKey>& queue_index() const { return queue_index_; }
  const std::map<NamespaceAndCluster, Charge>& unpaid() const { return unpaid_.all(); }
  // What direct workloads have paid for.
  const std::map<NamespaceAndCluster, Charge>& direct() const { return direct_.all(); }
  // Grows each time that an entry's pods come to use more than it has paid for.
  uint64_t unpaid_rises() const { return unpaid_rises_; }
  // Whether more was taken from a total than it had, since the last recount.
  bool overdrawn() const { return overdrawn_; }

 private:
  struct Recount {
    std::string cursor;                  // the last entry that was added
    bool added = false;                  // all of them
    std::optional<std::string> checked;  // the last namespace that was compared
    std::map<std::string, Charge> sums;  // of the entries up to the cursor, kept current
    int wrong = 0;
  };

  // Prices an entry that has changed, and puts it.
  void Recharge(const EntryKey& key, const Entry& before, Entry after);
  void Put(const EntryKey& key, const Entry& before, Entry after);
  void Post(const std::string& ns, const Charge& before, const Charge& after);
  void PutHolds(const EntryKey& key, const Entry& before, Entry& after);
  void IndexWorkload(const EntryKey& key, const Entry& before, const Entry& after);
  void IndexOther(const Entry& before, const Entry& after);
  void PublishToQueue(const Object& object, const Entry& before, const Entry& after);
  void PublishFreed(const EntryKey& key, const Entry& before, const Entry& after);

  void PriceByReference(Object& object, const Entry& entry) const;
  void IndexReferences(const EntryKey& key, const Entry& before, const Entry& after);
  void RepriceReferrers(const EntryKey& key);

  void ResolveClaimsAfter(const Object& version, const Object* previous, bool deleted);
  void ObserveAgain(const std::string& cluster, const Holder& claim);
  std::optional<Charge> CostOfPodOf(const Object& claim) const;
  void CreditPod(Object& claim, const Entry& entry) const;
  void CreditPodAgain(const Catalog::PodName& pod);

  std::optional<Object> ObservePod(Object version, bool deleted, Instant now);
  void MovePodsOf(const Object& workload, bool direct);
  static Charge PaidPartOf(const Entry& direct);
  // These are in ledger_write_offs.cpp.
  void ResolveWriteOff(Object& object) const;
  void IndexTerminating(const std::optional<Object>& before, const Object* after);
  void PublishStranded(const EntryKey& key, const Entry& entry);
  void BeginWalk(const std::string& ns);
  void SetPodMode(const EntryKey& key);
  // These are in ledger_use.cpp.
  void PostUse(const std::optional<Object>& before, const Object& version, bool exists);
  std::vector<PastRun> RunsOfEndedPods(RunSearch& search) const;
  std::optional<ActiveRun> RunOf(const EntryKey& key, const Entry& entry) const;
  void IndexRun(const EntryKey& key, const Entry& entry);
  bool FollowsPods(const std::string& ns, const std::string& cluster) const;

  std::optional<std::string> BrokenEntry(const EntryKey& key, const Entry& entry) const;
  std::optional<std::string> BrokenSumOfPods() const;
  void AddUpEntries(size_t limit);
  bool CompareNextTotals();

  MakeConsumers make_consumers_;
  Consumers consumers_;
  std::shared_ptr<Feed> feed_;
  Tables tables_;
  Limits limits_;
  Catalog catalog_;
  PodModes pod_modes_;
  std::optional<Guarded> guarded_;
  PlaceSums unpaid_;
  PlaceSums bound_;
  PlaceSums resting_;
  PlaceSums direct_;
  std::set<std::string> followed_;
  // The pods that have lately been seen to go, with when that was. A watch that resumes shows such pods only once.
  std::deque<std::pair<Instant, Object>> gone_;
  uint64_t unpaid_rises_ = 0;
  std::map<EntryKey, Entry> with_holds_;
  HoldSpace hold_space_;
  std::map<EntryKey, Instant> lagging_;
  std::set<EntryKey> queue_index_;
  std::map<EntryKey, std::set<EntryKey>> referrers_;  // by the entry that they refer to
  std::map<std::string, bool> unready_;               // by cluster: whether it is lost
  std::optional<std::string> write_off_cursor_;       // of a walk over all entries, after that has changed
  // The pods that terminate and still count, by when they stop, and then by cluster and name.
  std::map<std::tuple<int64_t, std::string, QualifiedName>, Object> terminating_;
  ExpectedRoom expected_room_;
  Instant latest_;  // of the times that the ledger has been told, for changes that follow from another
  uint64_t last_hold_id_ = 0;
  std::optional<Recount> recount_;
  bool overdrawn_ = false;
};

}  // namespace fedquota::quota
