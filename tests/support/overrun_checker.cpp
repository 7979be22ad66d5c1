#include "tests/support/overrun_checker.h"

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
                           "/apis/resource.k8s.io/v1/resourceclaims"}) {
    Follow(client, path);
  }
}

void OverrunChecker::Follow(const kube::Client& client, const std::string& path) {
  std::string version = client.Get(path + "?limit=1").value()["metadata"]["resourceVersion"];
  reached_[path] = std::stoll(version);
  followers_.emplace_back([this, client, path, version](const std::stop_token& stop) mutable {
    while (!stop.stop_requested()) {
      const auto stream = client.Until(stop).Open({"GET", (path + "?watch=true&resourceVersion=").append(version)});
      std::string buffer;
      while (stream && (*stream)->Read(buffer, std::chrono::seconds(1)).value_or(kube::Stream::Status::kEnd) !=
                           kube::Stream::Status::kEnd) {
        for (size_t end = buffer.find('\n'); end != std::string::npos; end = buffer.find('\n')) {
          Json event = Json::parse(buffer.substr(0, end));
          buffer.erase(0, end + 1);
          Receive(path, event);
          if (event["type"] == "ERROR") return;
          version = event["object"]["metadata"]["resourceVersion"];
        }
      }
      std::this_thread::sleep_for(std::chrono::milliseconds(50));
    }
  });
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
    for (const Json& cluster : spec["clusters"]) cpu += each * cluster["replicas"].get<int>();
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

void OverrunChecker::Take(const Json& event) {
  const Json& object = event["object"];
  const Json& metadata = object["metadata"];
  const std::string ns = metadata["namespace"];
  if (!namespaces_.contains(ns)) return;
  ++events_;
  Namespace& stored = namespaces_.at(ns);
  const bool claim = object["kind"] == "ResourceClaim";
  auto& objects = claim ? stored.claims : (object["kind"] == "Deployment" ? stored.deployments : stored.bindings);
  objects[metadata["name"]] = object;
  if (event["type"] == "DELETED") objects.erase(metadata["name"]);

  const std::string when = "at resourceVersion " + metadata["resourceVersion"].get<std::string>() + ", ";
  if (const int cpu = claim ? 0 : stored.Cpu(); cpu > limits_.cpu.at(ns)) {
    findings_.push_back(when + ns + " is over, with " + std::to_string(cpu) + " CPU");
  }
  if (std::ssize(stored.claims) > limits_.claims) findings_.push_back(when + ns + " is over its claims");
  if (claim) CheckDevices(when);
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
