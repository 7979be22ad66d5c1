#include "quota/devices/steering.h"

#include <algorithm>

namespace fedquota::quota {
namespace {

// How long the scheduler may go on seeing a taint after it was last planned.
constexpr std::chrono::milliseconds kTaintLag{900};

}  // namespace

void Steering::SetWaiting(const std::string& cluster, const Holder& claim,
                          std::optional<std::set<std::string>> contexts) {
  if (contexts) {
    waiting_[cluster][claim] = std::move(*contexts);
    return;
  }
  waiting_[cluster].erase(claim);
  for (auto& [device, contest] : contests_) {
    if (device.pool.cluster == cluster) contest.refused.erase(claim);
  }
}

void Steering::NoteRefusal(const Holder& claim, const DeviceRefusal& refusal, Instant now) {
  if (refusal.reason != RefusalReason::kContext && refusal.reason != RefusalReason::kCapacity) return;
  Contest& contest = contests_[refusal.device];
  if (contest.refused.empty()) contest.turns_began = now;
  contest.refused[claim] = refusal.context;
}

std::optional<DeviceRefusal> Steering::Check(const std::string& cluster, const Holder& holder, const Claim& claim,
                                             const Inventory& inventory, Instant now) {
  for (const Share& share : claim.shares) {
    const DeviceKey chosen{{cluster, share.driver, share.pool}, share.device};
    if (share.context.empty() || contests_.empty() || !inventory.State(chosen).holders.empty()) continue;
    for (auto& [device, contest] : contests_) {
      if (now >= contest.hidden_until || device.pool.cluster != cluster || device.pool.driver != share.driver) continue;
      const DeviceState hidden = inventory.State(device);
      const bool fits = std::all_of(hidden.total.begin(), hidden.total.end(), [&](const auto& total) {
        return hidden.used[total.first] + share.held.capacity[total.first] <= total.second;
      });
      if (hidden.context != share.context || !fits || contest.refused.contains(holder)) continue;
      contest.turns_began = now;
      return DeviceRefusal{RefusalReason::kSteered, chosen, share.context,
                           "device " + chosen.Name() + " is kept free for now: " + device.Name() + " in context " +
                               share.context + " has room and its taint is being lifted; try again"};
    }
  }
  return std::nullopt;
}

bool Steering::OwnContextWaits(const DeviceState& state, const Contest& contest) const {
  const auto cluster = waiting_.find(state.key.pool.cluster);
  return cluster != waiting_.end() &&
         std::any_of(cluster->second.begin(), cluster->second.end(), [&](const auto& claim) {
           return claim.second.contains(state.context) && !contest.refused.contains(claim.first);
         });
}

std::vector<Taint> Steering::Plan(const std::string& cluster, const Inventory& inventory, Instant now) {
  std::vector<Taint> taints;
  for (const DeviceKey& device : inventory.hinted_devices()) {
    if (device.pool.cluster != cluster) continue;
    const DeviceState state = inventory.State(device);
    const auto found = contests_.find(device);
    if (state.full_in_context) {
      taints.push_back({device, kFullTaint, state.context});
    } else if (found != contests_.end() && !found->second.refused.empty()) {
      Contest& contest = found->second;
      const int64_t turn = (now - contest.turns_began) / kSteeringTurn;
      if (turn % 2 == 0 && OwnContextWaits(state, contest)) continue;
      const bool all_foreign = std::all_of(contest.refused.begin(), contest.refused.end(), [&](const auto& claim) {
        return !claim.second.empty() && claim.second != state.context;
      });
      // A claim that was too large may fit by now, and only another try can tell.
      if (!all_foreign && turn > 0 && turn % 2 == 0) contest.refused.clear();
      contest.hidden_until = now + kTaintLag;
      taints.push_back({device, all_foreign ? kContextTaint : kFullTaint, state.context});
    }
  }
  std::erase_if(contests_, [&](const auto& item) {
    const bool over = item.second.refused.empty() && now >= item.second.hidden_until;
    return over || !inventory.hinted_devices().contains(item.first);
  });
  return taints;
}

}  // namespace fedquota::quota
