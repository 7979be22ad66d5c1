#include "quota/queue/listing.h"

#include <fmt/format.h>

#include <nlohmann/json.hpp>

#include "base/text.h"
#include "base/time.h"
#include "quota/admission/verdict.h"
#include "quota/model/resource_names.h"
#include "quota/queue/order.h"
#include "quota/queue/steering.h"

namespace fedquota::quota {

namespace {

std::string StateNameOf(const Ticket& ticket) {
  if (ticket.stage == Stage::kLeaving) return "leaving";
  if (ticket.stage == Stage::kHeldBack) return "suspended";
  if (ticket.spec().Parked()) return "waiting";
  return ticket.parking().unplaceable ? "unplaceable" : "scheduling";
}

std::string ReasonOf(const Ticket& ticket, const std::vector<Shortfall>& shortfalls) {
  if (ticket.stage == Stage::kLeaving)
    return ticket.spec().Unplaced() && ticket.direct() == nullptr ? "its Works to go" : "its pods to go";
  if (ticket.stage == Stage::kHeldBack) return "somebody to resume it";
  if (!ticket.spec().Parked()) return ticket.parking().unplaceable ? "a cluster that fits" : "Karmada's scheduler";
  const Timeouts timeouts = ticket.parking().timeouts;
  if (timeouts.count == 0 || ticket.runs) return WaitsFor(shortfalls);
  return fmt::format("{}, not before {}, as it did not start on {}", WaitsFor(shortfalls),
                     FormatSeconds(timeouts.EndOfBackoff()), Join(timeouts.clusters, ", "));
}

}  // namespace

std::string Listed(const Amounts& amounts) {
  constexpr std::string_view kRequests = "requests.";
  std::vector<std::string> requests;
  std::vector<std::string> others;
  for (const auto& [resource, amount] : amounts) {
    const bool requested = resource.starts_with(kRequests);
    (requested ? requests : others)
        .push_back(resource.substr(requested ? kRequests.size() : 0) + '=' + FormatAmount(resource, amount));
  }
  return Join(requests.empty() ? others : requests, ", ");
}

std::string WaitsFor(const std::vector<Shortfall>& shortfalls) {
  std::vector<std::string> parts;
  for (const Shortfall& shortfall : NearestBounds(shortfalls)) {
    const std::string where =
        ShownId(shortfall).ToString() + (shortfall.id.cluster.empty() ? "" : " on " + shortfall.id.cluster);
    for (const Shortfall::Figures& figures : shortfall.exceeded) {
      if (shortfall.OfHours()) {
        parts.push_back(fmt::format("hours of {} in {}, {}", figures.limit.key, where,
                                    figures.hopeless ? "which needs a higher limit"
                                                     : "which return at " + FormatSeconds(shortfall.returns_at)));
        continue;
      }
      parts.push_back(fmt::format("{}={} more in {}{}{}", figures.limit.key,
                                  FormatAmount(figures.limit.resource, figures.Missing()), where,
                                  shortfall.firm ? " for work that is not preemptible" : "",
                                  figures.hopeless ? ", which needs a higher limit" : ""));
    }
  }
  return parts.empty() ? "its turn" : Join(parts, "; ");
}

bool IsListed(const Ledger& ledger, const Ticket& ticket) {
  if (ticket.stage == Stage::kPlaced) return false;
  return ticket.spec().Parked() || (ticket.stage != Stage::kHeldBack && Queues(ledger, ticket));
}

bool HasPlace(const Ticket& ticket) { return ticket.waits() && ticket.spec().Parked(); }

Json ListingOf(const Ledger& ledger, const Ticket& ticket, int place, const Judge& judge,
               std::optional<int64_t> latest_start) {
  const std::vector<Shortfall> shortfalls = ticket.stage == Stage::kWaiting
                                                ? Denying(TryPlacing(ledger, ticket, judge).evaluation)
                                                : std::vector<Shortfall>();
  const Amounts need = ticket.waits() ? ByResource(ticket.need) : ByResource(ticket.has);
  if (std::ranges::any_of(shortfalls, &Shortfall::OfHours)) latest_start.reset();
  return {{"namespace", ticket.ns()},
          {"kind", ticket.spec().bound.kind},
          {"name", ticket.spec().bound.name},
          {"binding", ticket.rank.key.name},
          {"cluster", ticket.direct() != nullptr ? Json(ticket.direct()->cluster) : Json()},
          {"line", ticket.line},
          {"place", place > 0 ? Json(place) : Json()},
          {"state", StateNameOf(ticket)},
          {"priority", ticket.rank.priority},
          {"since", FormatSeconds(ticket.since)},
          {"latestStart", latest_start ? Json(FormatSeconds(*latest_start)) : Json()},
          {"takenBack", ticket.taken_back},
          {"need", AmountsJson(ticket.runs ? need.Beyond(ByResource(ticket.has)) : need)},
          {"waitsFor", ReasonOf(ticket, shortfalls)},
          {"shortfalls", ShortfallsJson(shortfalls)}};
}

}  // namespace fedquota::quota
