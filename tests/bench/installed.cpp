#include "tests/bench/installed.h"

#include <algorithm>
#include <ctime>

#include "tests/support/waiting.h"

namespace fedquota::bench {

Installed::Installed(const test::Cluster& hub) {
  using test::operator+;
  const Json mutating = test::Named("admissionregistration.k8s.io/v1", "MutatingWebhookConfiguration", "fedquota");
  for (const Json& configuration : {test::Registration(), mutating}) test::Must(hub.Create(configuration));
  for (int i = 0; i < 2; ++i) {
    test::Replica& replica = replicas_.emplace_back(hub);
    replica.flags = replica.Electing() +
                    test::Arguments{"--discover-members", "--tls-ca-file", hub.certificate(), "--register-delay=0s",
                                    "--register-url=https://" + test::Local(replicas_.front().webhook_port())};
    replica.Start();
    test::Require("a leader", [&] { return replicas_.front().Metric("fedquota_leader") == 1; });
  }
  test::Require("the registration",
                [&] { return test::Probe(hub) == 422 && !ItemsAt(hub.Get(mutating).object, {"webhooks"}).empty(); });
}

bool Installed::Follows(const std::string& member) {
  return std::ranges::all_of(replicas_, [&](test::Replica& replica) {
    return replica.Metric("fedquota_pods_followed", "cluster=\"" + member + '"') == 1;
  });
}

double Installed::CpuSeconds() {
  double seconds = 0;
  for (test::Replica& replica : replicas_) seconds += CpuSecondsOf(replica.process());
  return seconds;
}

double CpuSecondsOf(test::Process& process) {
  clockid_t clock{};
  timespec time{};
  if (clock_getcpuclockid(process.pid(), &clock) != 0 || clock_gettime(clock, &time) != 0)
    throw std::runtime_error("a program that is measured has ended");
  return static_cast<double>(time.tv_sec) + static_cast<double>(time.tv_nsec) / 1e9;
}

}  // namespace fedquota::bench
