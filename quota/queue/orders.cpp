#include "quota/queue/orders.h"

#include <fmt/format.h>

namespace fedquota::quota {

QueueEvent EventOf(const Ticket& ticket, std::string reason, std::string message, bool warning) {
  const Binding& binding = ticket.spec();
  return {std::move(reason),
          std::move(message),
          warning,
          ticket.ns(),
          ticket.api_version,
          binding.bound,
          binding.bound_uid,
          ticket.binding.uid + ticket.binding.revision.text,
          0,
          ticket.binding.source.cluster};
}

std::vector<QueueEvent> StrandedCopies(const Ledger& ledger, const Entry& entry, int64_t seconds) {
  std::vector<QueueEvent> notices;
  const Fleet& fleet = ledger.catalog().fleet();
  for (const Object& object : entry.stored) {
    const auto* work = object.As<Work>();
    const auto cluster = work != nullptr && work->leaving ? fleet.find(work->cluster) : fleet.end();
    if (cluster == fleet.end() || cluster->second.unready_since == 0) continue;
    const int64_t until = cluster->second.unready_since + kSecondsUntilLost;
    if (until <= seconds) continue;
    notices.push_back(
        {kStrandedReason,
         fmt::format("Karmada cannot delete its copy on cluster {}, which is not Ready. That copy counts until {}",
                     work->cluster, FormatSeconds(until)),
         true, work->ns, work->api_version, work->object, work->template_uid, object.uid + std::to_string(until),
         until});
  }
  return notices;
}

}  // namespace fedquota::quota
