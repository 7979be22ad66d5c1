#include "tests/support/pod_checker.h"

#include "tests/support/follow.h"
#include "tests/support/karmada.h"

namespace fedquota::test {
PodChecker::PodChecker(const std::vector<const Cluster*>& members, const std::string& ns) {
  const std::string path = "/api/v1/namespaces/" + ns + "/pods";
  const auto receive = [this](const Json& event) {
    if (event["type"] == "ERROR") throw std::runtime_error("a stream of pods broke: " + event.dump());
    if (event["type"] == "MODIFIED") return;
    const Json& pod = event["object"];
    const std::lock_guard lock(mutex_);
    changes_[std::stoll(TextAt(pod, {"metadata", "resourceVersion"}))] = {
        pod["metadata"]["name"], event["type"] == "ADDED" ? CpuOf(pod) : -CpuOf(pod)};
  };
  for (const Cluster* member : members)
    followers_.push_back(Follow(member->client(), path,
                                TextAt(member->client().Get(path).value(), {"metadata", "resourceVersion"}), receive));
}

void PodChecker::Excuse(const std::string& name) {
  const std::lock_guard lock(mutex_);
  excused_.insert(name);
}

int PodChecker::Cpu() const {
  const std::lock_guard lock(mutex_);
  int cpu = 0;
  for (const auto& [revision, change] : changes_) cpu += change.cpu;
  return cpu;
}

int PodChecker::CheckedPeak() const {
  const std::lock_guard lock(mutex_);
  int cpu = 0;
  int peak = 0;
  for (const auto& [revision, change] : changes_) {
    if (!excused_.contains(change.name)) peak = std::max(peak, cpu += change.cpu);
  }
  return peak;
}

}  // namespace fedquota::test
