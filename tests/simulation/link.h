#pragma once

#include <map>
#include <memory>
#include <optional>
#include <string>

#include "tests/simulation/rest_api.h"
#include "tests/simulation/timeline.h"

namespace fedquota::test {

inline constexpr std::chrono::seconds kLeaseDuration{3};

// What is wrong between one replica and the others. Each fault lasts until its time.
struct Faults {
  struct Refusal {
    int code = 0;
    Instant until;
  };

  std::map<std::string, Instant> stalled;    // by source id: its watch shows nothing
  std::map<std::string, Refusal> refused;    // by source id: every call gets this status, and its watch is cut
  std::map<std::string, Instant> cut_off;    // by cluster: no call gets there
  std::map<std::string, Instant> read_only;  // by resource, or "" for all: writes fail, and reads work
  Instant without_peers;                     // the process reaches no other replica, although they reach it
};

// The API servers, and what is wrong on every way to them.
struct Servers {
  explicit Servers(unsigned seed) : timeline(seed, api.now) {}

  ModelApi api;
  Timeline timeline;
  RestApi rest{api};
  // Calls are lost, late or unanswered.
  bool faulty = false;
  // A member that no replica can reach, although its pods come and go.
  std::optional<std::string> away;
};

// Returns a process's transport to one API server. Calls through that transport take simulated time.
std::shared_ptr<kube::Transport> LinkTo(Servers& servers, std::string cluster, const Faults& faults,
                                        std::shared_ptr<const Life> life);

}  // namespace fedquota::test
