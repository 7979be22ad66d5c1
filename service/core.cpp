#include "service/core.h"

#include <fmt/format.h>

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

quota::Judge Core::JudgeAt(Instant now) const {
  return [this, now](quota::Write write) {
    quota::AdmissionOptions policy{options.audit, options.max_holds_per_namespace, options.election.has_value(),
                                   options.has_members};
    policy.leads = !replication || now < replication->LeadsUntil();
    policy.knows_pods = write.object.As<quota::MemberPod>() == nullptr || sources.KnowsPods(write.object.source);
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
