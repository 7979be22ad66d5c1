#pragma once

#include <list>
#include <set>

#include "tests/support/relay.h"
#include "tests/support/replica.h"

namespace fedquota::test {

// Replicas that elect a leader, registered behind one address as behind a Service. One thread uses it.
class ReplicaSet {
 public:
  // The replicas keep their Lease in `ns`.
  ReplicaSet(const Cluster& cluster, int count, const std::string& ns, const Arguments& flags = {});
  // `prepare` may change each replica before it starts. `inspection` is of the Service.
  ReplicaSet(const Cluster& cluster, int count, const std::string& ns, const std::function<void(Replica&)>& prepare,
             Relay::Inspection inspection);

  std::list<Replica>& all() { return replicas_; }
  int port() const { return service_.port(); }
  // Waits for there to be one.
  Replica& Leader();

  // These also add the replica to the Service, or take it out.
  void Start(Replica& replica);
  int Stop(Replica& replica, int signal);
  void Pause(Replica& replica);
  void Resume(Replica& replica);

 private:
  void Route(const Replica& replica, bool serving);

  std::list<Replica> replicas_;
  std::set<int> serving_;  // by port
  Relay service_;
};

}  // namespace fedquota::test
