#include "tests/support/replica_set.h"

#include "tests/support/waiting.h"

namespace fedquota::test {

ReplicaSet::ReplicaSet(const Cluster& cluster, int count, const std::string& ns, const Arguments& flags)
    : ReplicaSet(cluster, count, ns, [&](Replica& replica) { replica.flags = replica.flags + flags; }, {}) {}

ReplicaSet::ReplicaSet(const Cluster& cluster, int count, const std::string& ns,
                       const std::function<void(Replica&)>& prepare, Relay::Inspection inspection)
    : service_({}, std::move(inspection)) {
  for (int i = 0; i < count; ++i) {
    Replica& replica = replicas_.emplace_back(cluster);
    replica.flags = replica.Electing(ns);
    prepare(replica);
    Start(replica);
  }
  Register(cluster, cluster, service_.port());
}

Replica& ReplicaSet::Leader() {
  Replica* leader = nullptr;
  Require("a leader", [&] {
    for (Replica& replica : replicas_) {
      if (serving_.contains(replica.webhook_port()) && replica.Metric("fedquota_leader") == 1) leader = &replica;
    }
    return leader != nullptr;
  });
  return *leader;
}

void ReplicaSet::Route(const Replica& replica, bool serving) {
  serving_.erase(replica.webhook_port());
  if (serving) serving_.insert(replica.webhook_port());
  service_.SetBackends({serving_.begin(), serving_.end()});
}

void ReplicaSet::Start(Replica& replica) {
  replica.Start();
  Route(replica, true);
}

int ReplicaSet::Stop(Replica& replica, int signal) {
  Route(replica, false);
  return replica.Stop(signal);
}

void ReplicaSet::Pause(Replica& replica) {
  Route(replica, false);
  replica.process().Signal(SIGSTOP);
}

void ReplicaSet::Resume(Replica& replica) {
  replica.process().Signal(SIGCONT);
  Route(replica, true);
}

}  // namespace fedquota::test
