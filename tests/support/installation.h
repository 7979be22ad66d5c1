#pragma once

#include <list>

#include "tests/support/recorder.h"
#include "tests/support/relay.h"
#include "tests/support/release.h"

namespace fedquota::test {

// fedquota as the README installs it: one release with layout=host on a host cluster, whose hook and pods run from the
// chart's arguments as the chart's accounts. Only the Service's URL differs, since it is on loopback. With
// FEDQUOTA_RECORD set, a Recorder is in the Service's path. One thread uses it.
class Installation {
 public:
  // The constructor starts the host, and installs nothing yet.
  Installation(const Etcd& etcd, const Cluster& control_plane);

  // Installs or upgrades, unless it already runs with these values, and waits until the webhooks are in force. The
  // values are YAML, and are laid over the layout and the URL.
  void Apply(const std::string& values = "{}");
  void Uninstall();

  // Waits for there to be one.
  Instance& Leader();
  // SIGKILL. The container starts again, or else a new pod does, with an empty disk.
  void KillLeader(bool keeps_disk);
  // An outage, and its end.
  void KillPods();
  void StartPods();

  // As Replica::Metric, of the leader.
  double Metric(const std::string& name, const std::string& labels = "");
  // How much a counter has risen since Mark, over the pods that run now.
  double Count(const std::string& name, const std::string& labels = "") const;
  // What those pods have logged since Mark.
  std::string Log() const;
  void Mark();

  // Also what to give as webhook.memberUrl.
  std::string url() const { return "https://" + Local(service_.port()); }
  const Release& release() const { return release_; }
  std::list<Instance>& pods() { return pods_; }
  // Null unless it records.
  Recorder* recorder() { return recorder_ ? &*recorder_ : nullptr; }

 private:
  struct Past {
    std::string metrics;
    size_t log_bytes = 0;
  };

  void AddPod();
  void RemovePod(Instance& pod, int signal);
  // Sends new connections to the pods, but for one.
  void Route(const Instance* absent = nullptr);
  Past PastOf(const Instance& pod) const;

  const Cluster& api_;
  const Cluster host_;
  const Release release_;
  std::optional<Json> values_;  // none while it is not installed
  std::list<Instance> pods_;
  std::map<int, Past> marks_;  // by the pod's port
  Relay endpoints_{{}};        // between the recorder and the pods
  std::optional<Recorder> recorder_;
  Relay service_{{}};
};

// The program's one, on its Karmada.
Installation& SharedInstallation();

}  // namespace fedquota::test
