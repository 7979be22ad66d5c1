#include "quota/queue/steering.h"

#include <fmt/format.h>

#include <algorithm>
#include <iterator>
#include <set>
#include <span>

#include "base/text.h"
#include "quota/cost/direct.h"
#include "quota/cost/workload.h"
#include "quota/model/resource_names.h"

namespace fedquota::quota {

namespace {

// Each costs an evaluation.
constexpr size_t kMaxSingleClusters = 32;
// Work that has started on none of its clusters has room taken back for it only this long after its last try.
constexpr int64_t kSecondsOfDistrust = 3600;

ClusterNames Sorted(ClusterNames names) {
  std::ranges::sort(names);
  names.erase(std::unique(names.begin(), names.end()), names.end());
  return names;
}

ClusterNames NamesOf(const std::vector<Target>& targets) {
  ClusterNames names;
  std::ranges::transform(targets, std::back_inserter(names), &Target::cluster);
  return Sorted(std::move(names));
}

ClusterNames Minus(const ClusterNames& names, const ClusterNames& taken) {
  ClusterNames left;
  std::ranges::set_difference(names, taken, std::back_inserter(left));
  return left;
}

// Adds clusters for a reason, if the policy can do without them all.
bool Exclude(const Outlook& outlook, const ClusterNames& clusters, const std::string& why, Exclusions& exclusions) {
  const ClusterNames more = Minus(clusters, exclusions.clusters);
  ClusterNames all = exclusions.clusters;
  all.insert(all.end(), more.begin(), more.end());
  all = Sorted(std::move(all));
  if (more.empty() || !outlook.MayExclude(all)) return more.empty();
  constexpr size_t kMaxNamed = 3;
  const std::string rest = more.size() > kMaxNamed ? fmt::format(" and {} more", more.size() - kMaxNamed) : "";
  exclusions.reason += fmt::format("{}kept off {}{}, {}", exclusions.reason.empty() ? "" : "; ",
                                   fmt::join(std::span(more).first(std::min(more.size(), kMaxNamed)), ", "), rest, why);
  exclusions.clusters = std::move(all);
  return true;
}

ClusterNames LackingFlavor(const Ledger& ledger, const Pairing& pairing, const ClusterNames& clusters) {
  ClusterNames lacking;
  for (const PodSet& set : SetsOf(pairing)) {
    const auto having = ledger.limits().flavors()->ClustersFor(set.cost, set.scope);
    if (!having || set.replicas == 0) continue;
    std::ranges::copy_if(clusters, std::back_inserter(lacking),
                         [&](const std::string& one) { return !having->contains(one); });
  }
  return Sorted(std::move(lacking));
}

// The clusters whose own room a shortfall is of: that of a slice, or those of a Flavor that only some clusters have.
ClusterNames ClustersShortOfRoom(const Ledger& ledger, const std::vector<Shortfall>& shortfalls) {
  ClusterNames clusters;
  for (const Shortfall& shortfall : shortfalls) {
    if (!shortfall.id.cluster.empty()) clusters.push_back(shortfall.id.cluster);
    for (const Shortfall::Figures& figures : shortfall.exceeded) {
      const Flavor* flavor = ledger.limits().flavors()->Find(figures.limit.resource);
      if (flavor != nullptr && shortfall.id.cluster.empty())
        clusters.insert(clusters.end(), flavor->clusters.begin(), flavor->clusters.end());
    }
  }
  return Sorted(std::move(clusters));
}

Prospect Try(const Ticket& ticket, const Entry& entry, Attempt attempt, const Judge& judge) {
  const Pairing pairing{StoredTemplate(entry, ticket.spec().bound), &ticket.spec()};
  const Binding binding = BindingFor(pairing, attempt.targets);
  Write write{ticket.binding, ticket.binding, {}, true};
  write.object.content =
      ticket.direct() != nullptr ? Released(ticket.binding).content : std::make_shared<const Content>(binding);
  write.of_queue = true;
  Charge need = NeedFor(pairing, binding, ticket.surcharge);
  if (!ticket.surcharge.empty()) write.surcharge = need.Beyond(NeedFor(pairing, binding, {}));
  Prospect prospect{std::move(attempt), std::move(need), judge(std::move(write))};
  const auto claims = [](const PodSet& set) { return !set.claim_templates.empty(); };
  if (!Admits(prospect.evaluation.outcome) || pairing.workload == nullptr || ticket.direct() != nullptr ||
      std::ranges::none_of(pairing.workload->sets, claims))
    return prospect;
  Evaluation with_claims =
      judge({*std::ranges::find(entry.stored, pairing.workload, &Object::As<Workload>), std::nullopt, {}, true});
  if (with_claims.outcome == Outcome::kDenied) prospect.evaluation = std::move(with_claims);
  return prospect;
}

// An attempt whose shares are not certain has fewer clusters than the one before it, so refusals cannot go round.
std::vector<Attempt> OtherAttempts(const Ledger& ledger, const Ticket& ticket, const Entry& entry,
                                   const ClusterNames& short_of_room) {
  const Pairing pairing{StoredTemplate(entry, ticket.spec().bound), &ticket.spec()};
  const Outlook outlook(ticket.spec(), ledger.catalog().fleet());
  const Exclusions least = LeastExclusions(ledger, ticket.ns(), pairing, outlook);
  const ClusterNames in_use = NamesOf(ticket.spec().placed);
  const ClusterNames expected = NamesOf(ticket.expected.targets);
  const int64_t replicas =
      outlook.divides() ? Sum(BindingFor(pairing, ticket.expected.targets).placed) : ticket.spec().replicas;
  std::vector<Attempt> attempts;
  const auto add = [&](const ClusterNames& kept, bool must_be_certain) {
    Exclusions exclusions = least;
    if (!Exclude(outlook, Minus(Minus(outlook.Allowed(), kept), in_use), "for want of room there", exclusions)) return;
    const Outlook::Spread spread = outlook.Without(exclusions.clusters, replicas);
    const auto same = [&](const Attempt& other) { return other.exclusions.clusters == exclusions.clusters; };
    if (spread.targets.empty() || (must_be_certain && !spread.certain) || same(ticket.expected) ||
        std::ranges::any_of(attempts, same))
      return;
    attempts.push_back({spread.targets, std::move(exclusions)});
  };
  add(outlook.Allowed(), true);
  add(Minus(expected, short_of_room), false);
  const ClusterNames usable = Minus(outlook.Usable(), least.clusters);
  for (size_t i = 0; i < std::min(usable.size(), kMaxSingleClusters); ++i) add({usable[i]}, true);
  return attempts;
}

// Only what some cluster lists is compared, since devices that are claimed are in no cluster's figures.
bool IsLargeEnough(const Fleet& fleet, const ClusterNames& clusters, const Amounts& need) {
  Amounts listed;
  Amounts there;
  for (const auto& [name, cluster] : fleet) {
    listed.Raise(cluster.allocatable);
    if (!std::ranges::binary_search(clusters, name) || cluster.unready_since > 0) continue;
    if (cluster.allocatable.empty()) return true;
    there.Add(cluster.allocatable);
  }
  return fleet.empty() || (!there.empty() && std::ranges::all_of(need, [&](const auto& item) {
           return listed[item.first].IsZero() || there[item.first] >= item.second;
         }));
}

}  // namespace

Exclusions FlavorExclusions(const Ledger& ledger, const std::string& ns, const Pairing& pairing,
                            const Outlook& outlook) {
  Exclusions exclusions;
  const ClusterNames lacking =
      Minus(LackingFlavor(ledger, pairing, outlook.Allowed()), NamesOf(pairing.binding->placed));
  if (ledger.limits().Denies(ns)) Exclude(outlook, lacking, "for want of its Flavor", exclusions);
  return exclusions;
}

Exclusions LeastExclusions(const Ledger& ledger, const std::string& ns, const Pairing& pairing,
                           const Outlook& outlook) {
  Exclusions exclusions = FlavorExclusions(ledger, ns, pairing, outlook);
  const Binding& binding = *pairing.binding;
  if (!binding.parking || binding.parking->timeouts.clusters.empty()) return exclusions;
  const ClusterNames failed = Minus(Sorted(binding.parking->timeouts.clusters), NamesOf(binding.placed));
  if (!Minus(Minus(outlook.Usable(), exclusions.clusters), failed).empty())
    Exclude(outlook, failed, "where it did not start", exclusions);
  return exclusions;
}

// Karmada's detector writes the policy's placement over the binding's whenever it looks at the template.
std::optional<Exclusions> ExclusionsAfter(const Ledger& ledger, const Write& write) {
  const Binding& binding = *write.object.As<Binding>();
  const Binding* old = write.old ? write.old->As<Binding>() : nullptr;
  const bool steered = binding.parking && !binding.parking->steered.empty();
  const Entry entry = ledger.Get(KeyOf(write.object));
  const Pairing pairing{TemplatesFor(entry, binding).back(), &binding};
  const auto selects_nodes = [](const PodSet& set) { return !set.scope.nodes.empty(); };
  if (!steered && std::ranges::none_of(SetsOf(pairing), selects_nodes)) return std::nullopt;

  const Outlook outlook(binding, ledger.catalog().fleet());
  const bool fails_over =
      old != nullptr && (binding.evicted.size() > old->evicted.size() || binding.placed.size() < old->placed.size());
  if (!fails_over && !outlook.excluded().empty()) return std::nullopt;
  if (!fails_over && steered && old != nullptr && old->parking && old->parking->policy == binding.parking->policy)
    return Exclusions{Outlook(*old, ledger.catalog().fleet()).excluded(), binding.parking->steered};
  Exclusions exclusions = FlavorExclusions(ledger, write.object.ns, pairing, outlook);
  if (exclusions.clusters == outlook.excluded() && steered != exclusions.clusters.empty()) return std::nullopt;
  return exclusions;
}

Prospect TryPlacing(const Ledger& ledger, const Ticket& ticket, const Judge& judge) {
  const Entry entry = ledger.Get(ticket.rank.key);
  Prospect best = Try(ticket, entry, ticket.expected, judge);
  const ClusterNames short_of_room = ClustersShortOfRoom(ledger, Denying(best.evaluation));
  if (short_of_room.empty() || ticket.expected.returns || ticket.direct() != nullptr) return best;

  // A slice has to be waited for, while what a Budget lacks may be taken back.
  const auto grade = [](const Prospect& prospect) {
    const std::vector<Shortfall> shortfalls = Denying(prospect.evaluation);
    return std::pair(Hopeless(shortfalls), !std::ranges::all_of(shortfalls, &Shortfall::Shared));
  };
  std::vector<Shortfall> elsewhere;
  for (Attempt& attempt : OtherAttempts(ledger, ticket, entry, short_of_room)) {
    Prospect other = Try(ticket, entry, std::move(attempt), judge);
    if (Admits(other.evaluation.outcome)) return other;
    if (other.evaluation.outcome != Outcome::kDenied) continue;
    if (grade(other) < grade(best)) std::swap(other, best);
    if (!grade(other).first) std::ranges::move(Denying(other.evaluation), std::back_inserter(elsewhere));
  }
  best.elsewhere = std::move(elsewhere);
  return best;
}

std::optional<Prospect> TryPlacingForSure(const Ledger& ledger, const Ticket& ticket, const Judge& judge,
                                          int64_t seconds) {
  const Entry entry = ledger.Get(ticket.rank.key);
  const Pairing pairing{StoredTemplate(entry, ticket.spec().bound), &ticket.spec()};
  const Fleet& fleet = ledger.catalog().fleet();
  const Outlook outlook(ticket.spec(), fleet);
  Ticket named = ticket;
  const bool guessed = ticket.expected.targets.empty() || ticket.expected.targets.front().cluster.empty();
  if (guessed && outlook.known()) {
    const int64_t replicas = outlook.divides() ? Sum(BindingFor(pairing, {}).placed) : ticket.spec().replicas;
    named.expected.targets = outlook.Without(ticket.expected.exclusions.clusters, replicas).targets;
  }
  Prospect prospect = TryPlacing(ledger, named, judge);
  if (prospect.attempt.targets.empty()) return outlook.known() ? std::nullopt : std::optional(std::move(prospect));

  const ClusterNames chosen = NamesOf(prospect.attempt.targets);
  const Timeouts timeouts = ticket.parking().timeouts;
  if (!LackingFlavor(ledger, pairing, chosen).empty()) return std::nullopt;
  if (timeouts.count > 0 && seconds - timeouts.last < kSecondsOfDistrust &&
      Minus(chosen, Sorted(timeouts.clusters)) != chosen)
    return std::nullopt;
  // Where the scheduler is free to choose, the clusters are large enough together.
  if (guessed && prospect.attempt.exclusions.clusters == ticket.expected.exclusions.clusters) {
    const ClusterNames usable = Minus(outlook.Usable(), prospect.attempt.exclusions.clusters);
    const auto fits = [&](const std::string& cluster) {
      return std::ranges::all_of(SetsOf(pairing),
                                 [&](const PodSet& set) { return IsLargeEnough(fleet, {cluster}, set.cost); });
    };
    const bool large = std::ranges::any_of(usable, fits) && IsLargeEnough(fleet, usable, ByResource(prospect.need));
    return large ? std::optional(std::move(prospect)) : std::nullopt;
  }
  const bool large = std::ranges::all_of(chosen, [&](const std::string& cluster) {
    // Only Karmada says how large a cluster is.
    return (ticket.direct() != nullptr && !fleet.contains(cluster)) ||
           IsLargeEnough(fleet, {cluster}, ByResource(PartOn(prospect.need, cluster)));
  });
  return large ? std::optional(std::move(prospect)) : std::nullopt;
}

}  // namespace fedquota::quota
