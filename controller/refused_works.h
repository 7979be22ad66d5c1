#pragma once

#include <map>
#include <mutex>

#include "controller/counters.h"
#include "controller/events.h"
#include "service/fair_pool.h"

namespace fedquota::controller {

inline constexpr const char* kWorkRefusedReason = "WorkRefused";
// On such an Event, as JSON: the binding, the cluster, the overrides, what the Work asked for, the cause, and the time
// until which the refusal stands unless it is repeated.
inline constexpr const char* kRefusedWorkAnnotation = "fedquota.io/refused-work";

// The Works that this replica has refused. Karmada's status does not show them, so each gets an Event on its template.
//
// When the cause is withdrawn, Karmada may find the stored Work right and just stop trying. So a refusal stands only
// until its next retry is overdue. A change to its override, its template or its binding makes that retry due at once.
class RefusedWorks {
 public:
  RefusedWorks(kube::Client client, service::Service& service, Counters& counters)
      : client_(std::move(client)), service_(service), counters_(counters) {}

  // Any thread may call these two. Neither waits for the API.
  void Record(const quota::Object& object, const quota::Verdict& verdict, Instant now);
  // Those that stand, by namespace and cluster.
  std::map<std::pair<std::string, std::string>, int> Counts(Instant now) const;

  void Step(Instant now);

 private:
  struct Key {
    std::string ns;
    std::string entry;
    std::string cluster;

    bool operator<(const Key& other) const {
      return std::tie(ns, entry, cluster) < std::tie(other.ns, other.entry, other.cluster);
    }
  };
  struct Refusal {
    quota::Object work;
    std::string cause;
    uint64_t count = 0;
    Instant last;
    Instant until;
    bool written = false;  // ever
    bool due = false;      // its Event is out of date
    bool doubted = false;  // `until` has been brought forward since its Event was written
    Instant next_write;
    Instant next_look;  // at whether its binding is still there
  };

  static Event EventOf(const Key& key, const Refusal& refusal, Instant now);
  void Doubt(const quota::Object& changed, Instant now);
  bool Due(const Key& key, Instant now);
  void Report(const Key& key, const std::stop_token& stop);

  const kube::Client client_;
  service::Service& service_;
  Counters& counters_;
  Trouble trouble_{"write the Event of a refused Work"};
  mutable std::mutex mutex_;  // guards refusals_
  std::map<Key, Refusal> refusals_;
  std::string last_served_;  // namespace
  service::FairPool writes_{kApiThreads};
};

}  // namespace fedquota::controller
