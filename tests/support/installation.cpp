#include "tests/support/installation.h"

#include "tests/support/karmada.h"

namespace fedquota::test {

Installation::Installation(const Etcd& etcd, const Cluster& control_plane)
    : api_(control_plane), host_(etcd, "host"), release_(host_, "fedquota-system") {
  // As `karmadactl init` leaves it.
  Must(host_.Create(Named("v1", "Namespace", "karmada-system")));
  Json secret = InNamespace(Named("v1", "Secret", "karmada-controller-manager-config"), "karmada-system");
  secret["stringData"]["karmada.config"] = api_.KubeconfigText();
  Must(host_.Create(secret));
}

void Installation::Apply(const std::string& values) {
  const Json wanted = With({{"layout", "host"}, {"webhook", {{"url", url()}}}}, values);
  if (values_ == wanted && !pods_.empty() && api_.Get(Registration()).code == 200) return;
  WithHook(release_, "-setup", [&] { return release_.Upgrade(wanted.dump()); });
  values_ = wanted;
  StartPods();
}

void Installation::Uninstall() {
  UninstallWithHook(release_, [&] { Require("the registration to go", [&] { return Probe(api_) == 200; }); });
  KillPods();
  service_.SetBackends({});
  recorder_.reset();
  values_.reset();
}

// The pods that already run are replaced one by one, as in a rolling update.
void Installation::StartPods() {
  const size_t replicas = Must(host_.Get(release_.Own("apps/v1", "Deployment")))["spec"]["replicas"];
  for (size_t old = pods_.size(); old > 0; --old) {
    if (old <= replicas) AddPod();
    RemovePod(pods_.front(), SIGTERM);
  }
  while (pods_.size() < replicas) AddPod();
  Require("the registration", [&] { return Probe(api_) == 422; });
  AwaitParking(api_);
}

void Installation::AddPod() {
  Instance& pod = pods_.emplace_back(release_);
  pod.lacks_rights = true;  // the pod outlives the tests, so they look at Log themselves
  pod.Ready();
  if (!recorder_ && std::getenv("FEDQUOTA_RECORD") != nullptr)
    recorder_.emplace(api_, Must(api_.Get(release_.Own("v1", "Secret", "-tls"))), endpoints_.port());
  Route();
}

void Installation::RemovePod(Instance& pod, int signal) {
  Route(&pod);
  pod.process().Stop(signal);
  pods_.remove_if([gone = &pod](const Instance& other) { return &other == gone; });
}

void Installation::Route(const Instance* absent) {
  std::vector<int> ports;
  for (const Instance& pod : pods_) {
    if (&pod != absent) ports.push_back(pod.port());
  }
  endpoints_.SetBackends(ports);
  service_.SetBackends(recorder_ ? std::vector<int>{recorder_->port()} : ports);
}

Instance& Installation::Leader() {
  Instance* leader = nullptr;
  Require("a leader", [&] {
    for (Instance& pod : pods_) {
      if (pod.Reports("fedquota_leader 1")) leader = &pod;
    }
    return leader != nullptr;
  });
  return *leader;
}

void Installation::KillLeader(bool keeps_disk) {
  Instance& leader = Leader();
  if (!keeps_disk) {
    RemovePod(leader, SIGKILL);
    return AddPod();
  }
  Route(&leader);
  marks_[leader.port()].metrics.clear();
  leader.Restart();
  leader.Ready();
  Route();
}

void Installation::KillPods() {
  while (!pods_.empty()) RemovePod(pods_.front(), SIGKILL);
}

double Installation::Metric(const std::string& name, const std::string& labels) {
  return MetricIn(Leader().Metrics(), name, labels);
}

Installation::Past Installation::PastOf(const Instance& pod) const {
  const auto mark = marks_.find(pod.port());
  return mark == marks_.end() ? Past() : mark->second;
}

double Installation::Count(const std::string& name, const std::string& labels) const {
  const auto value = [&](const std::string& metrics) { return std::max(MetricIn(metrics, name, labels), 0.0); };
  double sum = 0;
  for (const Instance& pod : pods_) sum += value(pod.Metrics()) - value(PastOf(pod).metrics);
  return sum;
}

std::string Installation::Log() const {
  std::string log;
  for (const Instance& pod : pods_) log += pod.Log().substr(PastOf(pod).log_bytes);
  return log;
}

void Installation::Mark() {
  for (const Instance& pod : pods_) marks_[pod.port()] = {pod.Metrics(), pod.Log().size()};
}

Installation& SharedInstallation() {
  SharedKarmada();  // first, so that it is destroyed last
  static Installation installation(SharedEtcd(), ControlPlane());
  return installation;
}

}  // namespace fedquota::test
