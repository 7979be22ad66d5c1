#pragma once

#include <map>
#include <string>

#include "quota/ledger/entry.h"

namespace fedquota::quota {

// What the holds of each namespace take: their number, and their bytes in a handover.
class HoldSpace {
 public:
  // A handover is a ConfigMap of at most 1 MB. The rest is for positions and allowances.
  static constexpr size_t kHandoverBytes = 900'000;

  // An upper estimate of what a hold's record deflates to among others.
  static size_t WeightOf(size_t record_bytes);
  // A successor needs a workload's holds only where they protect a limit. Quotas and devices always do.
  static bool HandedOver(const EntryKey& key, bool limited) { return limited || !key.workload; }

  void Replace(const EntryKey& key, const std::vector<Hold>& before, const std::vector<Hold>& after, bool limited);
  void SetLimited(const std::string& ns, bool limited);

  size_t count() const { return count_; }
  size_t CountIn(const std::string& ns) const;
  // Whether the namespace has at most `times` as many bytes as are free. So however many fill their share, a part is
  // left for the next.
  bool WithinShare(const std::string& ns, size_t times) const;
  size_t handover_bytes() const { return handover_bytes_; }
  // Grows with every change to a hold that is handed over.
  uint64_t handover_changes() const { return handover_changes_; }

 private:
  struct Use {
    size_t count = 0;
    size_t workload_bytes = 0;
    size_t other_bytes = 0;
    bool limited = false;

    size_t HandoverBytes() const { return other_bytes + (limited ? workload_bytes : 0); }
  };

  std::map<std::string, Use> namespaces_;  // those with holds
  size_t count_ = 0;
  size_t handover_bytes_ = 0;
  uint64_t handover_changes_ = 0;
};

}  // namespace fedquota::quota
