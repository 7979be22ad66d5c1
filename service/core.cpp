#include "service/core.h"

#include <fmt/format.h>

#include <algorithm>

namespace fedquota::service {

Core::Core(quota::Storage& storage, Options chosen, Instant now)
    : options(std::move(chosen)),
      rows(storage),
      ledger(rows, quota::AllConsumers, now),
      sources(ledger, rows),
      queue(ledger, {options.queue.patience, options.queue.max_waiting, options.queue.wakes, !options.audit}) {
  SetTime(now);
  if (options.election) replication.emplace(*options.election, options.write_window, ledger, sources);
}

void Core::Reload(Instant now) {
  ledger.Reload(now);
  sources.Reload();
  queue.Rest();
}

std::string_view Core::UnlistedMember(Instant now) const {
  const auto awaited = std::ranges::find_if(unlisted, [&](const auto& item) { return now < item.second; });
  return awaited != unlisted.end() ? awaited->first : std::string_view();
}

quota::Judge Core::JudgeAt(Instant now) const {
  return [this, now](quota::Write write) {
    quota::AdmissionOptions policy{options.audit, options.max_holds_per_namespace, options.election.has_value(),
                                   HasMembers()};
    policy.leads = !replication || now < replication->LeadsUntil();
    const quota::Source& source = write.object.source;
    if (source.IsDirect() || write.object.As<quota::MemberPod>() != nullptr)
      policy.knows_pods = sources.KnowsPods(source);
    if (source.IsDirect()) {
      policy.knows_pods &= sources.KnowsPods(quota::SourceOf(quota::Role::kMemberPod, source.cluster));
      // The queue gives no room to a workload that it could not release.
      const quota::SourceSync* sync = sources.Find(source);
      if (write.of_queue) policy.knows_pods &= sync != nullptr && sync->Live();
      policy.follows_namespaces = sources.FollowsNamespaces(source.cluster);
    }
    policy.unlisted_member = UnlistedMember(now);
    if (ledger.limits().timesheet() == nullptr) policy.without_hours = without_hours;
    const std::string unavailable = Unavailable(write.object.source.cluster, KeyOf(write.object).ns, now);
    return Evaluate(ledger, std::move(write), policy, unavailable, now);
  };
}

std::string Core::Unavailable(const std::string& cluster, const std::string& ns, Instant now) const {
  std::string cause = sources.WhyBehind(cluster);
  if (cause.empty() && replication) cause = replication->WhyNotDeciding(ns, now);
  return cause.empty() ? cause : fmt::format("fedquota {}; try again shortly", cause);
}

}  // namespace fedquota::service
