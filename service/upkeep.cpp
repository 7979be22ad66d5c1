#include "service/upkeep.h"

namespace fedquota::service {

using quota::EntryKey;
using quota::Hold;

namespace {

// New labels move a namespace's usage to another team. If their write lands later, the watch does that.
constexpr std::chrono::seconds kLabelWindow{1};
// A controller tries a refused pod again under new names, and their holds would use up what its workload has paid for.
// A pod that lands after this window is counted then, like any pod that slips in.
constexpr std::chrono::seconds kPodWindow{10};

Duration WindowOf(const Hold& hold, Duration write_window) {
  if (hold.object.As<quota::Namespace>() != nullptr) return kLabelWindow;
  return hold.object.As<quota::MemberPod>() != nullptr ? std::min<Duration>(kPodWindow, write_window) : write_window;
}

// Karmada rewrites a Work within moments. One that it has not by now is stuck, and its member runs it as it is.
void ExpireLags(Core& core, Instant now) {
  const auto lagging = [&]() -> const auto& { return core.ledger.lagging(); };
  const auto overdue = [&](Instant since) { return now - since >= core.options.write_window; };
  std::vector<EntryKey> stuck;
  core.ForEach(lagging, Core::kScanStep, [&](const auto& entry) {
    if (overdue(entry.second)) stuck.push_back(entry.first);
  });
  core.InSteps(std::span<const EntryKey>(stuck), [&](std::span<const EntryKey> keys) {
    for (const EntryKey& key : keys) {
      if (lagging().contains(key) && overdue(lagging().at(key))) core.ledger.ExpireLags(key, now);
    }
  });
}

}  // namespace

std::vector<ExpiredHold> Upkeep::Expire(Instant now) {
  const Options& options = core_.options;
  const auto lapsed = [&](const Hold& hold) { return hold.landed() && now - hold.since >= options.promise_ttl; };
  std::vector<ExpiredHold> expired;
  std::vector<EntryKey> with_lapsed_promises;
  const auto entries = [&]() -> const auto& { return core_.ledger.entries_with_holds(); };
  core_.ForEach(entries, Core::kScanStep, [&](const auto& entry) {
    for (const Hold& hold : entry.second.holds) {
      if (lapsed(hold)) with_lapsed_promises.push_back(entry.first);
      if (!hold.landed() && now - hold.since >= WindowOf(hold, options.write_window))
        expired.push_back({hold.object, hold.id, hold.since});
    }
  });
  core_.InSteps(std::span<const EntryKey>(with_lapsed_promises), [&](std::span<const EntryKey> keys) {
    for (const EntryKey& key : keys) core_.ledger.DropHolds(key, lapsed);
  });
  ExpireLags(core_, now);
  core_.Locked([&] { core_.ledger.Expire(now); });
  return expired;
}

bool Upkeep::Unreserve(const ExpiredHold& hold, const quota::Object* current) {
  // If the object is this create's, or has moved past this update's base, the write may have landed. Then the room
  // stays held until the watch shows it.
  const quota::Object& write = hold.write;
  const bool landed =
      current != nullptr && current->uid == write.uid && (write.revision.empty() || current->revision > write.revision);
  // But the watch may have shown a pod in another entry, or passed over it because it had ended.
  const auto passed = [&] {
    const quota::SourceSync* source = core_.sources.Find(write.source);
    return source == nullptr || source->Reached(current->revision);
  };
  if (landed && (write.As<quota::MemberPod>() == nullptr || !core_.Locked(passed))) return false;
  // A retry renews `since`, and its window is not over.
  const auto same = [&](const Hold& other) {
    return other.id == hold.id && other.since == hold.since && !other.landed();
  };
  return core_.Locked([&] { return core_.ledger.DropHolds(KeyOf(write), same); });
}

void Upkeep::WriteOff(Instant now) {
  core_.Locked([&] { core_.SetTime(now); });
  core_.InSteps([&] { return core_.ledger.WriteOff(Core::kStep); });
}

void Upkeep::FollowPodModes() {
  core_.InSteps([&] {
    if (!core_.sources.Ready()) return true;
    return core_.ledger.FollowPodModes(core_.HasMembers(), Core::kStep);
  });
}

void Upkeep::SetGuarded(const quota::Guarded& guarded) {
  core_.Locked([&] { core_.ledger.SetGuarded(guarded); });
}

std::vector<quota::Taint> Upkeep::PlanTaints(const std::string& cluster, Instant now) {
  if (core_.options.audit) return {};
  return core_.Locked([&] { return core_.ledger.PlanTaints(cluster, now); });
}

int Upkeep::Recount() {
  std::optional<int> wrong;
  core_.InSteps([&] { return (wrong = core_.ledger.RecountStep(Core::kStep)).has_value(); });
  return *wrong;
}

bool Upkeep::NeedsRecount() const {
  return core_.Locked([&] { return core_.ledger.overdrawn(); });
}

std::optional<std::string> Upkeep::BrokenInvariant() const {
  return core_.Locked([&] {
    const std::optional<std::string> broken = core_.ledger.BrokenInvariant();
    return core_.rows.error() ? std::nullopt : broken;
  });
}

std::optional<std::string> Upkeep::StoreFailure() const {
  return core_.Locked([&] { return core_.rows.error() ? std::optional(core_.rows.error()->cause) : std::nullopt; });
}

void Upkeep::Recover(Instant now) {
  core_.Locked([&] {
    quota::Rows& rows = core_.rows;
    if (rows.error() && !rows.error()->corrupt) {
      rows.Reopen();
      core_.Reload(now);
    }
    if (rows.error() && rows.error()->corrupt) {
      rows.Discard("it is corrupt (" + rows.error()->cause + ")");
      core_.Reload(now);
    }
  });
}

}  // namespace fedquota::service
