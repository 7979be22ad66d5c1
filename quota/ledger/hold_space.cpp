#include "quota/ledger/hold_space.h"

#include <algorithm>

namespace fedquota::quota {
namespace {

// The brackets, flags and names of its source, which every record repeats and which deflate to little.
constexpr size_t kRepeatedBytes = 240;
constexpr size_t kLeastWeight = 40;

size_t Weight(const std::vector<Hold>& holds) {
  size_t bytes = 0;
  for (const Hold& hold : holds) bytes += hold.weight;
  return bytes;
}

}  // namespace

// The rest is names and digits, of which even random ones take six bits a letter.
size_t HoldSpace::WeightOf(size_t record_bytes) {
  return kLeastWeight + (std::max(record_bytes, kRepeatedBytes) - kRepeatedBytes) * 4 / 5;
}

void HoldSpace::Replace(const EntryKey& key, const std::vector<Hold>& before, const std::vector<Hold>& after,
                        bool limited) {
  Use& use = namespaces_[key.ns];
  protecting_bytes_ -= use.ProtectingBytes();
  use.limited = limited;
  use.count += after.size() - before.size();
  (key.workload ? use.workload_bytes : use.other_bytes) += Weight(after) - Weight(before);
  protecting_bytes_ += use.ProtectingBytes();
  count_ += after.size() - before.size();
  if (use.count == 0) namespaces_.erase(key.ns);
}

bool HoldSpace::SetLimited(const std::string& ns, bool limited) {
  const auto use = namespaces_.find(ns);
  if (use == namespaces_.end() || use->second.limited == limited) return false;
  Replace({false, ns, ""}, {}, {}, limited);
  return true;
}

size_t HoldSpace::CountIn(const std::string& ns) const {
  const auto use = namespaces_.find(ns);
  return use == namespaces_.end() ? 0 : use->second.count;
}

bool HoldSpace::WithinShare(const std::string& ns, size_t times) const {
  const auto use = namespaces_.find(ns);
  const size_t free = kMaxBytes - std::min(protecting_bytes_, kMaxBytes);
  return (use == namespaces_.end() ? 0 : use->second.ProtectingBytes()) < times * free;
}

}  // namespace fedquota::quota
