#include "tests/support/lone_writer.h"

#include <fmt/format.h>

#include <algorithm>
#include <random>

#include "kube/backoff.h"
#include "tests/support/waiting.h"

namespace fedquota::test {
namespace {

// How late a delete may be seen, and how old a handover may be.
constexpr std::chrono::seconds kWatchLag{1};
constexpr std::chrono::seconds kHandoverAge{3};
// After its window, for the read that frees a hold.
constexpr std::chrono::seconds kTimeToExpire{5};

}  // namespace

LoneWriter::LoneWriter(const Cluster& api, std::string ns, int seed) : api_(api), ns_(std::move(ns)) {
  Must(api_.Create(Named("v1", "Namespace", ns_)));
  Must(api_.Create(InNamespace(Quota({{"cpu", std::to_string(kLimit)}}), ns_)));
  thread_ = std::jthread([this, seed](const std::stop_token& stop) { Run(seed, stop); });
}

void LoneWriter::Run(int seed, const std::stop_token& stop) {
  std::mt19937 random(seed);
  for (int number = 0; kube::Sleep(300ms, stop); ++number) {
    const auto oldest = std::ranges::find(written_, Instant::max(), &Written::gone);
    if (oldest != written_.end() && random() % 4 == 0) {
      const int code = api_.Delete(oldest->binding).code;
      if (code == 200 || code == 404) oldest->gone = std::chrono::steady_clock::now();
      continue;
    }
    const int cpu = 1 + static_cast<int>(random() % 4);
    Written write{InNamespace(Binding("b" + std::to_string(number), cpu), ns_), cpu, std::chrono::steady_clock::now()};
    const Answer answer = api_.Create(write.binding);
    if (answer.code == 403) denials_.push_back({cpu, write.sent, answer.message});
    write.unsure = answer.code != 200;
    if (write.unsure) write.gone = std::chrono::steady_clock::now();
    if (answer.code != 403) written_.push_back(std::move(write));
  }
}

std::vector<std::string> LoneWriter::DenialsWithoutCause(const std::vector<InjectedFault>& faults,
                                                         Duration write_window) const {
  std::vector<std::string> found;
  for (const Denial& denial : denials_) {
    const Instant held_since = denial.sent - write_window - kTimeToExpire;
    std::vector<InjectedFault> takeovers;
    std::ranges::copy_if(faults, std::back_inserter(takeovers), [&](const InjectedFault& fault) {
      return fault.led && fault.began <= denial.sent + 10s && fault.ended >= held_since;
    });
    // A successor holds a crashed leader's allowance, and may hold again what was written just before it took over.
    int most = kLimit / 4 * static_cast<int>(std::ranges::count_if(takeovers, &InjectedFault::abrupt));
    for (const Written& write : written_) {
      const auto handed_over = [&](const InjectedFault& fault) {
        return write.gone >= fault.began - kHandoverAge && write.sent <= fault.ended &&
               (write.sent >= fault.began - kHandoverAge || denial.sent <= fault.ended + kHandoverAge);
      };
      const bool counts = write.gone >= (write.unsure ? held_since : denial.sent - kWatchLag) ||
                          std::ranges::any_of(takeovers, handed_over);
      if (write.sent < denial.sent && counts) most += write.cpu;
    }
    if (most + denial.cpu <= kLimit || UsedIn(denial.message) > most)
      found.push_back(fmt::format("at most {} could count: {}", most, denial.message));
  }
  return found;
}

}  // namespace fedquota::test
