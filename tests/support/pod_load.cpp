#include "tests/support/pod_load.h"

#include <fmt/format.h>

#include <deque>
#include <random>

#include "tests/support/e2e.h"
#include "tests/support/karmada.h"
#include "tests/support/pods.h"
#include "tests/support/socket.h"

namespace fedquota::test {
namespace {

constexpr int kWritersOnEach = 2;
constexpr int kMostPods = 100'000;

std::vector<const Cluster*> SharedMembers() {
  static const Cluster first(SharedEtcd(), "p1");
  static const Cluster second(SharedEtcd(), "p2");
  return {&first, &second};
}

// The whole answer, since a warning is a header.
std::string Post(const Cluster& member, const std::string& token, const Json& pod) {
  const Socket socket = Socket::ConnectTls(member.port());
  const std::string body = pod.dump();
  socket.Send(fmt::format(
      "POST {} HTTP/1.0\r\nAuthorization: Bearer {}\r\nContent-Type: application/json\r\nContent-Length: {}\r\n\r\n{}",
      PathOf(pod, true), token, body.size(), body));
  std::string answer;
  for (std::string part; !(part = socket.Receive()).empty();) answer += part;
  return answer;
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
  for (const Cluster* member : members_) {
    Must(member->Create(ns));
    Register(*member, control_plane, port, {"--member", member == members_.front() ? "p1" : "p2", "--pods"});
    // A pod whose review was at a replica when that was struck would pass with no warning.
    Json registration = Must(member->Get(Registration()));
    for (Json& webhook : registration["webhooks"]) webhook["failurePolicy"] = "Fail";
    Must(member->Replace(registration));
    Require("the pods' webhook",
            [&] { return member->Create(InNamespace(Pod("probe", PodSpec("99")), ns_), "?dryRun=All").code == 403; });
  }
  checker_.emplace(members_, ns_);
  for (int i = 0; i < 2 * kWritersOnEach; ++i)
    writers_.emplace_back(
        [this, i, seed](const std::stop_token& stop) { Write(*members_.at(i % 2), seed * 10 + i, stop); });
}

void PodLoad::Write(const Cluster& member, int seed, const std::stop_token& stop) {
  const std::string token = Yaml(member.KubeconfigText())["users"][0]["user"]["token"];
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
    const std::string answer = Post(member, token, pod);
    if (StatusOf(answer) == 201) own.push_back(pod);
    if (StatusOf(answer) == 403) ++refused_;
    if (answer.find("is not checked against its quota") == std::string::npos) continue;
    checker_->Excuse(name);
    ++unchecked_;
  }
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
