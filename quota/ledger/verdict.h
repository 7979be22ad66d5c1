#pragma once

#include <optional>
#include <string>
#include <vector>

#include "quota/devices/inventory.h"
#include "quota/model/object.h"

namespace fedquota::quota {

// A create or an update, as admission sees it.
struct Write {
  Object object;  // for an update, its revision is the one that it replaces
  std::optional<Object> old;
  // Those that the old version did not have, so that a new rule never blocks an edit of something else.
  std::vector<Problem> problems{};
  bool dry_run = false;
};

// A write to the `scale` subresource, which shows nothing but the counts.
struct Scaling {
  Object object;  // the template's identity and revision, without content
  int64_t from = 0;
  int64_t to = 0;
  bool dry_run = false;
};

enum class Outcome {
  kAdmitted,
  kAudited,  // admitted, but it would have been denied
  kDenied,
  kInvalid,
  kUnavailable,  // try again: the ledger cannot decide on growth now
  kThrottled,    // try again: too many writes are unconfirmed
};

struct Verdict {
  Outcome outcome = Outcome::kAdmitted;
  std::string message{};
  std::vector<std::string> warnings{};
  std::vector<std::string> exceeded_quotas{};
  std::optional<DeviceRefusal> device_refusal{};
  // A refusal that the next moments may overturn: a delete, a shrink or a slice is on its way through the watch.
  bool may_clear = false;
  // It asks for more room, or for a device.
  bool grows = false;
  // The hold that records the write, or 0.
  uint64_t hold_id = 0;
  // With replicas: the answer must wait until a handover of at least this number is stored. 0 needs no wait.
  uint64_t ticket = 0;

  bool admitted() const { return outcome == Outcome::kAdmitted || outcome == Outcome::kAudited; }
};

}  // namespace fedquota::quota
