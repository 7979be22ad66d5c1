#pragma once

#include <chrono>
#include <string>

#include "kube/client.h"

namespace fedquota::kube {

// One candidate's view of a coordination.k8s.io Lease. Expiry is measured on the local monotonic clock from when a
// renewal was seen, never from the times written in the Lease, so wall clocks need not agree. One thread uses it.
class Lease {
 public:
  using Instant = std::chrono::steady_clock::time_point;

  struct Options {
    std::string ns;
    std::string name;
    std::string identity;  // unique to this process
    std::string address;   // published with the identity
    std::chrono::seconds duration;
  };

  explicit Lease(Options options) : options_(std::move(options)) {}

  // Reads the Lease.
  Result<> Refresh(const Client& client);
  // Whether, as last read, nobody holds it or its holder has let it lapse. One that was deleted counts as lapsed only
  // when its last holder's time is up, or after a whole duration if `may_have_had_holder`.
  bool Vacant(Instant now, bool may_have_had_holder) const;
  // Takes or renews it by compare-and-swap. Returns when the write was sent: the tenure counts from then.
  Result<Instant> Hold(const Client& client);
  Result<> Release(const Client& client);

  bool mine() const { return holder_ == options_.identity; }
  bool exists() const { return !version_.empty(); }
  const std::string& holder() const { return holder_; }
  const std::string& address() const { return address_; }

 private:
  Result<> Write(const Client& client, const std::string& holder);
  void Note(const Json& lease);

  const Options options_;
  std::string version_;
  std::string holder_;
  std::string address_;
  std::string acquired_;
  int64_t transitions_ = 0;
  std::chrono::seconds duration_{options_.duration};
  Instant changed_ = std::chrono::steady_clock::now();
};

}  // namespace fedquota::kube
