#pragma once

#include <optional>
#include <string>
#include <vector>

#include "base/json.h"
#include "quota/admission/evaluate.h"

namespace fedquota::quota {

// An evaluation in words, for whoever made the write.
struct Verdict {
  Outcome outcome = Outcome::kAdmitted;
  std::string message{};
  std::vector<std::string> warnings{};
  std::vector<LimitId> exceeded{};  // quotas and Budgets
  std::optional<DeviceRefusal> device_refusal{};
  bool may_clear = false;
  // The write takes room that must be protected, or a device.
  bool grows = false;
  // The hold that records the write, or 0.
  uint64_t hold_id = 0;
  // With replicas: the answer must wait until a handover of at least this number is stored. 0 needs no wait.
  uint64_t sequence = 0;
  // If it is throttled only for its namespace's pace: when to ask again.
  Duration retry_after{};
  // The quotas under which its cost is not known.
  std::vector<Uncounted> uncounted{};

  bool awaits_reading = false;
  // The first resource that a limit has denied it, if any has.
  std::string denied_resource{};

  std::vector<std::string> ExceededNames() const;
  bool admitted() const { return Admits(outcome); }
};

Verdict VerdictOf(const Evaluation& evaluation);

// The limit that a shortfall's figures are of.
LimitId ShownId(const Shortfall& shortfall);
// Keeps one bound for each resource, which is the nearest to the namespace.
std::vector<Shortfall> NearestBounds(const std::vector<Shortfall>& shortfalls);
// For each limit that a write would pass: the quota, the cluster of its slice, and the figures.
Json ShortfallsJson(const std::vector<Shortfall>& shortfalls);

// Worded as the built-in ResourceQuota words it, which people and scripts already recognise.
std::string Describe(const Shortfall& shortfall);
std::string Describe(const Uncounted& uncounted);

}  // namespace fedquota::quota
