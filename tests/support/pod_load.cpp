#include "tests/support/pod_load.h"

#include <fmt/format.h>

#include <deque>
#include <random>

#include "tests/support/e2e.h"
#include "tests/support/karmada.h"
#include "tests/support/pods.h"

namespace fedquota::test {
namespace {

constexpr int kWritersOnEach = 2;
constexpr int kMostPods = 100'000;

std::vector<const Cluster*> SharedMembers() {
  static const Cluster first(SharedEtcd(), "p1");
  static const Cluster second(SharedEtcd(), "p2");
  return {&first, &second};
}

// No controller runs there to take a claim's finalizer off.
void ToggleVolume(const Cluster& member, const Json& claim) {
  if (member.Create(claim).code != 409) return;
  Must(member.Patch(claim, Yaml("metadata: {finalizers: null}")));
  Must(member.Delete(claim));
}

}  // namespace

PodLoad::PodLoad(std::string ns)
    : ns_(std::move(ns)), members_(SharedMembers()), way_to_second_({members_.back()->port()}) {}

Arguments PodLoad::Flags() const {
  const Cluster& second = *members_.back();
  return {"--member", "p1=" + members_.front()->kubeconfig(), "--member",
          "p2=" + second.dir().Write(ns_, second.KubeconfigText("", way_to_second_.port()))};
}

void PodLoad::Start(const Cluster& control_plane, int port, int seed) {
  const Json ns = Named("v1", "Namespace", ns_);
  Must(control_plane.Create(ns));
  Must(control_plane.Create(
      InNamespace(WithPods(Quota({{"cpu", std::to_string(kLimit)}, {"persistentvolumeclaims", "99"}})), ns_)));
  Must(control_plane.Create(Named("v1", "Namespace", direct_ns())));
  Must(control_plane.Create(InNamespace(WithPods(QueueingQuota(kLimit)), direct_ns())));
  for (const Cluster* member : members_) {
    Must(member->Create(ns));
    Must(member->Create(Named("v1", "Namespace", direct_ns())));
    Register(*member, control_plane, port, {"--member", member == members_.front() ? "p1" : "p2", "--workloads"});
    Require("the Jobs' webhook",
            [&] { return member->Create(InNamespace(Job("probe", 99), direct_ns()), "?dryRun=All").code == 403; });
    Require("the pods' webhook",
            [&] { return member->Create(InNamespace(Pod("probe", PodSpec("99")), ns_), "?dryRun=All").code == 403; });
  }
  checker_.emplace(members_, ns_);
  direct_checker_.emplace(members_, direct_ns(), true);
  for (int i = 0; i < 2; ++i)
    writers_.emplace_back(
        [this, i, seed](const std::stop_token& stop) { WriteJobs(*members_.at(i), seed * 10 + i, stop); });
  for (int i = 0; i < 2 * kWritersOnEach; ++i)
    writers_.emplace_back(
        [this, i, seed](const std::stop_token& stop) { Write(*members_.at(i % 2), seed * 10 + i, stop); });
}

void PodLoad::Write(const Cluster& member, int seed, const std::stop_token& stop) {
  std::mt19937 random(seed);
  for (std::deque<Json> own; !stop.stop_requested() && made_ < kMostPods;
       std::this_thread::sleep_for(random() % 200 * 1ms)) {
    if (random() % 4 == 0)
      ToggleVolume(member, InNamespace(Volume(fmt::format("data-db{}-{}", seed, random() % 3)), ns_));
    if (!own.empty() && random() % 8 < own.size()) {
      Must(member.Delete(own.front()));
      own.pop_front();
      continue;
    }
    const std::string name = "p" + std::to_string(++made_);
    const Json pod = InNamespace(Pod(name, PodSpec(std::to_string(1 + random() % 3))), ns_);
    const Instant began = std::chrono::steady_clock::now();
    const int code = member.Create(pod).code;
    if (code == 403) ++refused_;
    if (code != 200) continue;
    own.push_back(pod);
    const std::lock_guard lock(mutex_);
    stored_[name] = {began, std::chrono::steady_clock::now()};
  }
}

// Work arrives and ends, and some tenants try to jump the queue.
void PodLoad::WriteJobs(const Cluster& member, int seed, const std::stop_token& stop) {
  std::mt19937 random(seed);
  for (; !stop.stop_requested() && ++made_ < kMostPods; std::this_thread::sleep_for(random() % 200 * 1ms)) {
    const Json job =
        InNamespace(Job("j" + std::to_string(random() % 10), 1 + static_cast<int>(random() % 3)), direct_ns());
    const unsigned choice = random() % 8;
    const Instant began = std::chrono::steady_clock::now();
    const Answer answer = choice == 0  ? member.Patch(job, Yaml("spec: {suspend: false}"))
                          : choice < 4 ? member.Delete(job)
                                       : member.Create(job);
    const std::lock_guard lock(mutex_);
    if (answer.code == 0 || answer.code == 429 || answer.code >= 500)
      failed_.push_back({answer, began, std::chrono::steady_clock::now()});
  }
}

std::vector<Json> PodLoad::Jobs() const {
  std::vector<Json> jobs;
  for (const Cluster* member : members_)
    std::ranges::move(member->List(InNamespace(Job("", 0), direct_ns())), std::back_inserter(jobs));
  return jobs;
}

int PodLoad::DirectCpu() const {
  int cpu = 0;
  for (const Json& job : Jobs()) cpu += RunningCpu(job);
  return cpu;
}

int PodLoad::Stranded() const {
  const int free = kLimit - DirectCpu();
  return static_cast<int>(std::ranges::count_if(
      Jobs(), [&](const Json& job) { return RunningCpu(job) == 0 && job["spec"]["parallelism"] <= free; }));
}

std::map<std::string, int> PodLoad::TraceUnchecked(const ReviewLog& log) {
  for (const SeenReview& review : log.reviews()) {
    if (review.kind == "Pod" && review.ns == ns_ && review.code == 200) stored_.erase(review.name);
  }
  std::map<std::string, int> causes;
  for (const auto& [name, times] : stored_) {
    checker_->Excuse(name);
    ++causes[log.CauseOfFailedCall(name, times.first, times.second).value_or(kUntraced + name)];
  }
  return causes;
}

void PodLoad::SetCutOff(bool cut_off) {
  way_to_second_.SetBackends(cut_off ? std::vector<int>() : std::vector{members_.back()->port()});
  if (cut_off) way_to_second_.Cut();
}

void PodLoad::Stop() {
  writers_.clear();
  SetCutOff(false);
}

size_t PodLoad::Volumes() const {
  size_t count = 0;
  for (const Cluster* member : members_) count += member->List(InNamespace(Volume(""), ns_)).size();
  return count;
}

int PodLoad::Cpu() const {
  int cpu = 0;
  for (const Cluster* member : members_) {
    for (const Json& pod : member->List(InNamespace(Pod("", {}), ns_))) cpu += CpuOf(pod);
  }
  return cpu;
}

}  // namespace fedquota::test
