#pragma once

#include <map>
#include <mutex>
#include <optional>
#include <string>
#include <vector>

#include "base/time.h"
#include "tests/support/relay.h"

namespace fedquota::test {

// Before an answer that no injected fault explains.
inline constexpr const char* kUntraced = "untraced: ";

// A SeenReview is a review as it passed between an API server and a replica.
struct SeenReview {
  int replica = 0;  // by its port
  Instant began;
  Instant ended;
  std::string path{};
  std::string kind{};
  std::string ns{};
  std::string name{};
  int code = 0;  // 200 if it was admitted, the code of a refusal, or 0 if the replica gave no verdict
  std::string message{};
  bool withdrawn = false;  // the API server ended the call
  std::string manager{};   // the field manager of the write
};

// A fault that a test has injected, from its start until a replica leads again.
struct InjectedFault {
  int replica = 0;  // by its port, or 0 for the way to a member
  bool led = false;
  bool abrupt = false;  // the replica could not hand over
  Instant began;
  Instant ended = Instant::max();
  std::string member{};
};

// What the soak knows without asking fedquota: every review that a relay has carried, and the faults that it has
// injected. Any thread may call it.
class ReviewLog {
 public:
  explicit ReviewLog(Duration write_window) : write_window_(write_window) {}

  void Note(const Relay::Exchanged& exchange);
  void Note(SeenReview review);
  // Returns a number for End.
  size_t Begin(InjectedFault fault);
  void End(size_t fault);

  std::vector<SeenReview> reviews() const;
  std::vector<InjectedFault> faults() const;

  // The injected fault that explains a 503, a 429 or a review with no verdict, in a few words. It must have struck the
  // replica that had the review, the leader that this replica forwards to, or the leader whose own write it was.
  std::optional<std::string> CauseOf(const SeenReview& review) const;
  // The same for a write whose call of the webhook failed. With no name, it may be any write of that time.
  std::optional<std::string> CauseOfFailedCall(const std::string& name, Instant began, Instant ended) const;

 private:
  const Duration write_window_;
  mutable std::mutex mutex_;  // guards the two below
  std::vector<SeenReview> reviews_;
  std::vector<InjectedFault> faults_;
};

// What is wrong with the figures of a denial, or nothing. `limits` has the keys whose limits the test knows.
std::optional<std::string> FaultInDenial(const std::string& message, const std::map<std::string, int>& limits);
// The "used" of a denial's first resource, or -1.
int UsedIn(const std::string& denial);

}  // namespace fedquota::test
