#pragma once

#include <map>
#include <mutex>

#include "controller/counters.h"
#include "controller/publish/events.h"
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
  explicit RefusedWorks(Publishing& publishing);

  // Any thread may call these two. Neither waits for the API.
  void Record(const quota::Object& object, const quota::Verdict& verdict, Instant now);
  // Counts the refusals that still stand, by namespace and cluster.
  std::map<std::pair<std::string, std::string>, int> Counts(Instant now) const;

  void Step(const std::stop_token& stop);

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
    bool written = false;    // ever
    bool cut_short = false;  // `until` has been brought forward since its Event was written
    Instant next_look;       // at whether its binding is still there
  };

  static Event EventOf(const Key& key, const Refusal& refusal, Instant now);
  void ExpectRetry(const quota::Object& changed, Instant now);
  ApiWrite Plan(const Key& key);

  service::Service& service_;
  mutable std::mutex mutex_;  // guards refusals_
  std::map<Key, Refusal> refusals_;
  Reconciler<Key> events_;
};

}  // namespace fedquota::controller
