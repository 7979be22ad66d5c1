#pragma once

#include <map>

#include "tests/support/cluster.h"

namespace fedquota::test {

struct KarmadaOptions {
  bool makes_pods = true;
  bool enforces_quotas = false;  // its own enforcement, in place of ours
};

// Karmada's real webhook, scheduler and controllers, from the folder in FEDQUOTA_KARMADA_BIN, in front of real members.
// The members make pods but have no kubelet, so a pod stays Pending until a test says otherwise.
class Karmada {
 public:
  // It starts with members m1 and m2.
  Karmada(const Etcd& etcd, const Cluster& control_plane, KarmadaOptions options = {});

  void Join(const std::string& name);
  const Cluster& member(const std::string& name) const { return members_.at(name); }
  // On the control plane and every member.
  void InstallCrd(const Json& crd) const;
  // Evicts everything from a member, and keeps it out.
  void SetTainted(const std::string& name, bool tainted) const;

  // The pods that have not ended, each with its member's name as `cluster`.
  std::vector<Json> Pods(const std::string& ns) const;
  // The whole CPUs that they request on each member that has any, and in all.
  Clusters CpuByMember(const std::string& ns) const;
  int Cpu(const std::string& ns) const;
  void SetStatus(const Json& pod, const std::string& status) const;

 private:
  void InstallMissingCrds() const;
  void StartWebhook();
  void Start(const Arguments& component);

  const Etcd& etcd_;
  const Cluster& api_;
  const KarmadaOptions options_;
  std::map<std::string, Cluster> members_;
  std::map<std::string, Process> programs_;
};

int CpuOf(const Json& pod);

// The program's one Karmada, on its control plane, started when first asked for.
Karmada& SharedKarmada();

}  // namespace fedquota::test
