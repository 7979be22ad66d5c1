#include "quota/cost/shipments.h"

#include <algorithm>

namespace fedquota::quota {
namespace {

bool Paused(const Work& work, const Plan& plan) {
  return work.paused || (plan.binding != nullptr && std::ranges::binary_search(plan.binding->paused, work.cluster));
}

// The greatest version of each Work, by cluster and name.
using ByWork = std::map<std::pair<std::string, std::string_view>, Charge>;

void Note(const Shipment& shipment, Charge charge, ByWork& works) {
  Charge& known = works[{shipment.work->cluster, shipment.name}];
  known = AtLeast(std::move(charge), known);
}

std::map<std::string, Charge> ByCluster(const ByWork& works) {
  std::map<std::string, Charge> clusters;
  for (const auto& [key, charge] : works) clusters[key.first].Add(charge);
  return clusters;
}

// Whether the plan brings replicas to this cluster that may be another's, and no Work there asks for more than those.
bool MovesTo(const std::string& cluster, const Plan& plan, Shipments shipments) {
  const auto planned = plan.replicas.find(cluster);
  if (planned == plan.replicas.end()) return true;
  const auto here = [&](const Shipment& one) { return one.work->cluster == cluster && one.work->divisible; };
  const auto first = std::ranges::find_if(shipments, here);
  if (first == shipments.end()) return true;
  const auto beyond = [&](const Shipment& one) { return here(one) && one.work->replicas > planned->second; };
  return plan.binding->divided && first->work->replicas < planned->second && std::ranges::none_of(shipments, beyond);
}

}  // namespace

Basis Plan::On(const std::string& cluster) const {
  const auto found = replicas.find(cluster);
  const bool placed = found != replicas.end();
  return {placed || evicted.contains(cluster), placed ? found->second : 0, each.value_or(Charge())};
}

Fate FateOf(const Shipment& shipment, const Plan& plan) {
  const std::string& cluster = shipment.work->cluster;
  if (shipment.work->leaving) return Fate::kDeparts;
  if (plan.binding == nullptr || std::ranges::binary_search(plan.binding->kept, cluster)) return Fate::kAbandoned;
  if (plan.replicas.contains(cluster)) return Fate::kStays;
  if (plan.binding->preserves) return Fate::kAbandoned;
  return plan.evicted.contains(cluster) || shipment.basis.bound ? Fate::kDeparts : Fate::kAbandoned;
}

Work Rewritten(const Shipment& shipment, const Plan& plan) {
  Work work = *shipment.work;
  if (shipment.stuck || Paused(work, plan)) return work;
  const Basis& basis = shipment.basis;
  const auto placed = plan.replicas.find(work.cluster);
  // A count below the basis is that of a Work whose growth was refused.
  if (work.divisible && !work.pinned && work.replicas <= basis.replicas && placed != plan.replicas.end() &&
      placed->second != basis.replicas) {
    work.replicas = placed->second;
  }
  if (!plan.each || basis.each.empty() || *plan.each == basis.each) return work;

  ResourceNames overridden;
  AddGrowing(basis.each, work.each, overridden);
  AddGrowing(work.each, basis.each, overridden);
  work.each = Only(work.each, overridden);
  work.each.Add(plan.each->Beyond(Only(*plan.each, overridden)));
  return work;
}

Charge CaughtUp(const Charge& placed, const Plan& plan, Shipments shipments) {
  ByWork shipped;
  ByWork reported;
  for (const Shipment& shipment : shipments) {
    const Fate fate = FateOf(shipment, plan);
    if (fate == Fate::kDeparts) continue;
    if (fate == Fate::kAbandoned || Paused(*shipment.work, plan)) {
      Note(shipment, shipment.work->Runs(true), shipped);
      continue;
    }
    Work next = Rewritten(shipment, plan);
    next.replicas = std::min(next.replicas, shipment.work->replicas);
    const bool retained = next.member_counts && next.divisible;
    Note(shipment, retained && !next.unapplied ? next.Shipped() : next.Runs(), shipped);
    if (retained) Note(shipment, next.Reported(), reported);
  }

  std::map<std::string, Charge> clusters;
  for (const auto& [bucket, amount] : placed) clusters[bucket.cluster].Add(bucket, amount);
  const std::map<std::string, Charge> with_works = ByCluster(shipped);
  for (const auto& [cluster, charge] : with_works) clusters[cluster] = AtLeast(charge, clusters[cluster]);

  // Where members retain the count, the replicas need not be on the clusters that they were placed on. So those
  // clusters, and what is not placed yet, are compared as one.
  Charge running;
  Charge planned = std::move(clusters[""]);
  clusters.erase("");
  for (const auto& [cluster, charge] : ByCluster(reported)) {
    running.Add(charge);
    planned.Add(clusters.extract(cluster).mapped());
  }
  // A new cluster starts what is placed on it, and the others give nothing up for that.
  for (auto& [cluster, charge] : clusters) {
    if (reported.empty() || with_works.contains(cluster)) continue;
    running.Add(charge);
    planned.Add(std::exchange(charge, {}));
  }
  Charge total = AtLeast(std::move(running), planned);
  for (const auto& [cluster, charge] : clusters) total.Add(charge);
  total.Cap();
  return total;
}

Charge AsShipped(const Plan& plan, Shipments shipments) {
  ByWork works;
  for (const Shipment& shipment : shipments) {
    const Fate fate = FateOf(shipment, plan);
    if (fate != Fate::kDeparts)
      Note(shipment, AtLeast(shipment.work->Runs(fate == Fate::kAbandoned), shipment.work->WithOldPods()), works);
  }
  Charge total;
  for (const auto& [name, charge] : works) total.Add(charge);
  total.Cap();
  return total;
}

// What an override adds and what a paused Work keeps are no surprise: every write is judged with them.
bool KeepsMoreBeside(const std::string& cluster, const Plan& plan, Shipments shipments) {
  const bool moves = MovesTo(cluster, plan, shipments);
  return std::ranges::any_of(shipments, [&](const Shipment& one) {
    const Work& work = *one.work;
    if (work.cluster == cluster || work.remaining == 0 || Paused(work, plan) || FateOf(one, plan) != Fate::kStays)
      return false;
    const Work next = Rewritten(one, plan);
    const bool shrinks =
        next.replicas < work.replicas || (!work.member_counts && work.rollout.pods > work.WantedPods());
    if (shrinks && !moves) return true;
    const Charge& each = one.stuck && work.divisible && work.overrides.empty() && plan.each ? *plan.each : next.each;
    return (work.divisible && !work.pinned && next.replicas > plan.replicas.at(work.cluster)) ||
           !ByResource(each).Covers(ByResource(work.each)) ||
           !ByResource(work.Runs()).Covers(ByResource(work.WithOldPods()));
  });
}

Charge Departing(const Plan& plan, Shipments shipments) {
  Charge departing;
  for (const Shipment& shipment : shipments) {
    if (plan.binding == nullptr) {
      departing.Add(shipment.work->Runs());
    } else if (FateOf(shipment, plan) == Fate::kDeparts) {
      departing = AtLeast(std::move(departing), shipment.work->Runs());
    }
  }
  departing.Cap();
  return departing;
}

}  // namespace fedquota::quota
