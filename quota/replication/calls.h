// What the state machine asks of the API, and the replies that it takes. Whoever runs it makes the calls.

#pragma once

#include <chrono>
#include <optional>
#include <string>
#include <vector>

#include "quota/replication/handover.h"

namespace fedquota::quota {

enum class CallError {
  kConflict,  // a write lost its compare-and-swap
  kUnknown,   // anything else; a write may have landed, or may yet
};

template <typename T>
using Reply = tl::expected<T, CallError>;

// A coordination.k8s.io Lease.
struct Lease {
  std::string version;  // empty if it does not exist
  std::string holder;
  std::string address;  // where the holder takes reviews
  std::chrono::seconds duration{};
  int64_t transitions = 0;
  std::string acquired;  // a timestamp; a write that leaves it empty means now
};

// A read, or a write over the version that it names. The reply is the Lease as it is stored.
struct LeaseCall {
  std::optional<Lease> write;
};

struct StoredHandover {
  std::string version;  // empty if it does not exist
  std::string owner;
  Result<Handover> handover;  // an error if it cannot be decoded
};

// A read, or a write over `version` in this replica's name. The reply to a write needs only the new version.
struct HandoverCall {
  std::optional<Handover> write;
  std::string version;
};

// Consistent lists in one namespace, or in all. The reply has, for each source, the highest revision among its objects
// there.
struct ListCall {
  uint64_t id = 0;
  std::string ns;
  std::vector<Source> sources;
};

}  // namespace fedquota::quota
