#include "tests/support/recorder.h"

#include <fstream>

#include "base/base64.h"
#include "tests/support/follow.h"
#include "tests/support/socket.h"

namespace fedquota::test {
namespace {

// Without the bulk that bears on no price. Karmada's counts on templates and bindings change all the time.
Json Slim(Json object) {
  if (object.is_null()) return object;
  object["metadata"].erase("managedFields");
  if (object["kind"] == "ResourceBinding" && object.contains("status")) {
    // Only whether the scheduler has found a cluster bears on the queue.
    const std::string conditions = object["status"]["conditions"].dump();
    if (conditions.find("NoClusterFit") != std::string::npos) {
      object["status"] = Yaml("conditions: [{type: Scheduled, status: 'False', reason: NoClusterFit}]");
      return object;
    }
  }
  if (object["kind"] == "Cluster") object["status"] = Json::object();
  const Json kind = object["kind"];
  if (kind == "Deployment" || kind == "StatefulSet" || kind == "ResourceBinding") object.erase("status");
  return object;
}

}  // namespace

Recorder::Recorder(const Cluster& cluster, const Json& secret, int webhook_port)
    : cluster_(cluster), webhook_port_(webhook_port), tls_({dir_ / "tls.crt", dir_ / "tls.key", ""}) {
  for (const char* name : {"tls.crt", "tls.key"}) dir_.Write(name, FromBase64(TextAt(secret, {"data", name})).value());
  tls_.Reload().value();
  const auto forward = [this](const std::shared_ptr<webhook::Exchange>& exchange) {
    exchange->Reply(Forward(exchange->request()));
  };
  server_ = webhook::Server::Listen({{"127.0.0.1", std::to_string(FreePort())}, &tls_, forward, nullptr, 16}).value();
}

webhook::Response Recorder::Forward(const webhook::Request& request) {
  const std::string target = request.path + (request.query.empty() ? "" : '?' + request.query);
  const std::string answer = Socket::ConnectTls(webhook_port_).Post(target, request.body);
  const int status = StatusOf(answer);
  if (status == 0) return {502, "no replica has answered"};
  const std::string body = BodyOf(answer);
  if (status == 200 && request.path.starts_with("/validate") && !request.path.starts_with("/validate/members/"))
    NoteReview(Json::parse(request.body)["request"], At(Json::parse(body), {"response", "allowed"}) == true);
  return {status, body, "application/json"};
}

void Recorder::Begin(const std::string& ns) {
  followers_.clear();
  {
    const std::lock_guard lock(mutex_);
    ns_ = ns;
    lines_.clear();
    last_.clear();
  }
  for (const std::string path :
       {"/apis/apps/v1/deployments", "/apis/apps/v1/statefulsets", "/apis/batch/v1/jobs",
        "/apis/work.karmada.io/v1alpha2/resourcebindings", "/apis/work.karmada.io/v1alpha1/works",
        "/apis/policy.karmada.io/v1alpha1/federatedresourcequotas", "/apis/policy.karmada.io/v1alpha1/overridepolicies",
        "/api/v1/namespaces", "/apis/fedquota.io/v1alpha1/budgets", "/apis/fedquota.io/v1alpha1/flavors",
        "/apis/scheduling.k8s.io/v1/priorityclasses", "/apis/argoproj.io/v1alpha1/rollouts",
        "/apis/kubeflow.org/v1/pytorchjobs", "/apis/flink.apache.org/v1beta1/flinkdeployments"}) {
    const std::string version =
        TextAt(cluster_.client().Get(path + "?limit=1").value(), {"metadata", "resourceVersion"});
    followers_.push_back(Follow(cluster_.client(), path, version, [this](const Json& event) { NoteEvent(event); }));
  }
  for (const Json& member : cluster_.List(Named("cluster.karmada.io/v1alpha1", "Cluster", "")))
    Note({{"type", "ADDED"}, {"object", Slim(member)}});
}

bool Recorder::Ours(const Json& object) const {
  const auto ours = [&](const std::string& name) { return !ns_.empty() && (name + '-').starts_with(ns_ + '-'); };
  const std::string ns = TextAt(object, {"metadata", "namespace"});
  return ours(ns.empty() ? TextAt(object, {"metadata", "name"}) : ns) ||
         ours(TextAt(object, {"metadata", "annotations", "resourcebinding.karmada.io/namespace"}));
}

void Recorder::NoteReview(const Json& request, bool allowed) {
  const std::lock_guard lock(mutex_);
  if (!Ours(request["object"]) || request["dryRun"] == true) return;
  lines_ += Json{{"allowed", allowed}, {"object", Slim(request["object"])}, {"oldObject", Slim(request["oldObject"])}}
                .dump() +
            '\n';
}

void Recorder::NoteEvent(const Json& event) {
  const std::lock_guard lock(mutex_);
  if (!Ours(event["object"])) return;
  const Json object = Slim(event["object"]);
  Json essence = object;
  essence["metadata"].erase("resourceVersion");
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
