#include "tests/support/gate.h"

#include "base/base64.h"
#include "tests/support/waiting.h"

namespace fedquota::test {
namespace {

Json Configuration() { return Named("admissionregistration.k8s.io/v1", "ValidatingWebhookConfiguration", "gate"); }

void Reply(webhook::Exchange& exchange, bool allowed) {
  Json review = Json::parse(exchange.request().body);
  review["response"] = {
      {"uid", review["request"]["uid"]}, {"allowed", allowed}, {"status", {{"code", allowed ? 200 : 418}}}};
  review.erase("request");
  exchange.Reply({200, review.dump(), "application/json"});
}

}  // namespace

Gate::Gate(const Cluster& cluster) : cluster_(cluster), tls_({cluster.certificate(), cluster.key(), ""}) {
  tls_.Reload().value();
  server_ =
      webhook::Server::Listen({{"127.0.0.1", "0"}, &tls_, [this](const auto& exchange) { Handle(exchange); }}).value();
  Json configuration = With(Configuration(), R"(
    webhooks:
      - name: gate.example.com
        admissionReviewVersions: [v1]
        sideEffects: None
        timeoutSeconds: 30
        objectSelector: {matchExpressions: [{key: gate, operator: Exists}]}
        rules: [{apiGroups: ["*"], apiVersions: ["*"], operations: [CREATE, UPDATE], resources: ["*/*"]}])");
  configuration["webhooks"][0]["clientConfig"] = {{"url", "https://127.0.0.1:" + std::to_string(server_->port())},
                                                  {"caBundle", ToBase64(Slurp(cluster.certificate()))}};
  Must(cluster.Create(configuration));
  const Json probe = Doomed(InNamespace(Named("v1", "ConfigMap", "probe"), "default"));
  Require("the gate", [&] { return cluster.Create(probe, "?dryRun=All").code == 418; });
}

Gate::~Gate() {
  Open();
  cluster_.Delete(Configuration());
  server_->Drain(5s);
}

void Gate::Handle(const std::shared_ptr<webhook::Exchange>& exchange) {
  const Json review = Json::parse(exchange->request().body);
  const std::string label = TextAt(review, {"request", "object", "metadata", "labels", "gate"});
  if (label != "keep") return Reply(*exchange, label != "refuse");
  const std::lock_guard lock(mutex_);
  kept_.push_back(exchange);
}

void Gate::AwaitKept(size_t count) const {
  Require("a write to be in flight", [&] {
    const std::lock_guard lock(mutex_);
    return kept_.size() >= count;
  });
}

void Gate::Open() {
  const std::lock_guard lock(mutex_);
  for (const std::shared_ptr<webhook::Exchange>& exchange : std::exchange(kept_, {})) Reply(*exchange, true);
}

}  // namespace fedquota::test
