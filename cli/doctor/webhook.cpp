// Whether the webhook is registered, is reached, and sees the writes that matter.

#include <fmt/format.h>

#include <functional>
#include <nlohmann/json.hpp>

#include "base/text.h"
#include "cli/doctor/examination.h"
#include "server/registration/cluster_registration.h"
#include "server/registration/reach.h"
#include "server/registration/registration.h"

namespace fedquota::cli {
namespace {

constexpr const char* kRegister = "upgrade the Helm release, or apply the output of `fedquota webhook-config";

bool Has(const Json& list, const std::string& wanted) {
  return std::any_of(list.begin(), list.end(), [&](const Json& item) { return item == wanted || item == "*"; });
}

bool Reviews(const Json& webhook, const char* operation, const quota::Source& source) {
  const Json& rules = ItemsAt(webhook, {"rules"});
  return std::any_of(rules.begin(), rules.end(), [&](const Json& rule) {
    return Has(ItemsAt(rule, {"apiGroups"}), source.group) && Has(ItemsAt(rule, {"resources"}), source.resource) &&
           Has(ItemsAt(rule, {"operations"}), operation);
  });
}

bool Exempts(const Json& webhook, const std::string& ns) {
  const Json& terms = ItemsAt(webhook, {"namespaceSelector", "matchExpressions"});
  return std::any_of(terms.begin(), terms.end(), [&](const Json& term) {
    // Where only some namespaces fail closed, a twin of the webhook reviews the others.
    const bool has_twin =
        TextAt(term, {"operator"}) == "In" && Has(ItemsAt(term, {"values"}), server::kOwnSelectorValue);
    return !has_twin && TextAt(term, {"key"}) == "kubernetes.io/metadata.name" &&
           TextAt(term, {"operator"}) == (Has(ItemsAt(term, {"values"}), ns) ? "NotIn" : "In");
  });
}

const char* FixForReach(const std::string& cause) {
  return cause.find("x509") != std::string::npos || cause.find("tls:") != std::string::npos
             ? "the registration's caBundle must hold the CA of a current serving certificate that names its host"
             : "check that a replica is ready, and that the URL or Service and any NetworkPolicy let the API server in";
}

Finding TryProbe(const Examination& exam, const std::string& cluster, const Json& registration, const Json& probe) {
  const server::Reach reach = server::Probe(exam.snapshot.clients().at(cluster), probe);
  const std::string who = cluster.empty() ? "the API server" : "member " + cluster;
  if (!reach.reached)
    return {Health::kSkipped, "reach", who + ": " + reach.cause, "run doctor again, as an administrator"};
  if (*reach.reached) return {Health::kOk, "reach", who + " reaches the webhook and trusts it"};
  const std::string wanted = server::AddressOf(probe);
  const std::string kept = server::AddressOf(registration["webhooks"].front());
  return {Health::kFailed, "reach",
          fmt::format("{} does not reach {}{}: {}", who, wanted, kept == wanted ? "" : ", and so keeps " + kept,
                      reach.cause),
          FixForReach(reach.cause)};
}

// Compares with what this version of fedquota would register.
Finding Compare(const Json& registration, const std::string& cluster, const std::string& fix, bool audit, bool plain) {
  server::Registration model;
  model.url = "https://fedquota";
  model.member = cluster;
  // Only the form of a registration says whether it is meant to have the workloads.
  model.workloads = cluster.empty() ? server::FindWebhook(registration, "works.fedquota.io") == nullptr && plain
                                    : server::FindWebhook(registration, server::kGatesWebhook) != nullptr;
  model.hub = !plain ? server::Hub::kKarmada : model.workloads ? server::Hub::kPlain : server::Hub::kEither;
  const Json expected = server::BuildRegistration(model).value();
  std::vector<std::string> missing;
  std::vector<std::string> open;
  std::vector<std::string> narrowed;
  for (const Json& wanted : expected["webhooks"]) {
    const std::string name = wanted["name"];
    const Json* found = server::FindWebhook(registration, name);
    if (found == nullptr) {
      missing.push_back(name);
      continue;
    }
    const std::string path = TextAt(wanted, {"clientConfig", "url"}).substr(model.url.size());
    const std::string target =
        TextAt(*found, {"clientConfig", "url"}) + TextAt(*found, {"clientConfig", "service", "path"});
    if (!webhook::WithoutKeys(target).ends_with(path)) missing.push_back(name + " at " + path);
    if (const Json own = Json::array({wanted}); server::KeepForeignSelectors(own, Json::array({*found})) != own)
      narrowed.push_back(name);
    if (wanted["failurePolicy"] == "Fail" && TextAt(*found, {"failurePolicy"}) != "Fail") open.push_back(name);
  }
  const std::string what = TextAt(registration, {"metadata", "name"}) + " on " + controller::ClusterName(cluster);
  if (!missing.empty()) return {Health::kFailed, "registration", what + " lacks " + Join(missing, ", "), fix};
  if (!narrowed.empty()) {
    return {Health::kWarning, "registration",
            what + " has selectors that something else added, in " + FirstFew(narrowed),
            "what they leave out is not reviewed; remove them unless they are your platform's"};
  }
  if (plain && cluster.empty() && !model.workloads) {
    return {Health::kWarning, "registration", what + " is Karmada's, so no pod can be replaced while fedquota is down",
            "apply the output of `fedquota webhook-config --workloads`"};
  }
  const char* where = server::FindWebhook(registration, "open-claims.fedquota.io") != nullptr ||
                              server::FindWebhook(registration, "open-workloads.fedquota.io") != nullptr
                          ? " where there is a limit"
                          : "";
  if (open.empty()) return {Health::kOk, "registration", what + " is complete and fails closed" + where};
  if (audit) return {Health::kOk, "registration", what + " is complete, and fails open as audit mode should"};
  return {Health::kWarning, "registration", what + " lets writes through while fedquota is down",
          "once audit mode is over, register it without --fail-open"};
}

kube::Result<> ListRegistrations(const Examination& exam, const std::string& cluster,
                                 const std::function<void(const Json& items)>& page) {
  const kube::Resource configurations{"admissionregistration.k8s.io", "v1", "validatingwebhookconfigurations"};
  const kube::Client& client = exam.snapshot.clients().at(cluster);
  kube::Result<> listed = client.List(configurations.Path(), page).map([](const std::string& /*revision*/) {});
  if (listed || cluster.empty() || exam.configuration.is_null()) return listed;
  // On a member, fedquota's own account may read only the one of its name.
  const kube::Result<Json> named =
      client.Get(configurations.Path("", TextAt(exam.configuration, {"metadata", "name"})));
  if (named) page(Json::array({*named}));
  return named || named.error().code == kube::kNotFound ? kube::Result<>() : listed;
}

}  // namespace

Json ExamineRegistration(Examination& exam, const std::string& cluster) {
  Json registration;
  Json empty;
  const auto page = [&](const Json& items) {
    for (const Json& item : items) {
      if (TextAt(item, {"metadata", "labels", "app.kubernetes.io/name"}) == "fedquota") empty = item;
      for (const Json& webhook : ItemsAt(item, {"webhooks"})) {
        if (TextAt(webhook, {"name"}).ends_with(".fedquota.io")) registration = item;
      }
    }
  };
  const kube::Result<> listed = ListRegistrations(exam, cluster, page);
  const std::string& hub = exam.snapshot.connection().hub();
  const bool has_workloads = server::FindWebhook(registration, "workloads.fedquota.io") != nullptr;
  if (has_workloads) exam.review_workloads.insert(cluster.empty() ? hub : cluster);
  if (has_workloads || server::FindWebhook(registration, server::kPodsWebhook) != nullptr)
    exam.review_pods.insert(cluster.empty() ? hub : cluster);
  if (cluster.empty()) exam.configuration = registration.is_null() ? empty : registration;
  const std::string fix = kRegister + (cluster.empty() ? "" : " --member " + cluster) + '`';
  if (!listed) {
    exam.Skip("registration", listed.error());
  } else if (registration.is_null()) {
    exam.findings.push_back(
        {Health::kFailed, "registration", "fedquota is not registered on " + controller::ClusterName(cluster), fix});
  } else if (const Json* probe = server::ProbeWebhookOf(registration);
             probe != nullptr && registration["webhooks"].size() == 1) {
    exam.findings.push_back({Health::kFailed, "registration",
                             "nothing is enforced on " + controller::ClusterName(cluster) + " until it reaches " +
                                 server::AddressOf(*probe),
                             "see the check of its reach"});
  } else {
    exam.findings.push_back(Compare(registration, cluster, fix, exam.RunsWith("--audit"), !hub.empty()));
  }
  return registration;
}

// Only the API server knows whether it can reach the webhook. So it is given a dry run that only fedquota refuses.
void ExamineReach(Examination& exam, const std::string& cluster, const Json& registration) {
  if (const Json* probe = server::ProbeWebhookOf(registration))
    return exam.findings.push_back(TryProbe(exam, cluster, registration, *probe));
  if (!cluster.empty()) return;
  const bool plain = !exam.snapshot.connection().hub().empty();
  const quota::Source source = quota::SourceOf(plain ? quota::Role::kBudget : quota::Role::kQuota);
  const std::vector<quota::QuotaUsage> quotas = exam.snapshot.ledger().Usage();
  const std::string& ns = quotas.empty() ? exam.snapshot.ns() : quotas.back().ns;
  const Json probe = {
      {"apiVersion", source.ApiVersion()},
      {"kind", source.kind},
      {"metadata", {{"generateName", "fedquota-doctor-"}, {"annotations", {{quota::kModeAnnotation, "probe"}}}}},
      {"spec", {{plain ? "nominal" : "overall", {{"cpu", "1"}}}}}};
  const kube::Result<Json> answer =
      exam.snapshot.client().Create(controller::ResourceOf(source).Path(plain ? "" : ns) + "?dryRun=All", probe);
  const auto says = [&](const char* text) { return answer.error().message.find(text) != std::string::npos; };
  if (answer) {
    exam.findings.push_back(
        {Health::kWarning, "reach",
         plain ? "an invalid Budget passed a dry run" : "an invalid quota passed a dry run in namespace " + ns,
         "unless serve runs with --audit, check that it is up and registered for that namespace"});
  } else if (says(".fedquota.io\" denied the request")) {
    exam.findings.push_back({Health::kOk, "reach", "the API server reaches the webhook and trusts it"});
  } else if (says("failed calling webhook") && says(".fedquota.io")) {
    exam.findings.push_back(
        {Health::kFailed, "reach", webhook::WithoutKeys(answer.error().message), FixForReach(answer.error().message)});
  } else {
    exam.Skip("reach", answer.error());
  }
}

void ExamineCoverage(Examination& exam, const Json& registration) {
  const Json* creates = server::FindWebhook(registration, "new-workloads.fedquota.io");
  const Json* updates = server::FindWebhook(registration, "workloads.fedquota.io");
  if (creates == nullptr || updates == nullptr) return;
  Snapshot& snapshot = exam.snapshot;
  const size_t before = exam.findings.size();
  std::set<std::string> namespaces;
  for (const quota::QuotaUsage& usage : snapshot.ledger().Usage()) {
    if (!namespaces.insert(usage.ns).second || !(Exempts(*creates, usage.ns) || Exempts(*updates, usage.ns))) continue;
    exam.findings.push_back({Health::kFailed, "coverage",
                             "namespace " + usage.ns + " has a quota but is never reviewed",
                             "take it off the exempt namespaces, or move its workloads and its quota"});
  }
  std::map<GroupKind, bool> kinds = snapshot.bound_kinds();
  const quota::Scripts& scripts = snapshot.ledger().scripts();
  for (const auto& [kind, script] : scripts.all()) kinds[kind] |= script.Prices();
  for (const auto& [kind, has_pods] : kinds) {
    const std::optional<quota::Source> source = snapshot.Find(kind).value_or(std::nullopt);
    const std::string name = kind.second + (kind.first.empty() ? "" : '.' + kind.first);
    if (!snapshot.Prices(kind) && has_pods) {
      exam.findings.push_back({Health::kWarning, "coverage",
                               name + " is judged only at its binding, by Karmada's figures",
                               "give it a ResourceInterpreterCustomization, and register it with --kind"});
    } else if (snapshot.Prices(kind) && source &&
               !(Reviews(*creates, "CREATE", *source) && Reviews(*updates, "UPDATE", *source))) {
      exam.findings.push_back({Health::kWarning, "coverage", name + " is priced, but not reviewed at apply",
                               kRegister + (" --kind " + source->Id()) + '`'});
    }
  }
  if (exam.findings.size() == before) {
    exam.findings.push_back({Health::kOk, "coverage", "every kind that has pods here is reviewed at apply"});
  }
}

}  // namespace fedquota::cli
