#pragma once

#include <optional>
#include <string>

#include "tests/support/cluster.h"

namespace fedquota::test {

// A running `fedquota serve`. Its log is printed if the test has failed.
class Replica {
 public:
  // Flags given here replace those that point it at `cluster`. It is not started yet.
  explicit Replica(const Cluster& cluster, Arguments flags = {});
  Replica(const Replica&) = delete;
  Replica& operator=(const Replica&) = delete;
  ~Replica();

  // The flags that make it one of several.
  Arguments Electing(const std::string& ns = "kube-system") const;
  void Launch();
  // Launches it and waits until it is ready.
  void Start();
  // Returns the exit code.
  int Stop(int signal = SIGTERM);
  void Wipe() const;
  Process& process() { return *process_; }

  // The HTTP status of /readyz, or 0.
  int Readiness() const;
  std::string Metrics() const;
  // The sum of the series of that name whose labels contain `labels`, or -1 if there is none.
  double Metric(const std::string& name, const std::string& labels = "") const;
  // Sends a review straight to the webhook, and returns its `response`.
  Json Review(const Json& review, const std::string& query = "") const;
  std::string Log() const { return Slurp(dir_ / "log"); }

  std::string data_dir() const { return dir_ / "data"; }
  int webhook_port() const { return webhook_port_; }
  int metrics_port() const { return metrics_port_; }

  std::string program = BuildPath("fedquota");
  Arguments flags;
  Environment environment;
  // Runs in front of the program, such as `prlimit`.
  Arguments wrapper;

 private:
  std::string Fetch(const std::string& path) const;

  const Cluster& cluster_;
  TempDir dir_;
  const int webhook_port_ = FreePort();
  const int metrics_port_ = FreePort();
  std::optional<Process> process_;
};

std::string Local(int port);
// As Replica::Metric, in the text of /metrics.
double MetricIn(const std::string& metrics, const std::string& name, const std::string& labels = "");
// The ValidatingWebhookConfiguration, empty.
Json Registration();
// A class with a bad hint gets a 422 if the webhook answers, 200 if there is none, and 500 if it is dead.
int Probe(const Cluster& cluster);

// Applies the output of `fedquota webhook-config` to `target`, and waits until it is in force. `owner` is the cluster
// whose certificate the webhook on `port` serves. With --workloads, the mutating webhook is registered too.
void Register(const Cluster& target, const Cluster& owner, int port, const Arguments& flags = {});
// The same for the mutating webhook. It goes after Register, which removes it.
void RegisterMutating(const Cluster& cluster, int port);
void AwaitParking(const Cluster& cluster);
// Removes both.
void Unregister(const Cluster& target);

}  // namespace fedquota::test
