#pragma once

#include <map>
#include <memory>
#include <optional>
#include <set>
#include <span>
#include <string>
#include <vector>

#include "quota/ledger/allowances.h"
#include "quota/ledger/listing.h"
#include "quota/ledger/reliefs.h"
#include "quota/ledger/state.h"
#include "quota/ledger/turns.h"
#include "quota/ledger/usage.h"
#include "quota/ledger/verdict.h"

namespace fedquota::quota {

struct LedgerOptions {
  // How long an admitted write can still land.
  Duration write_window = std::chrono::seconds(60);
  Duration promise_ttl = std::chrono::minutes(5);
  size_t max_holds_per_namespace = 20000;
  // Admit everything, and warn of what would have been refused.
  bool audit = false;
  // One of several replicas: it decides on growth only between Lead and Follow.
  bool replicated = false;
  // For proving that a checker notices an overrun. It gives up the first guarantee.
  bool unsafe_skip_holds = false;
};

struct Event {
  Object object;
  bool deleted = false;
};

// A write whose window is over and whose fate the watch has not shown.
struct Doubt {
  Object write;
  uint64_t hold_id = 0;
  Instant since;
};

// Reserve, Observe and Unreserve. It does no I/O of its own and reads no clock. Any thread may call it: one mutex
// guards everything, and long jobs let go of it between steps.
class Ledger {
 public:
  // `storage` must outlive the ledger. Damaged data is discarded.
  Ledger(Storage& storage, LedgerOptions options, Instant now);

  // --- Admission ---

  Verdict Reserve(Write write, Instant now);
  Verdict Reserve(const Scaling& scaling, Instant now);
  // Notes that an object is about to go. `object` has its last revision.
  void ExpectRemoval(const Object& object, Instant now);
  std::shared_ptr<const Scripts> scripts() const;

  // --- Watches ---

  // Discards the store if it mirrors another API server.
  void BindTo(const std::string& cluster_identity, Instant now);
  std::optional<Position> PositionOf(const Source& source) const;
  std::vector<Source> Sources() const;
  // Applies watch events, and moves the position to `revision`, in one batch.
  void Observe(const Source& source, std::span<const Event> events, const Revision& revision, Instant now);
  // A list is BeginList, ObserveListed for each page, then EndList, which deletes what the list did not show.
  void BeginList(const Source& source, const std::string& fingerprint);
  // Returns how many objects differ although the watch had passed their revision: that is drift.
  int ObserveListed(const Source& source, std::span<const Event> objects, Instant now);
  void EndList(const Source& source, const Revision& revision, Instant now);
  // A check compares a list with the store while the watch goes on, and changes nothing. It is BeginCheck, CheckListed
  // for each page, Differs, then EndCheck. The first two return false if a real list has made it needless.
  bool BeginCheck(const Source& source);
  bool CheckListed(const Source& source, std::span<const Event> objects);
  // Whether an object differs that the watch has not shown since the check began. Ask again if the watch may be behind.
  bool Differs(const Source& source);
  void EndCheck(const Source& source);
  // Deletes all objects of a source that is no longer served or wanted.
  void Forget(const Source& source, Instant now);
  // Growth on a cluster is decided only while it and the control plane ("") are synced.
  void SetSynced(const std::string& cluster, bool synced);

  // --- Upkeep ---

  // Ends the promises that have run out, and returns the writes that need a consistent read.
  std::vector<Doubt> Expire(Instant now);
  // Frees a doubted hold unless `current`, read after the window, shows that the write landed. Null means not found.
  // Returns whether it was freed.
  bool Unreserve(const Doubt& doubt, const Object* current);
  // Adds up all entries again and repairs the totals. Holds are not touched. Returns how many figures were wrong.
  int Recount();
  // Why the store cannot be used, if it cannot. Growth is refused until Recover succeeds.
  std::optional<std::string> Failure() const;
  // Reads the store again, or starts an empty one if it is damaged. Holds are kept. The watches must be stopped.
  void Recover(Instant now);

  // --- Replicas ---

  // Takes over a predecessor's holds and allowances. Growth then waits for the watches to reach its positions.
  void Inherit(const Handover& handover, Instant now);
  // Makes growth wait until the source's watch has reached `revision`, or a list that is asked for later has ended.
  void Await(const Source& source, const Revision& revision);
  // Says that the first page of a list is about to be asked for.
  void WillList(const Source& source);
  std::vector<Source> Lagging();
  void Lead();
  // Stops deciding on growth. The next handover withdraws the allowances.
  void Follow();
  // What to store for a successor, and the highest ticket that it covers. Call Published once it is stored.
  std::pair<Handover, uint64_t> PrepareHandover(Instant now);
  void Published();
  // The inherited allowances whose write window is over. Once the watches are known to be current, drop them.
  std::vector<Allowance> LapsedInheritance(Instant now) const;
  void DropInheritance(Instant lapsed_at);

  // --- Reports ---

  // Synced with the control plane, with a store that works.
  bool Ready() const;
  // Whether growth on a cluster can be decided now.
  bool Decides(const std::string& cluster) const;
  // The quotas whose stored status is out of date, in the namespaces that changed since the last call.
  std::vector<StatusUpdate> TakeStatusUpdates();
  void RetryStatus(const std::string& ns);
  std::vector<QuotaUsage> Usage() const;
  std::optional<std::string> QuotaUid(const std::string& ns, const std::string& name) const;
  std::vector<Hold> Holds() const;
  size_t HoldCount() const;
  std::vector<DeviceState> Devices() const;
  std::vector<Taint> PlanTaints(const std::string& cluster, Instant now);
  Entry EntryOf(const EntryKey& key);

 private:
  // How many records a long job handles before it lets a review in.
  static constexpr size_t kStep = 8;
  // The same, for rows and holds that are only looked at.
  static constexpr size_t kScanStep = 128;

  struct Check {
    Listing listing;
    std::set<QualifiedName> differing;
    std::set<QualifiedName> touched;  // by the watch, since it began
  };

  struct Awaited {
    Source source;
    Revision revision;
    bool list_will_do = false;  // the list under way was asked for after the revision was known
  };

  void Load(Instant now);
  Verdict Decide(Write write, Instant now);
  std::string Unavailable(const std::string& cluster) const;
  bool Flush();
  void Adopt(Hold hold);
  std::vector<Source> LaggingSources() const;
  void ApplyInheritance(const std::string& ns);
  std::optional<Object> Apply(const Event& event, Position& position, Instant now);

  const LedgerOptions options_;
  mutable Turns turns_;
  Tables tables_;
  std::unique_ptr<State> state_;
  Reliefs reliefs_;
  std::map<std::string, Position> positions_;  // by source id
  std::map<std::string, Listing> listings_;    // by source id
  std::map<std::string, Check> checks_;        // by source id
  std::set<std::string> synced_;

  bool leading_ = !options_.replicated;
  Allowances allowances_;
  std::vector<std::pair<Allowance, Instant>> inheritance_;  // with the start of each one's write window
  std::map<std::string, Awaited> awaited_;                  // by source id
};

}  // namespace fedquota::quota
