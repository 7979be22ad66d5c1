#include <nlohmann/json.hpp>

#include "cli/doctor/examination.h"
#include "quota/queue/order.h"

namespace fedquota::cli {

void ExamineQueue(Examination& exam, const Json& registration) {
  const quota::Ledger& ledger = exam.snapshot.ledger().ledger();
  bool wanted = false;
  const auto note = [&](const quota::Terms& terms) {
    wanted |= terms.when_full.queues || terms.when_full.scales_partly;
  };
  for (const quota::QuotaUsage& usage : exam.snapshot.ledger().Usage()) note(usage.accounts.front());
  for (const auto& [name, node] : ledger.limits().stored_budgets().nodes()) note(node.terms);

  std::vector<std::string> stranded;
  for (const quota::EntryKey& key : ledger.queue_index()) {
    const std::optional<quota::Ticket> ticket = TicketOf(ledger, key, ledger.Get(key));
    if (ticket && ticket->spec().Parked() && (registration.is_null() || !Queues(ledger, *ticket)))
      stranded.push_back(key.ns + '/' + key.name);
  }
  if (!stranded.empty()) {
    exam.findings.push_back({Health::kWarning, "queue",
                             "parked with no queue to release them: " + FirstFew(std::move(stranded)),
                             "start fedquota, or run `fedquota unregister`, which releases them"});
  }
  if (!wanted || registration.is_null()) return;
  const kube::Resource configurations{"admissionregistration.k8s.io", "v1", "mutatingwebhookconfigurations"};
  const kube::Result<Json> mutating =
      exam.snapshot.client().Get(configurations.Path("", TextAt(registration, {"metadata", "name"})));
  if (!mutating && mutating.error().code != kube::kNotFound) return exam.Skip("queue", mutating.error());
  if (mutating && !ItemsAt(*mutating, {"webhooks"}).empty())
    return exam.findings.push_back({Health::kOk, "queue", "the mutating webhook is registered"});
  exam.findings.push_back({Health::kWarning, "queue",
                           "the mutating webhook is not registered, so no scale is trimmed, and bindings join the "
                           "queue only once they are refused",
                           "upgrade the Helm release, or apply the output of `fedquota webhook-config --mutating`"});
}

}  // namespace fedquota::cli
