// Admission is Evaluate, which changes nothing, and then Apply, which cannot fail. So a refusal by one account leaves
// nothing in another.

#pragma once

#include <optional>
#include <string>
#include <vector>

#include "quota/admission/uncounted.h"
#include "quota/admission/write.h"
#include "quota/ledger/ledger.h"

namespace fedquota::quota {

// The kinds of consumer, for a Ledger.
Consumers AllConsumers();

struct AdmissionOptions {
  // Admit everything, and warn of what would have been refused.
  bool audit = false;
  size_t max_holds_per_namespace = 20000;
  // Holds must fit in a handover.
  bool replicated = false;
  bool has_members = true;  // or may come to have; without any, no pods can be counted
  // On a replica that does not lead, holds may be left from an earlier term. Another leader may have given their room
  // away, so they grant nothing.
  bool leads = true;
  // For a write on a member: whether the ledger has that member's pods, and its objects of the written kind. Otherwise
  // it cannot tell what is paid for.
  bool knows_pods = true;
  bool follows_namespaces = true;  // of that member, so that one which is not known yet is about to be
  // Why the hours that are spent are not known, if they are not.
  std::string_view without_hours{};
  // A member whose direct workloads are about to be listed for the first time, if there is one.
  std::string_view unlisted_member{};
};

enum class Outcome {
  kAdmitted,
  kAudited,  // admitted, but it would have been denied
  kDenied,
  kInvalid,
  kUnavailable,  // try again: growth cannot be decided now
  kThrottled,    // try again: the namespace has used its share of something
};

inline bool Admits(Outcome outcome) { return outcome == Outcome::kAdmitted || outcome == Outcome::kAudited; }

inline bool WaitsWith(Write::Patience patience, bool awaits_reading, bool may_clear) {
  return (awaits_reading && patience != Write::Patience::kNone) || (may_clear && patience == Write::Patience::kForRoom);
}

struct Evaluation {
  Write write;
  EntryKey key;
  Entry entry;  // as it was before

  Outcome outcome = Outcome::kAdmitted;
  // These four are why it is refused or, in audit mode, would be. Some shortfalls and uncounted costs only warn.
  std::vector<std::string> objections{};
  std::vector<Shortfall> shortfalls{};
  std::vector<Uncounted> uncounted{};
  std::optional<DeviceRefusal> device_refusal{};
  std::vector<std::string> warnings{};
  // A refusal that the next moments may overturn: a delete, a shrink or a slice is on its way through the watch.
  bool may_clear = false;
  // The write is refused only until this replica has read something that is on its way: its namespace, the last change
  // of its object, a member's pods and their owners, or the hours that are spent.
  bool awaits_reading = false;

  Demand demand{};
  bool allocates = false;     // the write asks for a device
  bool grows = false;         // the write asks for a device or for more room
  bool wants_hold = false;    // Apply will record the write
  std::string message{};      // if it is set, a refusal says just this
  std::string postscript{};   // follows the limits that a denial names
  size_t figures_added = 0;   // about how many, to judge it
  bool grows_others = false;  // workloads that refer to the written object grow with it
  bool lengthens = false;     // the write gives work that has room a later end
  bool claims_hours = false;  // the write sets hours aside for work with a run-time limit

  // A refusal is not the review's answer yet, and its figures may be too high, so nothing is to be learnt from it.
  bool Provisional() const { return WaitsWith(write.patience, awaits_reading, may_clear); }
};

// `unavailable` says why growth cannot be decided now, if it cannot.
Evaluation Evaluate(const Ledger& ledger, Write write, const AdmissionOptions& policy, const std::string& unavailable,
                    Instant now);

// Records an evaluation of the ledger as it still is. Returns the id of the hold, or 0 if there is none.
uint64_t Apply(Ledger& ledger, const Evaluation& evaluation, Instant now);

}  // namespace fedquota::quota
