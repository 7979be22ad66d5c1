#include <algorithm>
#include <nlohmann/json.hpp>

#include "cli/doctor/examination.h"
#include "quota/queue/order.h"
#include "server/registration/reach.h"

namespace fedquota::cli {

namespace {

// volcano-global clears the flag of any suspended binding that fits its own queue, and fedquota parks that again.
void ExamineOtherQueues(Examination& exam, const kube::Resource& configurations) {
  const auto page = [&](const Json& items) {
    for (const Json& item : items) {
      const auto suspends = [](const Json& webhook) {
        return At(webhook, {"name"}) == "mutateresourcebindings.volcano.sh";
      };
      if (std::ranges::none_of(ItemsAt(item, {"webhooks"}), suspends)) continue;
      exam.findings.push_back({Health::kFailed, "queue",
                               "volcano-global also suspends and releases bindings, through " +
                                   TextAt(item, {"metadata", "name"}) + "; it and fedquota's queue exclude each other",
                               "uninstall volcano-global, or turn the queue off in every quota and Budget"});
    }
  };
  if (const kube::Result<std::string> listed = exam.snapshot.client().List(configurations.Path(), page); !listed)
    exam.Skip("queue", listed.error());
}

}  // namespace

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
  const kube::Resource configurations{"admissionregistration.k8s.io", "v1", "mutatingwebhookconfigurations"};
  if (wanted) ExamineOtherQueues(exam, configurations);
  if (!wanted || registration.is_null()) return;
  const std::string name = TextAt(registration, {"metadata", "name"});
  for (const std::string& member : exam.review_workloads) {
    if (member.empty()) continue;
    const Json there = exam.snapshot.clients().at(member).Get(configurations.Path("", name)).value_or(Json());
    if (server::FindWebhook(there, "levers.fedquota.io") != nullptr) continue;
    exam.findings.push_back({Health::kFailed, "queue",
                             "nothing can wait on member " + member + ", so what does not fit is refused there",
                             "upgrade the member's Helm release, or apply the output of `fedquota webhook-config "
                             "--member NAME --mutating`"});
  }
  const kube::Result<Json> mutating = exam.snapshot.client().Get(configurations.Path("", name));
  if (!mutating && mutating.error().code != kube::kNotFound) return exam.Skip("queue", mutating.error());
  if (mutating && !ItemsAt(*mutating, {"webhooks"}).empty())
    return exam.findings.push_back({Health::kOk, "queue", "the mutating webhook is registered"});
  exam.findings.push_back({Health::kWarning, "queue",
                           "the mutating webhook is not registered, so no scale is trimmed, and bindings join the "
                           "queue only once they are refused",
                           "upgrade the Helm release, or apply the output of `fedquota webhook-config --mutating`"});
}

}  // namespace fedquota::cli
