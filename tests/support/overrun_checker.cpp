#include "tests/support/overrun_checker.h"

#include "tests/support/follow.h"

namespace fedquota::test {
namespace {

using Json = nlohmann::json;

int CpuOfPod(const Json& deployment) {
  return std::stoi(
      deployment["spec"]["template"]["spec"]["containers"][0]["resources"]["requests"]["cpu"].get<std::string>());
}

}  // namespace

OverrunChecker::OverrunChecker(const kube::Client& client, Limits limits) : limits_(std::move(limits)) {
  const std::lock_guard lock(mutex_);
  for (const auto& limit : limits_.cpu) namespaces_[limit.first];
  for (const char* path : {"/apis/apps/v1/deployments", "/apis/work.karmada.io/v1alpha2/resourcebindings",
                           "/apis/work.karmada.io/v1alpha1/works", "/apis/resource.k8s.io/v1/resourceclaims",
                           "/apis/fedquota.io/v1alpha1/budgets", "/api/v1/namespaces"}) {
    Follow(client, path);
  }
}

void OverrunChecker::Follow(const kube::Client& client, const std::string& path) {
  std::string version = client.Get(path + "?limit=1").value()["metadata"]["resourceVersion"];
  reached_[path] = std::stoll(version);
  followers_.push_back(test::Follow(client, path, version, [this, path](const Json& event) { Receive(path, event); }));
}

void OverrunChecker::Receive(const std::string& path, const Json& event) {
  const std::lock_guard lock(mutex_);
  if (event["type"] == "ERROR") return findings_.push_back("the stream broke: " + event.dump());
  horizon_ = reached_[path] = std::stoll(event["object"]["metadata"]["resourceVersion"].get<std::string>());
  early_[horizon_] = event;
  for (const auto& stream : reached_) horizon_ = std::min(horizon_, stream.second);
  while (!early_.empty() && early_.begin()->first <= horizon_) Take(early_.extract(early_.begin()).mapped());
}

int OverrunChecker::Namespace::Cpu() const {
  int cpu = 0;
  for (const auto& [name, binding] : bindings) {
    const Json& spec = binding["spec"];
    const auto deployment = deployments.find(spec["resource"]["name"]);
    const int each = deployment != deployments.end()
                         ? CpuOfPod(deployment->second)
                         : std::stoi(spec["replicaRequirements"]["resourceRequest"]["cpu"].get<std::string>());
    for (const Json& cluster : ItemsAt(spec, {"clusters"})) {
      const auto work = works.find("karmada-es-" + cluster["name"].get<std::string>() + '/' + name);
      const int shipped =
          work != works.end() ? CpuOfPod(work->second) * work->second["spec"]["replicas"].get<int>() : 0;
      cpu += std::max(each * cluster["replicas"].get<int>(), shipped);
    }
  }
  return cpu;
}

void OverrunChecker::CheckDevices(const std::string& when) {
  std::map<std::string, std::map<std::string, int>> holders;  // by device and context
  for (const auto& [ns, objects] : namespaces_) {
    for (const auto& [name, claim] : objects.claims) {
      if (!claim["status"].contains("allocation")) continue;
      ++holders[claim["status"]["allocation"]["devices"]["results"][0]["device"]]
               [claim["spec"]["devices"]["config"][0]["opaque"]["parameters"]["context"]];
    }
  }
  for (const auto& [device, contexts] : holders) {
    if (contexts.size() > 1 || contexts.begin()->second > limits_.slots) {
      findings_.push_back(when + device + " is mixed or over");
    }
  }
}

BudgetModel OverrunChecker::Model() const {
  BudgetModel model;
  for (const auto& [name, budget] : budgets_) model.budgets.push_back(budget);
  for (const auto& [name, ns] : labelled_) {
    model.namespaces.push_back(ns);
    model.used[name] = namespaces_.at(name).Cpu();
  }
  return model;
}

BudgetModel OverrunChecker::Budgets() const {
  const std::lock_guard lock(mutex_);
  return Model();
}

void OverrunChecker::TakeEdit(const Json& event) {
  const Json& object = event["object"];
  const std::string name = object["metadata"]["name"];
  if (object["kind"] == "Namespace" && !namespaces_.contains(name)) return;
  Json& stored = (object["kind"] == "Budget" ? budgets_ : labelled_)[name];
  if (object["kind"] == "Budget" && stored.is_object() && stored["spec"] == object["spec"]) return;
  stored = object;
  excused_ = Model().Excess();
}

void OverrunChecker::CheckBudgets(const std::string& when) {
  for (const auto& [bound, excess] : Model().Excess()) {
    if (excess > excused_[bound]) findings_.push_back(when + bound + " is over by " + std::to_string(excess));
  }
}

void OverrunChecker::Take(const Json& event) {
  const Json& object = event["object"];
  if (object["kind"] == "Budget" || object["kind"] == "Namespace") return TakeEdit(event);
  const Json& metadata = object["metadata"];
  const bool work = object["kind"] == "Work";
  const std::string ns = work ? metadata["annotations"]["resourcebinding.karmada.io/namespace"] : metadata["namespace"];
  if (!namespaces_.contains(ns)) return;
  ++events_;
  Namespace& stored = namespaces_.at(ns);
  const bool claim = object["kind"] == "ResourceClaim";
  auto& workloads = object["kind"] == "Deployment" ? stored.deployments : stored.bindings;
  auto& objects = claim ? stored.claims : (work ? stored.works : workloads);
  const std::string name = work ? metadata["namespace"].get<std::string>() + '/' +
                                      metadata["annotations"]["resourcebinding.karmada.io/name"].get<std::string>()
                                : metadata["name"].get<std::string>();
  objects[name] = work ? object["spec"]["workload"]["manifests"][0] : object;
  if (event["type"] == "DELETED") objects.erase(name);

  const std::string when = "at resourceVersion " + metadata["resourceVersion"].get<std::string>() + ", ";
  if (const int cpu = claim ? 0 : stored.Cpu(); cpu > limits_.cpu.at(ns)) {
    findings_.push_back(when + ns + " is over, with " + std::to_string(cpu) + " CPU");
  }
  if (std::ssize(stored.claims) > limits_.claims) findings_.push_back(when + ns + " is over its claims");
  if (claim) CheckDevices(when);
  if (!claim && labelled_.contains(ns)) CheckBudgets(when);
}

int64_t OverrunChecker::Horizon() const {
  const std::lock_guard lock(mutex_);
  return horizon_;
}

int OverrunChecker::Cpu(const std::string& ns) const {
  const std::lock_guard lock(mutex_);
  return namespaces_.at(ns).Cpu();
}

int OverrunChecker::Claims(const std::string& ns) const {
  const std::lock_guard lock(mutex_);
  return static_cast<int>(namespaces_.at(ns).claims.size());
}

std::vector<std::string> OverrunChecker::Findings() const {
  const std::lock_guard lock(mutex_);
  return findings_;
}

}  // namespace fedquota::test
