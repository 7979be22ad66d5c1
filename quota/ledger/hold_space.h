#pragma once

#include <map>
#include <string>

#include "quota/consumer/entry.h"

namespace fedquota::quota {

// What the holds of each namespace take: their number, and the bytes of those that protect a limit, which must
// be small enough to be kept in the API.
class HoldSpace {
 public:
  // A ConfigMap has at most 1 MB, and these bytes share it with other records.
  static constexpr size_t kMaxBytes = 900'000;

  // An upper estimate of what a hold's record deflates to among others.
  static size_t WeightOf(size_t record_bytes);
  // A workload's holds protect a limit only in a namespace that has one. Holds of quotas and devices always do.
  static bool Protects(const EntryKey& key, bool limited) { return limited || !key.workload; }

  void Replace(const EntryKey& key, const std::vector<Hold>& before, const std::vector<Hold>& after, bool limited);
  // Returns whether that changes which holds protect a limit.
  bool SetLimited(const std::string& ns, bool limited);

  size_t count() const { return count_; }
  size_t CountIn(const std::string& ns) const;
  // Whether the namespace has at most `times` as many bytes as are free. So however many fill their share, a part is
  // left for the next.
  bool WithinShare(const std::string& ns, size_t times) const;
  size_t protecting_bytes() const { return protecting_bytes_; }

 private:
  struct Use {
    size_t count = 0;
    size_t workload_bytes = 0;
    size_t other_bytes = 0;
    bool limited = false;

    size_t ProtectingBytes() const { return other_bytes + (limited ? workload_bytes : 0); }
  };

  std::map<std::string, Use> namespaces_;  // the namespaces that have holds
  size_t count_ = 0;
  size_t protecting_bytes_ = 0;
};

}  // namespace fedquota::quota
