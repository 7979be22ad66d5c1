#include "tests/support/pod_checker.h"

#include "tests/support/follow.h"
#include "tests/support/karmada.h"
#include "tests/support/pods.h"

namespace fedquota::test {

int RunningCpu(const Json& object) {
  if (object["kind"] == "Job")
    return At(object, {"spec", "suspend"}) == true
               ? 0
               : object["spec"]["parallelism"].get<int>() * CpuOf(object["spec"]["template"]);
  const std::string phase = TextAt(object, {"status", "phase"});
  return phase == "Succeeded" || phase == "Failed" || IsGated(object) ? 0 : CpuOf(object);
}

PodChecker::PodChecker(const std::vector<const Cluster*>& members, const std::string& ns, bool of_jobs) {
  const std::string path = PathOf(InNamespace(of_jobs ? Job("", 0) : Pod("", {}), ns), true);
  const auto receive = [this](const Json& event) {
    if (event["type"] == "ERROR") throw std::runtime_error("a stream of pods broke: " + event.dump());
    const Json& pod = event["object"];
    const int cpu = event["type"] == "DELETED" ? 0 : RunningCpu(pod);
    const std::lock_guard lock(mutex_);
    changes_[std::stoll(TextAt(pod, {"metadata", "resourceVersion"}))] = {
        pod["metadata"]["name"], cpu - std::exchange(cpu_[pod["metadata"]["uid"]], cpu)};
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
