#pragma once

#include <fstream>
#include <thread>

#include "tests/bench/load.h"
#include "tests/support/replica.h"

namespace fedquota::bench {

inline constexpr const char* kBindings = "/apis/work.karmada.io/v1alpha2/resourcebindings";
inline constexpr const char* kQuotas = "/apis/policy.karmada.io/v1alpha1/federatedresourcequotas";

// The seconds from launch to /readyz. The longer it has taken, the less often it is asked.
inline double TimeStart(test::Replica& replica) {
  const Clock::time_point start = Clock::now();
  replica.Launch();
  while (replica.Readiness() != 200) {
    if (!replica.process().Running() || SecondsSince(start) > 600) throw std::runtime_error("fedquota did not start");
    std::this_thread::sleep_for(std::chrono::milliseconds(2) + (Clock::now() - start) / 200);
  }
  return SecondsSince(start);
}

inline double TimeDownload(const Endpoint& api) {
  const Clock::time_point start = Clock::now();
  Connection connection(api);
  connection.Download(kQuotas);
  connection.Download(kBindings);
  return SecondsSince(start);
}

// The most that has been resident since it was launched.
inline double PeakMebibytes(test::Replica& replica) {
  std::ifstream status("/proc/" + std::to_string(replica.process().pid()) + "/status");
  for (std::string word; status >> word;) {
    if (double kibibytes = 0; word == "VmHWM:" && status >> kibibytes) return kibibytes / 1024;
  }
  throw std::runtime_error("fedquota is not running");
}

// A fast start proves nothing unless every binding was counted, at its ten CPUs.
inline void ExpectCounted(const test::Replica& replica, int bindings) {
  const double used = replica.Metric("fedquota_quota_used");
  if (used == 10.0 * bindings) return;
  throw std::runtime_error(std::to_string(bindings) + " bindings were counted as " + std::to_string(used) + " CPUs");
}

}  // namespace fedquota::bench
