#include "quota/queue/ticket.h"

#include <fmt/format.h>

#include <algorithm>
#include <tuple>

#include "base/text.h"
#include "quota/cost/direct.h"
#include "quota/cost/workload.h"
#include "quota/karmada/runs.h"
#include "quota/karmada/take_back.h"
#include "quota/model/resource_names.h"
#include "quota/queue/order.h"
#include "quota/queue/steering.h"

namespace fedquota::quota {

namespace {

bool HasReservation(const Entry& entry) {
  return std::ranges::any_of(entry.holds, [](const Hold& hold) { return hold.until == Until::kPlaced; });
}

bool StillRuns(const Entry& entry, const Binding& binding) {
  const Direct* direct = entry.StoredBinding()->direct();
  if (direct != nullptr && WaitsForFirstRun(*direct)) return false;
  if (!binding.Unplaced() || direct != nullptr) return !ByResource(entry.charge)[kPods].IsZero();
  const auto own = [&](const Running& pods) { return pods.root == binding.bound && pods.HasPods(); };
  const auto shipped = [](const Object& object) { return object.As<Work>() != nullptr && object.As<Work>()->Counts(); };
  const bool drains = entry.pod_mode != PodMode::kOff && binding.parking && binding.parking->taken_back > 0 &&
                      std::ranges::any_of(entry.running, own) && !ByResource(entry.charge)[kPods].IsZero();
  return drains || std::ranges::any_of(entry.stored, shipped);
}

// More replicas wait only once their placement has been refused. Until then they are the scheduler's.
Stage StageOf(const Entry& entry, const Pairing& pairing, bool refused) {
  const Binding& binding = *pairing.binding;
  if (!IsIdle(pairing)) {
    if (!WantsMore(pairing) || !(binding.Parked() || refused || HasReservation(entry))) return Stage::kPlaced;
    return HasRoom(entry) ? Stage::kReleased : Stage::kWaiting;
  }
  const bool suspended = pairing.workload != nullptr && pairing.workload->suspended;
  if (suspended || (!binding.Parked() && (binding.suspended == true || !HasPods(entry, binding))))
    return Stage::kHeldBack;
  if (HasRoom(entry)) return Stage::kReleased;
  return StillRuns(entry, binding) ? Stage::kLeaving : Stage::kWaiting;
}

int64_t ReplicasOf(const Pairing& pairing) {
  const Workload* workload = pairing.workload;
  if (workload == nullptr || !workload->priced || !HasReplicas(*workload)) return pairing.binding->replicas;
  const int64_t replicas = workload->sets.front().replicas;
  return std::min(replicas, workload->most_running.value_or(replicas));
}

// The clusters that a workload was taken from, as far as it can still have them.
std::vector<Target> HomeOf(const Pairing& pairing, const Outlook& outlook) {
  const Binding& binding = *pairing.binding;
  if (!binding.Stopped() || !IsIdle(pairing)) return {};
  std::vector<Target> home = binding.parking->home;
  const ClusterNames allowed = outlook.Allowed();
  std::erase_if(home, [&](const Target& target) {
    if (!binding.Unplaced()) return std::ranges::count(binding.placed, target.cluster, &Target::cluster) == 0;
    return outlook.known() && !std::ranges::binary_search(allowed, target.cluster);
  });
  if (binding.divided && ReplicasOf(pairing) > 0 && !home.empty()) DivideByWeight(ReplicasOf(pairing), home);
  if (!binding.divided) std::ranges::for_each(home, [&](Target& target) { target.replicas = ReplicasOf(pairing); });
  return home;
}

// Where it was, or else where the scheduler last tried, or else where the scheduler will.
void Foresee(const Ledger& ledger, const Pairing& pairing, const Hearsay& hearsay, Ticket& ticket) {
  if (const Direct* direct = pairing.direct()) {
    ticket.expected.targets = {{direct->cluster, direct->binding.replicas}};
    return;
  }
  const Parking parking = ticket.parking();
  const Outlook outlook(*pairing.binding, ledger.catalog().fleet());
  Attempt& expected = ticket.expected;
  expected = {HomeOf(pairing, outlook), {outlook.excluded(), parking.steered}};
  if (!hearsay.doubts_forecast) ticket.tried = hearsay.refused.value_or(parking.refused);
  expected.returns = !expected.targets.empty();
  if (expected.returns) return;

  const Exclusions least =
      pairing.binding->Unplaced() ? LeastExclusions(ledger, ticket.ns(), pairing, outlook) : expected.exclusions;
  if (!ticket.tried.empty() && std::ranges::includes(outlook.excluded(), least.clusters)) {
    expected.targets = ticket.tried;
    return;
  }
  expected.exclusions = least;
  if (!outlook.known() || hearsay.doubts_forecast) return;
  const Outlook::Spread spread = outlook.Without(least.clusters, ReplicasOf(pairing));
  ticket.nowhere = spread.targets.empty() && ticket.tried.empty();
  if (spread.certain || (outlook.plain() && !outlook.divides())) expected.targets = spread.targets;
  if (!spread.certain) std::ranges::for_each(expected.targets, [](Target& target) { target.cluster.clear(); });
}

void Price(const Ledger& ledger, const Pairing& pairing, Ticket& ticket) {
  const Parking parking = ticket.parking();
  const Surcharge basis = BasisOfSurcharge(ledger, ticket.rank.key, pairing);
  const bool holds = parking.surcharge.price == basis.price;
  if (holds) ticket.surcharge = parking.surcharge.amounts;
  ticket.quoted = (holds ? parking.surcharge.overrides : "") == basis.overrides;
  if (!ticket.waits()) return;
  ticket.need = NeedFor(pairing, BindingFor(pairing, ticket.expected.targets), ticket.surcharge);
  // What decides whether room is taken back for it, and where else it can go, is part of its shape too.
  std::string shape =
      fmt::format("{} {} {} {} {} {} {} {} {} {}", Encode(ticket.need), Encode(ticket.has), parking.policy,
                  static_cast<int>(ticket.preemptibility), parking.parked, ticket.quoted, ticket.taken_back,
                  parking.timeouts.count, ticket.expected.returns, ticket.EndAt(0).value_or(0));
  for (const PodSet& set : SetsOf(pairing)) shape += Join(set.claim_templates, ",") + ';';
  ticket.shape = Digest(shape) + std::to_string(shape.size());
}

}  // namespace

// Of two names that differ in a number, the shorter has the lower.
bool Rank::operator<(const Rank& other) const {
  const auto order = [](const Rank& rank) {
    return std::tuple<bool, int64_t, int64_t, int64_t, size_t, const EntryKey&>(
        !rank.reclaims, -rank.priority, rank.created, rank.arrived, rank.key.name.size(), rank.key);
  };
  return order(*this) < order(other);
}

const std::vector<PodSet>& SetsOf(const Pairing& pairing) {
  return pairing.workload != nullptr && pairing.workload->priced ? pairing.workload->sets : pairing.binding->sets;
}

bool HasPods(const std::vector<PodSet>& sets) {
  return std::ranges::any_of(sets, [](const PodSet& set) { return set.scope.pod && set.replicas > 0; });
}

bool HasPods(const Entry& entry, const Binding& binding) {
  return HasPods(SetsOf({TemplatesFor(entry, binding).back(), &binding}));
}

int64_t PriorityOf(const Catalog& catalog, const std::vector<PodSet>& sets, const Binding* binding) {
  std::optional<int64_t> highest;
  for (const PodSet& set : sets) {
    if (!set.scope.pod) continue;
    const bool by_policy = set.scope.priority_class.empty() && binding != nullptr && binding->priority;
    highest = std::max(highest, by_policy ? binding->priority : catalog.PriorityOf(set.scope.priority_class));
  }
  return std::clamp<int64_t>(highest.value_or(0), INT32_MIN, INT32_MAX);
}

bool HasRoom(const Entry& entry) {
  const Binding* stored = StoredPairing(entry).binding;
  return std::ranges::any_of(entry.holds, [&](const Hold& hold) {
    const Binding* binding = hold.object.binding();
    const bool places = binding != nullptr && !hold.landed() && !binding->Unplaced() &&
                        (stored == nullptr || stored->Unplaced() || Sum(binding->placed) > Sum(stored->placed));
    return hold.until != Until::kShipped && (places || !ByResource(entry.charge).Covers(ByResource(hold.promise)));
  });
}

Binding BindingFor(const Pairing& pairing, const std::vector<Target>& targets) {
  Binding binding = *pairing.binding;
  const bool divisible = pairing.workload != nullptr && pairing.workload->priced ? HasReplicas(*pairing.workload)
                                                                                 : !binding.has_components;
  if (divisible) binding.replicas = pairing.With({}).WantedReplicas();
  binding.placed = targets;
  if (!binding.divided)
    std::ranges::for_each(binding.placed, [&](Target& target) { target.replicas = binding.replicas; });
  // Karmada may count fewer replicas than the template asks for, as of a Job with few completions.
  const int64_t sum = Sum(binding.placed);
  const bool resized = sum != binding.replicas && sum != ReplicasOf(pairing) && sum != pairing.binding->replicas;
  if (binding.placed.empty() || (divisible && binding.divided && resized)) binding.placed = {{"", binding.replicas}};
  binding.suspended.reset();
  binding.parking.reset();
  return binding;
}

Charge NeedFor(const Pairing& pairing, const Binding& placed, const Amounts& surcharge) {
  Charge need = Placement(pairing.workload, &placed).Settled();
  const std::vector<PodSet>& sets = SetsOf(pairing);
  if (sets.empty()) return need;
  const std::string cluster = placed.placed.size() == 1 ? placed.placed.front().cluster : "";
  for (const auto& [resource, amount] : surcharge) need.Add(sets.front().BucketOf(resource, cluster), amount);
  return need;
}

Surcharge BasisOfSurcharge(const Ledger& ledger, const EntryKey& key, const Pairing& pairing) {
  return {Digest(Encode(CostOf(SetsOf(pairing)))),
          key.direct() ? "" : ledger.catalog().OverridesOf(key.ns, pairing.binding->bound)};
}

std::optional<Ticket> TicketOf(const Ledger& ledger, const EntryKey& key, const Entry& entry, const Hearsay& hearsay) {
  const Pairing pairing = StoredPairing(entry);
  if (pairing.binding == nullptr) return std::nullopt;
  const Workload* workload = pairing.workload;
  Ticket ticket;
  ticket.binding = *entry.StoredBinding();
  const Parking parking = ticket.parking();
  ticket.stage = StageOf(entry, pairing, hearsay.refused.has_value());
  ticket.runs = !IsIdle(pairing);
  ticket.rank = {PriorityOf(ledger.catalog(), SetsOf(pairing), pairing.binding),
                 workload != nullptr ? workload->created : parking.created, parking.arrived, key};
  ticket.since = std::max({ticket.rank.created, parking.created, parking.taken_back, parking.timeouts.last});
  // More replicas are as old as their wait.
  if (ticket.runs && ticket.waits()) ticket.since = ticket.rank.created = parking.arrived / kMicrosInSecond;
  ticket.api_version = workload != nullptr
                           ? std::ranges::find(entry.stored, workload, &Object::As<Workload>)->source.ApiVersion()
                           : parking.api_version;
  ticket.line = LineNameOf(ledger, key.ns);
  ticket.run = RunOf(entry, nullptr);
  if (ticket.run && CanBeEnded(entry)) ticket.run_limit = ticket.run->time.Limit(ledger.limits().MaxRunTimeOf(key.ns));
  ticket.preemptibility = entry.preemptibility;
  ticket.taken_back = parking.taken_back > 0 && !ticket.runs;
  ticket.suspended = workload != nullptr && workload->suspended;
  ticket.has = entry.charge;
  for (const Running& pods : entry.running) ticket.has = ticket.has.Beyond(pods.volumes);
  if (ticket.runs) {
    ticket.preemptible = entry.preemptibility == Preemptibility::kAlways ||
                         (entry.preemptibility == Preemptibility::kByBudget && AllPreemptible(ledger, key.ns));
    ticket.awaits_start = AwaitsStart(entry);
    for (const Object& object : entry.stored) {
      if (const auto* work = object.As<Work>()) ticket.shipped = std::max(ticket.shipped, work->created);
    }
  }
  if (ticket.waits() || (!ticket.runs && pairing.binding->Parked())) Foresee(ledger, pairing, hearsay, ticket);
  if (ticket.waits() || !parking.surcharge.amounts.empty()) Price(ledger, pairing, ticket);
  return ticket;
}

bool RunsNothing(const Entry& entry) {
  const auto placed = [](const Object* object) {
    return object->binding() != nullptr && !object->binding()->Unplaced();
  };
  return entry.StoredContent<Work>() == nullptr && std::ranges::none_of(entry.Candidates(), placed);
}

// A dearer pod is shipped at once, and so is the resuming of a Job that has replicas placed.
bool CanWait(const Evaluation& evaluation) {
  const Entry& entry = evaluation.entry;
  const auto* workload = evaluation.write.object.As<Workload>();
  if (workload == nullptr || !HasPods(workload->sets)) return false;
  if (RunsNothing(entry)) return true;
  const auto* before = evaluation.write.old ? evaluation.write.old->As<Workload>() : nullptr;
  if (workload->direct) {
    return before != nullptr && (OfPods(PriceOfDirect(&*evaluation.write.old)).empty() ||
                                 (before->direct->released && CostOfOne(*before).Covers(CostOfOne(*workload))));
  }
  if (before == nullptr || !HasReplicas(*workload)) return false;
  return std::ranges::all_of(
             BindingsFor(entry, *workload),
             [&](const Binding* binding) {
               const auto each = [&](const Workload* version) { return Placement(version, binding).Placed(); };
               return binding != nullptr && binding->required_on.empty() && each(before).Covers(each(workload));
             }) &&
         std::ranges::none_of(entry.stored, [&](const Object& object) {
           const auto* work = object.As<Work>();
           return work != nullptr && work->replicas > 0 &&
                  (before->suspended || !CostOfOne(*before).Covers(CostOfOne(*workload)));
         });
}

bool WouldWait(const Evaluation& evaluation) {
  const std::vector<Shortfall> shortfalls = Denying(evaluation);
  return evaluation.outcome == Outcome::kDenied && CanWait(evaluation) && !Hopeless(shortfalls) &&
         std::ranges::all_of(shortfalls, [](const Shortfall& one) { return one.when_full.queues; });
}

std::vector<Shortfall> Denying(const Evaluation& evaluation) {
  std::vector<Shortfall> shortfalls = evaluation.shortfalls;
  std::erase_if(shortfalls, [](const Shortfall& one) { return one.enforcement != Enforcement::kDeny; });
  return shortfalls;
}

}  // namespace fedquota::quota
