#include "webhook/reviewer.h"

#include <spdlog/spdlog.h>

#include <charconv>

#include "base/text.h"
#include "webhook/review.h"

namespace fedquota::webhook {
namespace {

using quota::Outcome;
using quota::Verdict;
using std::chrono::milliseconds;

constexpr int kNotTheLeader = 421;
constexpr milliseconds kReliefPatience{400};
constexpr milliseconds kCatchUpPatience{1000};
// A leader that is paused answers nothing, and its successor needs some of the review's time.
constexpr milliseconds kForwardPatience{3000};

// How long there is to answer. The API server adds "?timeout=10s", and a replica that forwards "?timeout=2500ms".
Duration TimeAllowed(const std::string& query) {
  constexpr std::string_view kName = "timeout=";
  Duration timeout = std::chrono::seconds(10);
  if (const size_t at = query.find(kName); at != std::string::npos) {
    uint16_t number = 0;
    const char* unit = std::from_chars(query.data() + at + kName.size(), query.data() + query.size(), number).ptr;
    if (number > 0) timeout = *unit == 'm' ? Duration(milliseconds(number)) : std::chrono::seconds(number);
  }
  return std::min<Duration>(timeout, std::chrono::seconds(30)) * 9 / 10;
}

}  // namespace

// One review, until it is answered. Its steps run one after another, on whichever thread ends the wait.
class Reviewer::Case final : public std::enable_shared_from_this<Case> {
 public:
  Case(Reviewer& reviewer, std::shared_ptr<Exchange> exchange, Review review, Instant began)
      : reviewer_(reviewer),
        replicas_(reviewer.options_.replicas),
        exchange_(std::move(exchange)),
        review_(std::move(review)),
        began_(began),
        deadline_(began + TimeAllowed(exchange_->request().query)) {}
  Case(const Case&) = delete;
  Case& operator=(const Case&) = delete;
  ~Case() {
    if (waiting_) --reviewer_.waiting_;
  }

  void Attempt() {
    if (!replicas_ || review_.object() == nullptr || replicas_->leading()) return Decide();
    if (exchange_->request().caller.peer) return exchange_->Reply({kNotTheLeader, "this replica does not lead\n"});
    const std::string leader = replicas_->leader_address();
    if (!leader.empty() && MayWait()) return Forward(leader);
    replicas_->recheck_leader();
    Decide();
  }

 private:
  Instant Now() const { return reviewer_.options_.clock(); }

  bool TakesRoom() const { return verdict_.admitted() && verdict_.grows; }

  bool MayWait() {
    if (Now() >= deadline_) return false;
    if (waiting_) return true;
    waiting_ = ++reviewer_.waiting_ <= reviewer_.options_.max_waiting;
    if (!waiting_) --reviewer_.waiting_;
    return waiting_;
  }

  void Then(Duration delay, void (Case::*step)()) {
    exchange_->After(delay, [self = shared_from_this(), step] { ((*self).*step)(); });
  }

  void Forward(const std::string& leader) {
    const auto patience = std::chrono::ceil<milliseconds>(std::min<Duration>(deadline_ - Now(), kForwardPatience));
    const Request& request = exchange_->request();
    const std::string target = request.path + "?timeout=" + std::to_string(patience.count()) + "ms";
    replicas_->forwarder->Post(leader, target, request.body, patience,
                               [self = shared_from_this()](Result<Response> answer) {
                                 const bool answered = answer && answer->status == 200;
                                 self->reviewer_.metrics_.CountForward(answered);
                                 if (answered) return self->exchange_->Reply(std::move(*answer));
                                 spdlog::debug("the leader did not decide: {}", answer ? answer->body : answer.error());
                                 self->replicas_->recheck_leader();
                                 self->Then({}, &Case::Decide);
                               });
  }

  // A ledger that does not lead admits what does not grow, and finds the rest unavailable.
  void Decide() {
    verdict_ = Judge(review_, reviewer_.ledger_, Now());
    const Duration waited = Now() - began_;
    if (!verdict_.admitted() && verdict_.may_clear && waited < kReliefPatience && MayWait()) {
      return Then(std::clamp<Duration>(waited / 4, milliseconds(1), milliseconds(20)), &Case::Attempt);
    }
    if (!replicas_) return Answer();
    if (verdict_.outcome == Outcome::kUnavailable && (!replicas_->leading() || waited < kCatchUpPatience))
      return Retry();
    if (verdict_.ticket == 0) return Grant(true);
    if (!MayWait()) return Refuse(Outcome::kThrottled, "too many reviews are waiting; try again shortly");
    replicas_->commit(verdict_.ticket, [self = shared_from_this()](bool stored) { self->Grant(stored); });
  }

  // The Lease is looked at last, so that a process that was paused while deciding grants nothing.
  void Grant(bool stored) {
    if (!TakesRoom() || (stored && replicas_->leading())) return Answer();
    verdict_ = {Outcome::kUnavailable,
                "fedquota could not record this write for its other replicas; try again shortly"};
    Retry();
  }

  void Retry() { return MayWait() ? Then(milliseconds(25), &Case::Attempt) : Answer(); }

  void Refuse(Outcome outcome, std::string message) {
    if (TakesRoom()) verdict_ = {outcome, std::move(message)};
    Answer();
  }

  void Answer() {
    const quota::Object* object = review_.object();
    reviewer_.metrics_.CountDecision(object, verdict_, Now() - began_);
    if (object != nullptr && !verdict_.admitted()) {
      spdlog::debug("refused {} {}/{}: {}", object->source.kind, object->ns, object->name, verdict_.message);
    }
    if (object != nullptr && !verdict_.exceeded_quotas.empty() && !review_.dry_run() &&
        reviewer_.options_.on_exceeded) {
      reviewer_.options_.on_exceeded(*object, verdict_);
    }
    exchange_->Reply({200, WriteAnswer(review_, verdict_), "application/json"});
  }

  Reviewer& reviewer_;
  const std::optional<Replicas>& replicas_;
  const std::shared_ptr<Exchange> exchange_;
  const Review review_;
  const Instant began_;
  const Instant deadline_;
  Verdict verdict_;
  bool waiting_ = false;
};

std::optional<Response> Reviewer::Refusal(const Request& request, const std::string& cluster) const {
  if (cluster.empty() && request.path != kValidatePath) return Response{404, "reviews go to /validate\n"};
  if (!cluster.empty() && !options_.members.contains(cluster)) {
    return Response{404, "there is no --member " + Quoted(cluster) + '\n'};
  }
  if (request.method != "POST") return Response{405, "a review is a POST\n"};
  // A replica that forwards has checked its own caller.
  if (!options_.checks_clients || request.caller.peer) return std::nullopt;
  const std::string& name = request.caller.name;
  const bool of_member = name.starts_with(kMemberNamePrefix) || options_.members.contains(name);
  const bool of_control_plane =
      options_.control_plane_names.empty() ? !of_member : options_.control_plane_names.contains(name);
  if (cluster.empty() ? of_control_plane : name == cluster || name == kMemberNamePrefix + cluster) return std::nullopt;
  return Response{403, "the certificate of " + Quoted(name) + " cannot speak for " +
                           (cluster.empty() ? "the control plane" : "member " + cluster) + '\n'};
}

void Reviewer::Handle(const std::shared_ptr<Exchange>& exchange) {
  const Instant began = options_.clock();
  const Request& request = exchange->request();
  const std::string_view prefix = kMemberPathPrefix;
  const std::string cluster = request.path.starts_with(prefix) ? request.path.substr(prefix.size()) : "";
  std::optional<Response> refusal = Refusal(request, cluster);
  if (!refusal) {
    Result<Review> review = ReadReview(request.body, cluster, ledger_, options_.clock);
    if (review) return std::make_shared<Case>(*this, exchange, std::move(*review), began)->Attempt();
    refusal = {400, review.error() + '\n'};
  }
  metrics_.CountRefusal(refusal->status);
  exchange->Reply(std::move(*refusal));
}

}  // namespace fedquota::webhook
