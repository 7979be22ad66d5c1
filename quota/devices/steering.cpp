#include "quota/devices/steering.h"

#include <fmt/core.h>

#include <algorithm>

namespace fedquota::quota {
namespace {

bool HasRoom(const DeviceState& device, const Share& share) {
  return device.context == share.context &&
         std::all_of(device.total.begin(), device.total.end(), [&](const auto& total) {
           return device.used[total.first] + share.held.capacity[total.first] <= total.second;
         });
}

}  // namespace

void Steering::SetWaiting(const std::string& cluster, const Holder& claim,
                          std::optional<std::set<std::string>> contexts) {
  if (contexts) {
    waiting_[cluster][claim] = std::move(*contexts);
    return;
  }
  waiting_[cluster].erase(claim);
  first_turned_away_.erase({cluster, claim});
  for (auto& [device, contest] : contests_) {
    if (device.pool.cluster == cluster) contest.refused.erase(claim);
  }
}

void Steering::NoteRefusal(const Holder& claim, const DeviceRefusal& refusal, Instant now) {
  if (refusal.reason == RefusalReason::kSteered) {
    first_turned_away_.try_emplace({refusal.device.pool.cluster, claim}, now);
    // If our own taint hides the neighbour, its context's turn begins now.
    if (contests_.contains(refusal.instead)) contests_.at(refusal.instead).turns_began = now;
  }
  if (refusal.reason != RefusalReason::kContext && refusal.reason != RefusalReason::kCapacity) return;
  Contest& contest = contests_[refusal.device];
  if (contest.refused.empty()) contest.turns_began = now;
  contest.refused[claim] = {refusal.context, now};
}

std::optional<DeviceRefusal> Steering::Check(const std::string& cluster, const Holder& holder, const Claim& claim,
                                             const Inventory& inventory, Instant now) const {
  // Only a scheduler tries again elsewhere, and a claim for several devices may need them to differ.
  if (!claim.for_pod || claim.shares.size() != 1) return std::nullopt;
  const Share& share = claim.shares.front();
  const DeviceKey chosen{{cluster, share.driver, share.pool}, share.device};
  if (share.context.empty() || share.held.exclusive || !inventory.State(chosen).holders.empty()) return std::nullopt;
  const std::vector<DeviceState> neighbours = inventory.Neighbours(chosen);
  const auto roomy =
      std::find_if(neighbours.begin(), neighbours.end(), [&](const DeviceState& one) { return HasRoom(one, share); });
  const auto foreign = [&](const DeviceState& one) { return !one.context.empty() && one.context != share.context; };
  const bool compete =
      std::any_of(neighbours.begin(), neighbours.end(), foreign) || OtherContextWaits(cluster, share.context);
  if (roomy == neighbours.end() || !compete) return std::nullopt;
  const auto first = first_turned_away_.find({cluster, holder});
  if (first != first_turned_away_.end() && now - first->second >= kPackingPatience) return std::nullopt;
  return DeviceRefusal{
      RefusalReason::kSteered, chosen, share.context,
      fmt::format("device {} is kept free for other contexts while {} in context {} has room; try again", chosen.Name(),
                  roomy->key.Name(), share.context),
      roomy->key};
}

bool Steering::OtherContextWaits(const std::string& cluster, const std::string& context) const {
  const auto other = [&](const std::string& name) { return !name.empty() && name != context; };
  const auto claims = waiting_.find(cluster);
  return claims != waiting_.end() && std::any_of(claims->second.begin(), claims->second.end(), [&](const auto& claim) {
           return std::any_of(claim.second.begin(), claim.second.end(), other);
         });
}

bool Steering::ContextWaits(const std::string& cluster, const std::string& context, const Contest& contest) const {
  const auto claims = waiting_.find(cluster);
  return claims != waiting_.end() && std::any_of(claims->second.begin(), claims->second.end(), [&](const auto& claim) {
           return claim.second.contains(context) && !contest.refused.contains(claim.first);
         });
}

// A review can come after the watch has shown its claim's end, or before it has shown the claim.
void Steering::ForgetDeparted(const std::string& cluster, Instant now) {
  const auto& waiting = waiting_[cluster];
  const auto departed = [&](const Holder& claim, Instant at) {
    return now - at >= kSteeringTurn && !waiting.contains(claim);
  };
  for (auto& [device, contest] : contests_) {
    if (device.pool.cluster != cluster) continue;
    std::erase_if(contest.refused, [&](const auto& claim) { return departed(claim.first, claim.second.at); });
  }
  std::erase_if(first_turned_away_, [&](const auto& item) {
    return item.first.first == cluster && departed(item.first.second, item.second);
  });
}

std::vector<Taint> Steering::Plan(const std::string& cluster, const Inventory& inventory, Instant now) {
  ForgetDeparted(cluster, now);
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
      // A claim with no context may share the device too. But it is more likely for another, so the taint goes first.
      const bool wanted =
          ContextWaits(cluster, state.context, contest) || (turn > 0 && ContextWaits(cluster, "", contest));
      if (turn % 2 == 0 && wanted) continue;
      const bool all_foreign = std::all_of(contest.refused.begin(), contest.refused.end(), [&](const auto& claim) {
        return !claim.second.context.empty() && claim.second.context != state.context;
      });
      // A claim that was too large may fit by now, and only another try can tell.
      if (!all_foreign && turn > 0 && turn % 2 == 0) contest.refused.clear();

      taints.push_back({device, all_foreign ? kContextTaint : kFullTaint, state.context});
    }
  }
  std::erase_if(contests_, [&](const auto& item) {
    return item.second.refused.empty() || !inventory.hinted_devices().contains(item.first);
  });
  return taints;
}

}  // namespace fedquota::quota
