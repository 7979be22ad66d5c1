#pragma once

#include <functional>
#include <map>
#include <set>
#include <string>
#include <vector>

#include "quota/storage/rows.h"

namespace fedquota::quota {

// "namespace/name", which sorts as the API server lists.
using QualifiedName = std::string;
inline QualifiedName QualifiedNameOf(const Object& object) { return object.ns + '/' + object.name; }
std::pair<std::string, std::string> SplitName(std::string_view qualified);

using NamespaceAndCluster = std::pair<std::string, std::string>;

// The ledger's rows. Others are in quota/ledger/pod_modes.h and quota/sync/positions.h.
//
//   a/<namespace>/<cluster>  what its direct workloads there have paid for
//   b/<namespace>/<cluster>  what its pods there that have a node request
//   d/<namespace>/<cluster>  the part of its totals that is kept for scheduled runs which are not under way
//   e/w/<namespace>/<name>   a workload's entry, read when it is needed
//   e/r/<namespace>/<name>   any other entry; these are read at start-up
//   h/<id>                   a hold
//   k/<cluster>/<namespace>/<name>   a pod on a member
//   l/<namespace>/<name>     a workload's entry has lags
//   q/<namespace>/<name>     a workload's entry concerns the queue
//   r/<namespace>/<name>     a workload's entry refers to another object for its size
//   s/<namespace>/<name>     a workload's entry has a run
//   t/<namespace>            running totals
//   u/<namespace>/<bucket>     one bucket of the totals of a namespace that has too many to write them all each time
//   v/<namespace>/<cluster>  the part of its totals that is pods which are not paid for
//   x/<cluster>/<namespace>/<name>   a pod that terminates and still counts
class Tables {
 public:
  explicit Tables(Rows& rows) : rows_(&rows) {}

  Rows& rows() const { return *rows_; }

  // Without its holds.
  Entry GetEntry(const EntryKey& key) const;
  void PutEntry(const EntryKey& key, const Entry& entry);
  void ForEachResidentEntry(const std::function<void(const Entry&)>& visit) const;
  // Up to `limit` entries after `cursor`, which starts empty and is moved on.
  std::vector<std::pair<EntryKey, Entry>> NextEntries(std::string& cursor, size_t limit) const;
  // The same, among the workloads of one namespace.
  std::vector<std::pair<EntryKey, Entry>> NextEntries(const std::string& ns, std::string& cursor, size_t limit) const;
  std::vector<EntryKey> WorkloadsOf(const std::string& ns) const;
  static bool IsBehind(const EntryKey& key, const std::string& cursor);

  // A set of workloads' entries, by the letter of its rows.
  enum class Mark : char { kLagging = 'l', kQueue = 'q', kRefers = 'r', kRuns = 's' };
  void PutMark(Mark mark, const EntryKey& key, bool marked);
  std::vector<EntryKey> Marked(Mark mark) const;

  // These go by the source and the name of `pod`.
  std::optional<Object> GetPod(const Object& pod) const;
  void PutPod(const Object& pod, bool exists);
  std::vector<Object> Pods() const;
  // Up to `limit` of them after `cursor`, as NextEntries gives entries.
  std::vector<Object> NextPods(std::string& cursor, size_t limit) const;
  // The pods and volume claims of a namespace on a cluster whose names begin so.
  std::vector<Object> PodsNamed(const NamespaceAndCluster& place, const std::string& beginning) const;
  void PutTerminating(const Object& pod, bool terminates);
  std::vector<Object> Terminating() const;

  // Sums by namespace and cluster, by the letter of their rows.
  enum class Sum : char { kDirect = 'a', kBound = 'b', kResting = 'd', kUnpaid = 'v' };
  void PutSum(Sum sum, const NamespaceAndCluster& place, const Charge& charge);
  std::map<NamespaceAndCluster, Charge> Sums(Sum sum) const;

  void PutHold(const Hold& hold, std::string record);
  void EraseHold(const Hold& hold);
  std::vector<Hold> Holds() const;

  // Stores totals that differ from the stored ones at most in the buckets of `before` and `after`.
  void PutTotals(const std::string& ns, const Charge& totals, const Charge& before, const Charge& after);
  // A namespace may come in several parts.
  void ForEachTotals(const std::function<void(const std::string&, const Charge&)>& visit);

 private:
  std::vector<std::pair<EntryKey, Entry>> NextUnder(const std::string& prefix, std::string& cursor, size_t limit) const;

  Rows* rows_;
  std::set<std::string> by_bucket_;  // the namespaces whose totals are in u/
};

}  // namespace fedquota::quota
