#include "tests/support/review_log.h"

#include <algorithm>
#include <nlohmann/json.hpp>
#include <regex>

#include "base/json.h"
#include "tests/support/waiting.h"

namespace fedquota::test {
namespace {

// For a new leader's watches to catch up, and for a watch to be tried again.
constexpr std::chrono::seconds kTimeToCatchUp{3};
constexpr std::chrono::seconds kTimeToReconnect{6};
// For which a new leader asks a silent member for the pods that have ended, as docs/objects.md states.
constexpr std::chrono::seconds kTimeForEndedPods{10};

bool Says(const SeenReview& review, std::initializer_list<std::string> phrases) {
  return std::ranges::any_of(phrases, [&](const std::string& one) { return review.message.find(one) != one.npos; });
}

bool During(const InjectedFault& fault, Duration after, Instant began, Instant ended) {
  return ended >= fault.began && began - after <= fault.ended;
}

const std::regex& FiguresPattern() {
  static const std::regex pattern(
      R"(exceeded quota: ([^,]+), requested: ([^=]+)=(\d+), used: [^=]+=(\d+), limited: [^=]+=(\d+))");
  return pattern;
}

}  // namespace

void ReviewLog::Note(const Relay::Exchanged& exchange) {
  const Json asked = Json::parse(BodyOf(exchange.request), nullptr, false);
  const Json answer = Json::parse(BodyOf(exchange.response), nullptr, false);
  const size_t path = exchange.request.find(' ') + 1;
  SeenReview review{exchange.backend, exchange.began, std::chrono::steady_clock::now(),
                    exchange.request.substr(path, exchange.request.find_first_of("? ", path) - path)};
  review.kind = TextAt(asked, {"request", "kind", "kind"});
  review.ns = TextAt(asked, {"request", "namespace"});
  review.name = TextAt(asked, {"request", "name"});
  review.message = TextAt(answer, {"response", "status", "message"});
  review.code = At(answer, {"response", "allowed"}) == true
                    ? 200
                    : std::stoi('0' + TextAt(answer, {"response", "status", "code"}));
  if (review.code == 0) review.message = exchange.response;
  review.withdrawn = exchange.caller_left;
  review.manager = TextAt(asked, {"request", "options", "fieldManager"});
  Note(std::move(review));
}

void ReviewLog::Note(SeenReview review) {
  const std::lock_guard lock(mutex_);
  reviews_.push_back(std::move(review));
}

size_t ReviewLog::Begin(InjectedFault fault) {
  const std::lock_guard lock(mutex_);
  faults_.push_back(std::move(fault));
  return faults_.size() - 1;
}

void ReviewLog::End(size_t fault) {
  const std::lock_guard lock(mutex_);
  faults_.at(fault).ended = std::chrono::steady_clock::now();
}

std::vector<SeenReview> ReviewLog::reviews() const {
  const std::lock_guard lock(mutex_);
  return reviews_;
}

std::vector<InjectedFault> ReviewLog::faults() const {
  const std::lock_guard lock(mutex_);
  return faults_;
}

std::optional<std::string> ReviewLog::CauseOf(const SeenReview& review) const {
  const std::vector<InjectedFault> all = faults();
  const bool cut_off = std::ranges::any_of(all, [&](const InjectedFault& fault) {
    return !fault.member.empty() && During(fault, kTimeToCatchUp, review.began, review.ended);
  });
  for (const InjectedFault& fault : all) {
    const auto within = [&](Duration after) { return During(fault, after, review.began, review.ended); };
    if (review.code == 0) {
      if (review.message.empty() && fault.replica == review.replica && within({})) return "its replica was struck";
      // The leader patches what waits or was refused, and the API server withdraws the review of a client that has
      // gone.
      const bool at_once = review.ended >= fault.began && review.ended <= fault.began + 500ms;
      const bool of_queue = review.manager == "fedquota";
      if (review.withdrawn && of_queue && fault.led && at_once) return "its writer was the leader, which was struck";
      continue;
    }
    if (!fault.member.empty() && within(kTimeToReconnect) && review.path.ends_with('/' + fault.member) &&
        Says(review, {"member " + fault.member, "catching up on " + fault.member}))
      return "its member was cut off";
    if ((fault.led || fault.replica == review.replica) && within(kTimeToCatchUp) &&
        Says(review, {"has no leader", "could not record this write", "is catching up", "does not know the",
                      "has not listed the workloads", "has not synced with member", "is adding up the hours"}))
      return fault.led ? "the leader was struck" : "its replica was struck";
    if (fault.led && cut_off && within(kTimeToCatchUp + kTimeForEndedPods) && Says(review, {"is adding up the hours"}))
      return "the leader was struck while a member was cut off";
    // A successor lists before it lets go of an allowance.
    if (fault.led && fault.abrupt && within(write_window_ + kTimeToCatchUp) &&
        Says(review, {"has just replaced a leader that crashed"}))
      return "a leader had crashed with an allowance";
  }
  return std::nullopt;
}

std::optional<std::string> ReviewLog::CauseOfFailedCall(const std::string& name, Instant began, Instant ended) const {
  for (const SeenReview& review : reviews()) {
    if (review.code == 0 && (name.empty() || review.name == name) && review.began >= began && review.began <= ended)
      return CauseOf(review);
  }
  // The API server never sends a review again, not even one that it wrote into a connection which had just ended.
  for (const InjectedFault& fault : faults()) {
    if (fault.replica != 0 && ended >= fault.began && began <= fault.began + 500ms)
      return "its connection ended with a replica";
  }
  return std::nullopt;
}

std::optional<std::string> FaultInDenial(const std::string& message, const std::map<std::string, int>& limits) {
  std::smatch found;
  if (!std::regex_search(message, found, FiguresPattern())) return "it has no figures";
  const int limited = std::stoi(found[5]);
  if (std::stoi(found[3]) + std::stoi(found[4]) <= limited) return "its figures fit";
  if (found[1] == "budget" && limits.contains(found[2]) && limits.at(found[2]) != limited)
    return "that is not the limit";
  return std::nullopt;
}

int UsedIn(const std::string& denial) {
  std::smatch found;
  return std::regex_search(denial, found, FiguresPattern()) ? std::stoi(found[4]) : -1;
}

}  // namespace fedquota::test
