#include "tests/support/replica.h"

#include <gtest/gtest.h>

#include <filesystem>

#include "tests/support/socket.h"
#include "tests/support/waiting.h"

namespace fedquota::test {
namespace {

Json Configuration(const Cluster& owner, int port, const Arguments& flags) {
  const Outcome printed = RunFedquota(
      Arguments{"webhook-config", "--url", "https://" + Local(port), "--ca-file", owner.certificate()} + flags);
  if (printed.code != 0) throw std::runtime_error(printed.err);
  return Yaml(printed.out);
}

}  // namespace

std::string Local(int port) { return "127.0.0.1:" + std::to_string(port); }

Json Registration() { return Named("admissionregistration.k8s.io/v1", "ValidatingWebhookConfiguration", "fedquota"); }

int Probe(const Cluster& cluster) { return cluster.Create(DeviceClass("probe", "typo: 1"), "?dryRun=All").code; }

Replica::Replica(const Cluster& cluster, Arguments flags) : flags(std::move(flags)), cluster_(cluster) {}

Replica::~Replica() {
  if (!testing::Test::HasFailure() && std::uncaught_exceptions() == 0) return;
  const std::string log = Log();
  std::cerr << "--- fedquota on port " << webhook_port_ << '\n'
            << log.substr(log.size() - std::min<size_t>(log.size(), 4000));
}

Arguments Replica::Electing(const std::string& ns) const {
  return {"--leader-elect", "--namespace", ns, "--advertise-addr", Local(webhook_port_)};
}

void Replica::Launch() {
  Arguments arguments = wrapper + Arguments{program, "serve"} + flags;
  const Strings defaults = {{"--kubeconfig", cluster_.kubeconfig()},     {"--data-dir", data_dir()},
                            {"--webhook-addr", Local(webhook_port_)},    {"--metrics-addr", Local(metrics_port_)},
                            {"--tls-cert-file", cluster_.certificate()}, {"--tls-key-file", cluster_.key()}};
  for (const auto& [flag, value] : defaults) {
    if (std::count(flags.begin(), flags.end(), flag) == 0) arguments.insert(arguments.end(), {flag, value});
  }
  process_.emplace(arguments, dir_ / "log", dir_ / "log", environment);
}

void Replica::Start() {
  Launch();
  Require(
      "fedquota",
      [&] {
        if (!process_->Running()) throw std::runtime_error("fedquota exited: " + Log());
        return Readiness() == 200;
      },
      60s);
}

int Replica::Stop(int signal) { return process_->Stop(signal); }

void Replica::Wipe() const { std::filesystem::remove_all(data_dir()); }

std::string Replica::Fetch(const std::string& path) const {
  const Socket socket = Socket::Connect(metrics_port_);
  socket.Send("GET " + path + " HTTP/1.1\r\nHost: test\r\n\r\n");
  return socket.ReceiveMessage();
}

int Replica::Readiness() const { return StatusOf(Fetch("/readyz")); }

std::string Replica::Metrics() const { return BodyOf(Fetch("/metrics")); }

double Replica::Metric(const std::string& name, const std::string& labels) const {
  return MetricIn(Metrics(), name, labels);
}

double MetricIn(const std::string& metrics, const std::string& name, const std::string& labels) {
  std::optional<double> sum;
  std::istringstream lines(metrics);
  for (std::string line; std::getline(lines, line);) {
    if (line.substr(0, line.find_first_of("{ ")) != name || line.find(labels) == std::string::npos) continue;
    sum = sum.value_or(0) + std::stod(line.substr(line.rfind(' ')));
  }
  return sum.value_or(-1);
}

Json Replica::Review(const Json& review, const std::string& query) const {
  const std::string answer = Socket::ConnectTls(webhook_port_).Post("/validate" + query, review.dump());
  return StatusOf(answer) == 200 ? Json::parse(BodyOf(answer))["response"] : Json::object();
}

void Register(const Cluster& target, const Cluster& owner, int port, const Arguments& flags) {
  Unregister(target);
  if (std::ranges::count(flags, "--workloads") > 0)
    Must(target.Create(Configuration(owner, port, flags + Arguments{"--mutating"})));
  Must(target.Create(Configuration(owner, port, flags)));
  Require(
      "the registration", [&] { return Probe(target) == 422; }, 30s);
}

void RegisterMutating(const Cluster& cluster, int port) {
  Must(cluster.Create(Configuration(cluster, port, {"--mutating"})));
  AwaitParking(cluster);
}

void AwaitParking(const Cluster& cluster) {
  const Json quota = InNamespace(QueueingQuota(1), "default");
  Require("the probe's quota", [&] { return cluster.Create(quota).code == 200; });
  Require(
      "the mutating webhook",
      [&] { return IsParked(cluster.Create(InNamespace(Unplaced(Job("probe", 1)), "default"), "?dryRun=All").object); },
      30s);
  Must(cluster.Delete(quota));
}

void Unregister(const Cluster& target) {
  target.Delete(Named("admissionregistration.k8s.io/v1", "MutatingWebhookConfiguration", "fedquota"));
  target.Delete(Registration());
  Require("the registration to go", [&] { return Probe(target) == 200; });
}

}  // namespace fedquota::test
