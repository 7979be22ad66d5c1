// The ledger's part in giving room back from pods past their grace period, and from lost clusters.
#include <algorithm>

#include "quota/ledger/ledger.h"

namespace fedquota::quota {

void Ledger::ResolveWriteOff(Object& object) const {
  if (const auto* pod = object.As<MemberPod>();
      pod != nullptr && pod->overdue_at > 0 && pod->overdue_at <= limits_.seconds()) {
    MemberPod overdue = *pod;
    overdue.cost = {};
    object.content = std::make_shared<const Content>(std::move(overdue));
  }
  const auto* work = object.As<Work>();
  if (work == nullptr) return;
  const auto cluster = unready_.find(work->cluster);
  if (work->lost == (work->leaving && cluster != unready_.end() && cluster->second)) return;
  Work changed = *work;
  changed.lost = !work->lost;
  object.content = std::make_shared<const Content>(std::move(changed));
}

void Ledger::IndexTerminating(const std::optional<Object>& before, const Object* after) {
  const auto place = [](const Object& pod) {
    return std::tuple(pod.As<MemberPod>()->overdue_at, pod.source.cluster, QualifiedNameOf(pod));
  };
  if (before && terminating_.erase(place(*before)) > 0) tables_.PutTerminating(*before, false);
  if (after == nullptr || after->As<MemberPod>()->overdue_at == 0 || after->As<MemberPod>()->cost.empty()) return;
  terminating_[place(*after)] = *after;
  tables_.PutTerminating(*after, true);
}

void Ledger::PublishStranded(const EntryKey& key, const Entry& entry) {
  const auto stranded = [&](const Object& object) {
    return object.As<Work>() != nullptr && object.As<Work>()->leaving && unready_.contains(object.As<Work>()->cluster);
  };
  if (!unready_.empty() && std::ranges::any_of(entry.stored, stranded)) feed_->stranded.Publish(key);
}

bool Ledger::WriteOff(size_t limit) {
  const int64_t seconds = limits_.seconds();
  // A check of the pods against a list must find all that are overdue written off, so these go in one step.
  while (!terminating_.empty() && std::get<0>(terminating_.begin()->first) <= seconds) {
    const Object pod = terminating_.begin()->second;
    IndexTerminating(pod, nullptr);
    if (std::optional<Object> stored = tables_.GetPod(pod)) ObservePod(std::move(*stored), false, latest_);
  }

  std::map<std::string, bool> unready;
  for (const auto& [name, cluster] : catalog_.fleet()) {
    if (cluster.unready_since > 0) unready[name] = seconds - cluster.unready_since >= kSecondsUntilLost;
  }
  if (std::exchange(unready_, unready) != unready) write_off_cursor_.emplace();
  if (!write_off_cursor_) return true;
  const auto entries = tables_.NextEntries(*write_off_cursor_, limit);
  for (const auto& [key, stored] : entries) {
    if (stored.StoredContent<Work>() == nullptr) continue;
    const Entry before = Get(key);
    Entry after = before;
    for (Object& object : after.stored) ResolveWriteOff(object);
    PublishStranded(key, after);
    if (!std::ranges::equal(before.stored, after.stored, {}, &Object::content, &Object::content))
      Recharge(key, before, std::move(after));
  }
  if (entries.size() < limit) write_off_cursor_.reset();
  return !write_off_cursor_;
}

}  // namespace fedquota::quota
