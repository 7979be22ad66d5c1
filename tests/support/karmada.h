#pragma once

#include <chrono>
#include <map>
#include <set>
#include <thread>

#include "tests/support/cluster.h"

namespace fedquota::test {

// How the benchmark's Karmada differs from a stock one.
struct KarmadaOptions {
  bool makes_pods = true;
  bool enforces_quotas = false;  // Karmada enforces quotas itself, in place of fedquota
  bool unthrottled = false;      // so that its rate limits do not hide what is measured
};

// What a stock Karmada does only when it is asked to.
struct KarmadaFeatures {
  bool failover = false;  // of clusters and of applications, within seconds
  bool replica_syncer = false;

  bool operator==(const KarmadaFeatures&) const = default;
};

// A stock Karmada in front of real members. Its programs come from the folder in FEDQUOTA_KARMADA_BIN, and its CRDs,
// roles and webhook registrations from the checkout in FEDQUOTA_KARMADA_SOURCE. The members make pods but have no
// kubelet, so a pod stays Pending until a test says otherwise.
class Karmada {
 public:
  // Karmada starts with Push members m1 and m2.
  Karmada(const Etcd& etcd, const Cluster& control_plane, KarmadaOptions options = {});

  // Turns the others off. A change restarts the controller manager.
  void TurnOn(KarmadaFeatures features);
  // Of "controller-manager", "scheduler", "webhook", "aggregated-apiserver" or "agent-NAME".
  std::string Log(const std::string& program) const;

  // These start a cluster, and make it a member with karmadactl or with an agent.
  void Join(const std::string& name);
  void JoinPull(const std::string& name, bool reports_endpoint = false);
  // Of either sort. The cluster runs on for as long as the result is kept.
  std::unique_ptr<Cluster> Unjoin(const std::string& name);
  std::vector<std::string> Members() const;
  const Cluster& member(const std::string& name) const { return *members_.at(name); }
  // Evicts everything from a member, and keeps it out. It needs `failover`.
  void SetTainted(const std::string& name, bool tainted) const;

  // Kills a member's API server, waits until Karmada has noticed, and dates that notice back by `earlier`.
  void Lose(const std::string& name, std::chrono::seconds earlier);
  void Recover(const std::string& name);
  // On the control plane and every member, also those that join later. The edit role may write the kinds, as
  // operators' charts arrange.
  void InstallCrds(const std::vector<Json>& crds);
  // Until every member has it.
  void AwaitNamespace(const std::string& ns) const;
  // Makes an account that has the stock edit role in the namespace, and no other.
  User Tenant(const std::string& ns) const;

  // The pods that have not ended, on the members that are not lost, each with its member's name as `cluster`.
  std::vector<Json> Pods(const std::string& ns) const;
  // The whole CPUs that they request on each member that has any, and in all.
  Clusters CpuByMember(const std::string& ns) const;
  int Cpu(const std::string& ns) const;
  void SetStatus(const Json& pod, const std::string& status) const;
  // Makes the Pending pods Running and Ready, all or those with this label `app`. It returns how many.
  int MakeReady(const std::string& ns, const std::string& app = "") const;
  // The same for each new pod, until the thread is destroyed. No member may join or leave meanwhile.
  [[nodiscard]] std::jthread KeepReady(const std::string& ns, const std::string& app = "") const;

 private:
  void Start(const std::string& name, const Arguments& component);
  void RequireRunning();
  void AwaitPort(const std::string& program, int port);
  void StartWebhook();
  void StartControllerManager();
  Cluster& StartMember(const std::string& name);
  void AwaitMember(const std::string& name);

  const Etcd& etcd_;
  const Cluster& api_;
  const KarmadaOptions options_;
  KarmadaFeatures features_;
  std::vector<Json> crds_;
  std::map<std::string, std::unique_ptr<Cluster>> members_;
  std::set<std::string> lost_;
  std::map<std::string, Process> programs_;
};

int CpuOf(const Json& pod);

// The program's one Karmada, on its control plane, started when first asked for.
Karmada& SharedKarmada();

}  // namespace fedquota::test
