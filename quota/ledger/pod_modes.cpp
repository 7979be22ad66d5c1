#include "quota/ledger/pod_modes.h"

#include <algorithm>
#include <utility>

namespace fedquota::quota {

PodModes::PodModes(Rows& rows, const Feed& feed)
    : rows_(&rows), dirty_(feed.quotas.Follow()), reshaped_(feed.shapes.Follow()) {
  rows.Scan("m/", "", [&](std::string_view row, std::string_view value) {
    const std::string ns(row.substr(2));
    const int digit = value.empty() ? 0 : value.front() - '0';
    Put(ns, static_cast<PodMode>(std::clamp(digit, 0, static_cast<int>(PodMode::kEnforce))));
    if (value.size() != 1) unfinished_.insert(ns);
    MarkDirty(ns);
    return true;
  });
}

void PodModes::Put(const std::string& ns, PodMode mode) {
  if (const auto old = modes_.extract(ns)) --counts_.at(static_cast<size_t>(old.mapped()));
  if (mode == PodMode::kOff) return;
  modes_[ns] = mode;
  ++counts_.at(static_cast<size_t>(mode));
}

void PodModes::Store(const std::string& ns, bool finished) {
  const std::string record = std::to_string(static_cast<int>(Of(ns))) + (finished ? "" : "?");
  rows_->Put("m/" + ns, record == "0" ? std::nullopt : std::optional(record));
}

PodMode PodModes::Of(const std::string& ns) const {
  const auto found = modes_.find(ns);
  return found == modes_.end() ? PodMode::kOff : found->second;
}

PodMode PodModes::Strongest() const {
  size_t mode = counts_.size() - 1;
  while (mode > 0 && counts_.at(mode) == 0) --mode;
  return static_cast<PodMode>(mode);
}

void PodModes::Set(const std::string& ns, PodMode mode) {
  if (unfinished_.erase(ns) == 0 && mode == Of(ns)) return;
  Put(ns, mode);
  Store(ns, false);
  walk_ = Walk{ns};
}

void PodModes::EndWalk() { Store(std::exchange(walk_, std::nullopt)->ns, true); }

}  // namespace fedquota::quota
