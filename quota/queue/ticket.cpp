#include "quota/queue/ticket.h"

#include <algorithm>

#include "quota/cost/workload.h"
#include "quota/karmada/pairings.h"
#include "quota/karmada/workloads.h"

namespace fedquota::quota {
namespace {

// The binding as the scheduler is expected to write it: as it last tried to, or else one copy on a cluster not yet
// known.
Binding Expected(const Pairing& pairing, const std::vector<Target>& tried) {
  Binding binding = *pairing.binding;
  const Placement placement = pairing.With({});
  const bool divisible = pairing.workload != nullptr && pairing.workload->priced ? HasReplicas(*pairing.workload)
                                                                                 : !binding.has_components;
  if (divisible) binding.replicas = placement.WantedReplicas();
  binding.placed = tried;
  Quantity sum;
  for (Target& target : binding.placed) {
    if (!binding.divided) target.replicas = binding.replicas;
    sum += Quantity::Of(target.replicas);
  }
  // Karmada may count fewer replicas than the template asks for, as of a Job with few completions.
  const bool resized = sum != Quantity::Of(binding.replicas) && sum != Quantity::Of(pairing.binding->replicas);
  if (binding.placed.empty() || (divisible && binding.divided && resized)) binding.placed = {{"", binding.replicas}};
  binding.suspended.reset();
  binding.parking.reset();
  return binding;
}

Stage StageOf(const Entry& entry, const Binding& binding) {
  if (!binding.Unplaced()) return Stage::kPlaced;
  if (!binding.Parked() && (binding.suspended == true || !HasPods(entry, binding))) return Stage::kHeldBack;
  if (HasRoom(entry)) return Stage::kReleased;
  const auto own = [&](const Running& pods) { return pods.root == binding.bound && pods.HasPods(); };
  const bool drains = entry.pod_mode != PodMode::kOff && binding.parking && binding.parking->taken_back > 0 &&
                      std::ranges::any_of(entry.running, own);
  return entry.StoredContent<Work>() != nullptr || drains ? Stage::kLeaving : Stage::kWaiting;
}

// Emptying the clusters of any other would leave something running.
bool CanBeTakenBack(const Binding& binding) {
  return !binding.preserves && binding.required_on.empty() && binding.evicted.empty() && binding.suspended != true;
}

const Object* TemplateOf(const Entry& entry, const Pairing& pairing) {
  const auto found = std::ranges::find(entry.stored, pairing.workload, &Object::As<Workload>);
  return pairing.workload == nullptr ? nullptr : &*found;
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

bool HasPods(const std::vector<PodSet>& sets) {
  return std::ranges::any_of(sets, [](const PodSet& set) { return set.scope.pod && set.replicas > 0; });
}

bool HasPods(const Entry& entry, const Binding& binding) {
  const Workload* workload = TemplatesFor(entry, binding).back();
  return HasPods(workload != nullptr && workload->priced ? workload->sets : binding.sets);
}

int64_t PriorityOf(const Catalog& catalog, const std::vector<PodSet>& sets) {
  std::optional<int64_t> highest;
  for (const PodSet& set : sets) {
    if (set.scope.pod) highest = std::max(highest, std::optional(catalog.PriorityOf(set.scope.priority_class)));
  }
  return highest.value_or(0);
}

bool HasRoom(const Entry& entry) {
  return std::ranges::any_of(entry.holds, [](const Hold& hold) {
    const auto* binding = hold.object.As<Binding>();
    return hold.until != Until::kShipped &&
           (!hold.promise.empty() || (binding != nullptr && !hold.landed() && !binding->Unplaced()));
  });
}

std::optional<Ticket> TicketOf(const Ledger& ledger, const EntryKey& key, const Entry& entry,
                               const std::optional<std::vector<Target>>& tried) {
  if (!ConcernsQueue(entry)) return std::nullopt;
  const Pairing pairing = StoredPairing(entry);
  const Workload* workload = pairing.workload;
  const Parking parking = pairing.binding->parking.value_or(Parking());
  Ticket ticket;
  ticket.binding = *entry.Stored(SourceOf(Role::kBinding));
  ticket.stage = StageOf(entry, *pairing.binding);
  ticket.rank = {
      PriorityOf(ledger.catalog(), workload != nullptr && workload->priced ? workload->sets : pairing.binding->sets),
      workload != nullptr ? workload->created : parking.created, parking.arrived, key};
  ticket.since = std::max({ticket.rank.created, parking.created, parking.taken_back});
  ticket.api_version = workload != nullptr ? TemplateOf(entry, pairing)->source.ApiVersion() : parking.api_version;
  if (ticket.stage == Stage::kPlaced || ticket.stage == Stage::kLeaving) {
    ticket.need = entry.charge;
    // Taking it back would free none of its claims.
    for (const Running& pods : entry.running) ticket.need = ticket.need.Beyond(pods.volumes);
    ticket.preemptible = ticket.stage == Stage::kPlaced && workload != nullptr && workload->preemptible &&
                         CanBeTakenBack(*pairing.binding);
    return ticket;
  }
  ticket.tried = tried.value_or(parking.refused);
  const Binding expected = Expected(pairing, ticket.tried);
  ticket.need = Placement(workload, &expected).Settled();
  ticket.shape = Encode(ticket.need);
  for (const PodSet& set : workload != nullptr ? workload->sets : expected.sets)
    ticket.shape += Join(set.claim_templates, ",") + ';';
  ticket.shape = Digest(ticket.shape) + std::to_string(ticket.shape.size());
  return ticket;
}

Evaluation TryPlacing(const Ledger& ledger, const Ticket& ticket, const Judge& judge) {
  const Entry entry = ledger.Get(ticket.rank.key);
  const Pairing pairing{StoredTemplate(entry, ticket.spec().bound), &ticket.spec()};
  Object placed = ticket.binding;
  placed.content = std::make_shared<const Content>(Expected(pairing, ticket.tried));
  Evaluation evaluation = judge({std::move(placed), ticket.binding, {}, true});
  const auto claims = [](const PodSet& set) { return !set.claim_templates.empty(); };
  if (!Admits(evaluation.outcome) || pairing.workload == nullptr ||
      std::ranges::none_of(pairing.workload->sets, claims))
    return evaluation;
  Evaluation with_claims = judge({*TemplateOf(entry, pairing), std::nullopt, {}, true});
  return with_claims.outcome == Outcome::kDenied ? std::move(with_claims) : std::move(evaluation);
}

bool RunsNothing(const Entry& entry) {
  const auto placed = [](const Object* object) {
    return object->As<Binding>() != nullptr && !object->As<Binding>()->Unplaced();
  };
  return entry.StoredContent<Work>() == nullptr && std::ranges::none_of(entry.Candidates(), placed);
}

bool WouldWait(const Evaluation& evaluation) {
  const auto* workload = evaluation.write.object.As<Workload>();
  const std::vector<Shortfall> shortfalls = Denying(evaluation);
  return evaluation.outcome == Outcome::kDenied && workload != nullptr && HasPods(workload->sets) &&
         RunsNothing(evaluation.entry) && !Hopeless(shortfalls) &&
         std::ranges::all_of(shortfalls, [](const Shortfall& one) { return one.when_full.queues; });
}

std::vector<Shortfall> Denying(const Evaluation& evaluation) {
  std::vector<Shortfall> shortfalls = evaluation.shortfalls;
  std::erase_if(shortfalls, [](const Shortfall& one) { return one.enforcement != Enforcement::kDeny; });
  return shortfalls;
}

bool Hopeless(const std::vector<Shortfall>& shortfalls) {
  return std::ranges::any_of(shortfalls, [](const Shortfall& one) {
    return std::ranges::any_of(one.exceeded, &Shortfall::Figures::hopeless);
  });
}

}  // namespace fedquota::quota
