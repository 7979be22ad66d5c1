#include "tests/support/overrun_checker.h"

namespace fedquota::test {

using Json = nlohmann::json;

OverrunChecker::OverrunChecker(const kube::Client& client, Limits limits) : limits_(std::move(limits)) {
  followers_.push_back(Follow(client, "/apis/work.karmada.io/v1alpha2/resourcebindings", bindings_));
  followers_.push_back(Follow(client, "/apis/resource.k8s.io/v1/resourceclaims", claims_));
}

std::jthread OverrunChecker::Follow(const kube::Client& client, const std::string& path, Objects& objects) {
  std::string version = client.Get(path + "?limit=1").value()["metadata"]["resourceVersion"];
  return std::jthread([this, client, path, version, &objects](const std::stop_token& stop) mutable {
    while (!stop.stop_requested()) {
      const auto stream = client.Until(stop).Open({"GET", (path + "?watch=true&resourceVersion=").append(version)});
      std::string buffer;
      while (stream && (*stream)->Read(buffer, std::chrono::seconds(1)).value_or(kube::Stream::Status::kEnd) !=
                           kube::Stream::Status::kEnd) {
        for (size_t end = buffer.find('\n'); end != std::string::npos; end = buffer.find('\n')) {
          Json event = Json::parse(buffer.substr(0, end));
          buffer.erase(0, end + 1);
          Take(event, objects);
          if (event["type"] == "ERROR") return;
          version = event["object"]["metadata"]["resourceVersion"];
        }
      }
      std::this_thread::sleep_for(std::chrono::milliseconds(50));
    }
  });
}

int OverrunChecker::CpuOf(const Json& binding) {
  int replicas = 0;
  for (const Json& cluster : binding["spec"]["clusters"]) replicas += cluster["replicas"].get<int>();
  return replicas * std::stoi(binding["spec"]["replicaRequirements"]["resourceRequest"]["cpu"].get<std::string>());
}

int OverrunChecker::SumCpu(const std::string& ns) const {
  int cpu = 0;
  if (!bindings_.contains(ns)) return cpu;
  for (const auto& binding : bindings_.at(ns)) cpu += CpuOf(binding.second);
  return cpu;
}

void OverrunChecker::CheckDevices(const std::string& when) {
  std::map<std::string, std::map<std::string, int>> holders;  // by device and context
  for (const auto& [ns, claims] : claims_) {
    for (const auto& [name, claim] : claims) {
      if (!claim["status"].contains("allocation")) continue;
      ++holders[claim["status"]["allocation"]["devices"]["results"][0]["device"]]
               [claim["spec"]["devices"]["config"][0]["opaque"]["parameters"]["context"]];
    }
  }
  for (const auto& [device, contexts] : holders) {
    if (contexts.size() > 1 || contexts.begin()->second > limits_.slots)
      findings_.push_back(when + device + " is mixed or over");
  }
}

void OverrunChecker::Take(const Json& event, Objects& objects) {
  const std::lock_guard lock(mutex_);
  if (event["type"] == "ERROR") return findings_.push_back("the stream broke: " + event.dump());
  const Json& metadata = event["object"]["metadata"];
  const std::string ns = metadata["namespace"];
  if (!limits_.cpu.contains(ns)) return;
  ++events_;
  objects[ns][metadata["name"]] = event["object"];
  if (event["type"] == "DELETED") objects[ns].erase(metadata["name"]);
  const std::string when = "at resourceVersion " + metadata["resourceVersion"].get<std::string>() + ", ";
  if (SumCpu(ns) > limits_.cpu.at(ns))
    findings_.push_back(when + ns + " is over, with " + std::to_string(SumCpu(ns)) + " CPU");
  if (std::ssize(claims_[ns]) > limits_.claims) findings_.push_back(when + ns + " is over its claims");
  if (&objects == &claims_) CheckDevices(when);
}

int OverrunChecker::Cpu(const std::string& ns) const {
  const std::lock_guard lock(mutex_);
  return SumCpu(ns);
}

std::vector<std::string> OverrunChecker::Findings() const {
  const std::lock_guard lock(mutex_);
  return findings_;
}

}  // namespace fedquota::test
