#pragma once

#include <optional>
#include <string>

#include "quota/queue/patches.h"

namespace fedquota::quota {

inline constexpr const char* kStrandedReason = "CopyStranded";
// On an Event of that reason: when the copy stops counting.
inline constexpr const char* kUntilAnnotation = "fedquota.io/until";

// An Event on a template, in the template's own namespace.
struct QueueEvent {
  std::string reason{};  // empty for no Event
  std::string message{};
  bool warning = false;
  std::string ns{};
  std::string api_version{};
  ObjectName about{};
  std::string uid{};
  std::string occasion{};  // two with the same reason and occasion are one Event
  int64_t until = 0;       // in seconds since 1970, if what it tells of ends by itself
  std::string cluster{};   // that has the object, if that is a member
};

// Something for the controller to do: patch a binding or a direct workload, and once that is stored, tell of it. The
// last two kinds have no patch. They take the gates off a direct workload's pods, or delete its pods that have none.
struct Order {
  enum class Kind {
    kPark,
    kRelease,
    kUnpark,
    kTakeBack,
    kTimeOut,
    kEnd,
    kRequeue,
    kQuote,
    kSteer,
    kWake,
    kTell,
    kUngate,
    kEvict
  };

  Kind kind = Kind::kTell;
  Object binding{};
  std::string patch{};  // empty for kTell. For kQuote the controller makes it, with QuotePatch
  QueueEvent notice{};
  int64_t waited_seconds = 0;
  std::optional<Quote> quote{};
  std::optional<Object> workload{};  // if the patch is for the template, and not for the binding
  int64_t most_pods = INT64_MAX;     // for kUngate
};

QueueEvent EventOf(const Ticket& ticket, std::string reason, std::string message, bool warning = false);
// A notice for each of an entry's copies that Karmada cannot delete, and that still counts at that time.
std::vector<QueueEvent> StrandedCopies(const Ledger& ledger, const Entry& entry, int64_t seconds);

}  // namespace fedquota::quota
