#include "quota/replication/allowances.h"

#include <algorithm>

namespace fedquota::quota {
namespace {

// An allowance costs its accounts room for a minute if the leader crashes. So only a busy group gets one, for a quarter
// of each account's free room at most, and only while it stays busy.
constexpr int kBusyWrites = 6;
constexpr std::chrono::seconds kIdle{3};
constexpr int64_t kWritesInFlight = 512;
constexpr size_t kMaxAllowances = 32;
// Named by all shared allowances together, which keeps them a small part of a handover.
constexpr size_t kMaxSharers = 1024;

Quantity Quarter(Quantity amount) { return amount.Times(Quantity::Milli(250)); }

// Whether a limit could be passed if the write were forgotten.
bool Matters(const Ledger& ledger, const Evaluation& evaluation) {
  return evaluation.allocates || evaluation.grows_others || Has(evaluation.write.object.source.role(), kSetsLimits) ||
         ((evaluation.grows || !evaluation.demand.promise.empty()) && ledger.limits().Denies(evaluation.key.ns));
}

// A successor can stand in for an unknown write with an amount only if nothing else multiplies that amount.
bool Additive(const Evaluation& evaluation) {
  const Role role = evaluation.write.object.source.role();
  const bool new_template = role == Role::kWorkload && !evaluation.write.old && evaluation.entry.stored.empty();
  return evaluation.grows && !evaluation.grows_others && !evaluation.claims_hours && !evaluation.lengthens &&
         evaluation.demand.turns_firm.empty() &&
         (role == Role::kBinding || role == Role::kMemberPod || new_template || evaluation.key.direct());
}

// A successor holds a shared allowance in full in every namespace that it names. So a namespace with a quota has an
// allowance to itself, whose size goes by that quota's room and by its own writes.
Allowances::Group GroupOf(const Ledger& ledger, const std::string& ns) {
  Allowances::Group group;
  for (const Terms* terms : ledger.limits().TermsOf(ns)) {
    if (!terms->id.OfBudget() && terms->Denies()) return {ns, {}};
    if (terms->id.Shared()) group.budgets.insert(terms->id.name);
  }
  if (group.budgets.empty()) group.ns = ns;
  return group;
}

// The namespaces that have written come first. The others are named too, or the first write of each would take the slow
// path.
std::vector<std::string> Sharers(const Ledger& ledger, const Allowances::Group& group,
                                 const std::set<std::string>& writers, size_t most) {
  std::set<std::string> sharers;
  const auto add = [&](const std::set<std::string>& namespaces) {
    size_t seen = 0;
    for (auto ns = namespaces.begin(); ns != namespaces.end() && sharers.size() < most && seen < most; ++ns, ++seen) {
      if (!sharers.contains(*ns) && GroupOf(ledger, *ns) == group) sharers.insert(*ns);
    }
  };
  add(writers);
  if (!sharers.empty()) add(ledger.limits().BudgetsOf(*sharers.begin()).front()->namespaces);
  return {sharers.begin(), sharers.end()};
}

}  // namespace

uint64_t Allowances::Draw(const Ledger& ledger, const Evaluation& evaluation, uint64_t hold_id, Instant now) {
  const std::string& ns = evaluation.key.ns;
  const Source& source = evaluation.write.object.source;
  if (hold_id == 0 || !Matters(ledger, evaluation)) return 0;
  const uint64_t sequence = ++last_sequence_;
  if (!Additive(evaluation)) return sequence;

  Amounts amounts;
  const auto* pod = evaluation.write.object.As<MemberPod>();
  const Outcomes own = pod != nullptr ? Outcomes{pod->cost} : Outcomes();
  for (const Charge& charge : pod != nullptr ? own : evaluation.demand.wanted)
    amounts.Raise(ledger.limits().LimitedPart(ns, Classed(charge, evaluation.demand.wanted_as)));
  if (amounts.empty()) return 0;
  Refill(hold_id);

  Group group = GroupOf(ledger, ns);
  Activity& activity = groups_[group];
  activity.writes = now - activity.last_write < kIdle ? std::min(activity.writes + 1, kBusyWrites) : 1;
  activity.last_write = now;
  activity.last_writer = ns;
  if (activity.writers.size() >= kMaxSharers) activity.writers.clear();
  activity.writers.insert(ns);
  activity.largest.Raise(amounts);
  activity.sources.try_emplace(source.Id(), source);

  const std::vector<Source>& allowed = activity.in_force.sources;
  Amounts drawn = activity.drawn;
  drawn.Add(amounts);
  if (!activity.in_force.amounts.Covers(drawn) || !activity.in_force.Has(ns) ||
      std::ranges::count(allowed, source.Id(), &Source::Id) == 0) {
    return sequence;
  }
  activity.drawn = std::move(drawn);
  unpublished_[hold_id] = {std::move(group), sequence, std::move(amounts), !source.cluster.empty()};
  return 0;
}

// A successor lists what has landed on the control plane. It may not reach a member, so what has landed there must be
// published first.
void Allowances::HoldEnded(uint64_t hold_id) {
  const auto write = unpublished_.find(hold_id);
  if (write != unpublished_.end() && !write->second.of_member) Refill(hold_id);
}

void Allowances::Refill(uint64_t hold_id) {
  const auto write = unpublished_.extract(hold_id);
  if (!write) return;
  Amounts& drawn = groups_.at(write.mapped().group).drawn;
  drawn = drawn.Beyond(write.mapped().amounts);
}

void Allowances::Withdraw() {
  groups_.clear();
  unpublished_.clear();
}

Allowance Allowances::Size(const Ledger& ledger, const Group& group, const Activity& activity, int64_t rivals,
                           size_t names) {
  const bool shared = group.ns.empty();
  std::vector<std::string> namespaces =
      shared ? Sharers(ledger, group, activity.writers, names) : std::vector{group.ns};
  Allowance allowance;
  for (const auto& [resource, largest] : activity.largest) {
    if (namespaces.empty()) return {};
    std::multimap<Quantity, std::string> rooms;
    for (const std::string& ns : namespaces) rooms.emplace(ledger.limits().RoomOf(ns, resource).own, ns);
    // The allowance goes by the median namespace, and leaves out the namespaces that have much less room.
    const Quantity own = std::next(rooms.begin(), std::ssize(rooms) / 2)->first;
    const int64_t writes =
        std::min({Quarter(own).FloorDivide(largest),
                  Quarter(ledger.limits().RoomOf(namespaces.front(), resource).shared).FloorDivide(largest) / rivals,
                  kWritesInFlight});
    allowance.amounts.Add(resource, largest.Times(writes));
    namespaces.clear();
    for (auto room = rooms.lower_bound(largest.Times(2 * writes)); room != rooms.end(); ++room)
      namespaces.push_back(room->second);
  }
  std::ranges::sort(namespaces);
  if (shared) allowance.shared_by = std::move(namespaces);
  allowance.ns = group.ns;
  for (const auto& source : activity.sources) allowance.sources.push_back(source.second);
  return allowance;
}

std::vector<Allowance> Allowances::Propose(const Ledger& ledger, Instant now) {
  if (std::erase_if(groups_, [&](const auto& item) { return now - item.second.last_write >= kIdle; }) > 0) {
    std::erase_if(unpublished_, [&](const auto& item) { return !groups_.contains(item.second.group); });
  }
  proposed_at_sequence_ = last_sequence_;
  std::vector<const Activity*> busy;
  size_t shared = 0;
  for (const auto& [group, activity] : groups_) {
    if (activity.writes < kBusyWrites || busy.size() == kMaxAllowances) continue;
    busy.push_back(&activity);
    shared += group.ns.empty() ? 1 : 0;
  }
  std::vector<Allowance> allowances;
  for (auto& [group, activity] : groups_) {
    activity.proposed = {};
    if (std::ranges::count(busy, &activity) > 0) {
      const auto rival = [&, &ns = activity.last_writer](const Activity* other) {
        return ledger.limits().ShareTree(ns, other->last_writer);
      };
      activity.proposed = Size(ledger, group, activity, std::max<int64_t>(std::ranges::count_if(busy, rival), 1),
                               kMaxSharers / std::max<size_t>(shared, 1));
      if (!activity.proposed.amounts.empty()) allowances.push_back(activity.proposed);
    }
    activity.in_force.amounts.Lower(activity.proposed.amounts);
    std::erase_if(activity.in_force.shared_by,
                  [&proposed = activity.proposed](const std::string& ns) { return !proposed.Has(ns); });
  }
  return allowances;
}

void Allowances::Published() {
  for (auto& [group, activity] : groups_) activity.in_force = activity.proposed;
  std::vector<uint64_t> published;
  for (const auto& [id, write] : unpublished_) {
    if (write.sequence <= proposed_at_sequence_) published.push_back(id);
  }
  for (const uint64_t id : published) Refill(id);
}

}  // namespace fedquota::quota
