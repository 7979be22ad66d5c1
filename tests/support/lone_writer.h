#pragma once

#include <string>
#include <thread>
#include <vector>

#include "tests/support/cluster.h"
#include "tests/support/review_log.h"

namespace fedquota::test {

// The only client of one namespace. It makes and deletes bindings one at a time, so it knows by itself the most that
// can count there, and whether a denial had a cause.
class LoneWriter {
 public:
  static constexpr int kLimit = 12;

  LoneWriter(const Cluster& api, std::string ns, int seed);

  void Stop() { thread_ = {}; }
  // After Stop.
  size_t denials() const { return denials_.size(); }
  std::vector<std::string> DenialsWithoutCause(const std::vector<InjectedFault>& faults, Duration write_window) const;

 private:
  struct Written {
    Json binding;
    int cpu = 0;
    Instant sent;
    Instant gone = Instant::max();
    bool unsure = false;  // the binding may have been admitted and not stored
  };
  struct Denial {
    int cpu = 0;
    Instant sent;
    std::string message;
  };

  void Run(int seed, const std::stop_token& stop);

  const Cluster& api_;
  const std::string ns_;
  std::vector<Written> written_;
  std::vector<Denial> denials_;
  std::jthread thread_;
};

}  // namespace fedquota::test
