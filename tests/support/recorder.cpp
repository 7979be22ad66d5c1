#include "tests/support/recorder.h"

#include <fstream>

#include "tests/support/follow.h"

namespace fedquota::test {
namespace {

// Without the bulk that bears on no price. Karmada's counts on templates and bindings change all the time.
Json Slim(Json object) {
  if (object.is_null()) return object;
  object["metadata"].erase("managedFields");
  if (object["kind"] == "Deployment" || object["kind"] == "ResourceBinding") object.erase("status");
  return object;
}

}  // namespace

Recorder::Recorder(const Cluster& cluster, const Replica& replica, std::string ns)
    : ns_(std::move(ns)), tls_({cluster.certificate(), cluster.key(), ""}) {
  const auto relay = [this, &replica](const std::shared_ptr<webhook::Exchange>& exchange) {
    const Json review = Json::parse(exchange->request().body);
    const Json response = replica.Review(review);
    NoteReview(review["request"], response.value("allowed", false));
    const Json answer = {{"apiVersion", review["apiVersion"]}, {"kind", review["kind"]}, {"response", response}};
    exchange->Reply({200, answer.dump(), "application/json"});
  };
  tls_.Reload().value();
  server_ = webhook::Server::Listen({{"127.0.0.1", std::to_string(FreePort())}, &tls_, relay, nullptr, 8}).value();
  for (const std::string path :
       {"/apis/apps/v1/deployments", "/apis/batch/v1/jobs", "/apis/work.karmada.io/v1alpha2/resourcebindings",
        "/apis/work.karmada.io/v1alpha1/works", "/apis/policy.karmada.io/v1alpha1/federatedresourcequotas",
        "/api/v1/namespaces", "/apis/fedquota.io/v1alpha1/budgets", "/apis/scheduling.k8s.io/v1/priorityclasses",
        "/apis/kubeflow.org/v1/pytorchjobs", "/apis/flink.apache.org/v1beta1/flinkdeployments"}) {
    const std::string version =
        TextAt(cluster.client().Get(path + "?limit=1").value(), {"metadata", "resourceVersion"});
    followers_.push_back(Follow(cluster.client(), path, version, [this](const Json& event) { NoteEvent(event); }));
  }
}

bool Recorder::Ours(const Json& object) const {
  const auto ours = [&](const std::string& name) { return (name + '-').starts_with(ns_ + '-'); };
  const std::string ns = TextAt(object, {"metadata", "namespace"});
  return ours(ns.empty() ? TextAt(object, {"metadata", "name"}) : ns) ||
         ours(TextAt(object, {"metadata", "annotations", "resourcebinding.karmada.io/namespace"}));
}

void Recorder::NoteReview(const Json& request, bool allowed) {
  if (!Ours(request["object"]) || request["dryRun"] == true) return;
  const std::lock_guard lock(mutex_);
  lines_ += Json{{"allowed", allowed}, {"object", Slim(request["object"])}, {"oldObject", Slim(request["oldObject"])}}
                .dump() +
            '\n';
}

void Recorder::NoteEvent(const Json& event) {
  if (!Ours(event["object"])) return;
  const Json object = Slim(event["object"]);
  Json essence = object;
  essence["metadata"].erase("resourceVersion");
  const std::lock_guard lock(mutex_);
  if (std::exchange(last_[TextAt(object, {"metadata", "uid"})], essence) == essence && event["type"] != "DELETED")
    return;
  lines_ += Json{{"type", event["type"]}, {"object", object}}.dump() + '\n';
}

void Recorder::Note(const Json& line) {
  const std::lock_guard lock(mutex_);
  lines_ += line.dump() + '\n';
}

void Recorder::Save(const std::string& path) const {
  const std::lock_guard lock(mutex_);
  std::ofstream(path) << lines_;
}

}  // namespace fedquota::test
