#include "webhook/reviewer.h"

#include <fmt/format.h>
#include <spdlog/spdlog.h>

#include <atomic>
#include <charconv>

#include "base/contained.h"
#include "base/text.h"
#include "webhook/mutations.h"
#include "webhook/review.h"
#include "webhook/rights.h"

namespace fedquota::webhook {
namespace {

using quota::Outcome;
using quota::Verdict;
using std::chrono::milliseconds;

constexpr int kNotTheLeader = 421;
constexpr size_t kBytesPerPlace = size_t{64} << 10U;
constexpr milliseconds kReleasePatience{400};
constexpr milliseconds kCatchUpPatience{1000};
constexpr milliseconds kReadingPatience{3000};
// A leader that is paused answers nothing, and its successor needs some of the review's time.
constexpr milliseconds kForwardPatience{3000};
// Only the leader can tell whether a burst of pods stays within what is paid for, so it is asked. But such a pod does
// not wait for one that is slow.
constexpr milliseconds kPaidPodPatience{500};
// A pod whose owner has not been read by then counts as unpaid.
constexpr milliseconds kOwnerPatience{1500};
constexpr milliseconds kLeaderCallInterval{1000};

// Empty for a path of the hub's.
std::string MemberIn(const std::string& path) {
  for (const std::string start : {kValidatePath, kMutatePath}) {
    const std::string prefix = start + kMemberPathInfix;
    if (path.starts_with(prefix)) return path.substr(prefix.size());
  }
  return "";
}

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

// A Case holds a review until it is answered. The steps of a Case run one after another, on whichever thread ends the
// wait.
class Reviewer::Case final : public std::enable_shared_from_this<Case> {
 public:
  Case(Reviewer& reviewer, std::shared_ptr<Exchange> exchange, std::string cluster, Envelope envelope, Instant began)
      : reviewer_(reviewer),
        exchange_(std::move(exchange)),
        cluster_(std::move(cluster)),
        envelope_(std::move(envelope)),
        began_(began),
        deadline_(began + TimeAllowed(exchange_->request().query)) {}
  Case(const Case&) = delete;
  Case& operator=(const Case&) = delete;
  ~Case() {
    if (waiting_) waiting_->Return(ns_, places_);
  }

  // If the call failed, a webhook that fails open would admit the write. So an exception becomes a refusal.
  template <typename Step>
  void Run(const Step& step) {
    if (Contained("a review", step) || answered_.exchange(true)) return;
    const Verdict verdict{reviewer_.options_.audit ? Outcome::kAudited : Outcome::kUnavailable,
                          "fedquota has met an internal error; try again shortly"};
    exchange_->Reply({200, WriteAnswer({api_version_, uid_, {}, {}}, verdict), "application/json"});
  }

  void Begin() {
    if (!envelope_.slow) return Read() ? Prepare() : void();
    if (!MayWait()) return AnswerUnread();
    reviewer_.slow_reads_.Submit(ns_, [self = shared_from_this()](const std::stop_token& /*stop*/) {
      self->Run([&] {
        if (!self->MayWait()) return self->AnswerUnread();
        if (self->Read()) self->Then({}, &Case::Prepare);
      });
    });
  }

 private:
  // The reading of a pod's owners, which may outlast the review.
  struct Lookup {
    quota::Object pod;
    Instant until;
    bool traced = false;
    std::atomic<bool> done = false;  // until then, `pod` and `traced` are its thread's
  };

  void Reply(Response response) {
    answered_ = true;
    exchange_->Reply(std::move(response));
  }

  Instant Now() const { return reviewer_.options_.clock(); }
  bool Replicated() const { return reviewer_.options_.forwarder != nullptr; }
  bool Mutating() const { return exchange_->request().path.starts_with(kMutatePath); }
  bool TakesRoom() const { return verdict_.admitted() && verdict_.grows; }

  bool Read() {
    Result<Review> review = ReadReview(std::move(envelope_), cluster_, service_.admissions, reviewer_.options_.clock);
    if (review) review_ = std::move(*review);
    if (!review) reviewer_.Refuse(*exchange_, {400, review.error() + '\n'});
    return review.has_value();
  }

  void AnswerUnread() {
    review_ = UnreadReview(std::move(envelope_));
    const std::string cause = fmt::format("too many large or scripted objects of namespace {} wait to be read", ns_);
    verdict_ = reviewer_.options_.audit ? Verdict{Outcome::kAudited, "", {"audit mode, would be refused: " + cause}}
                                        : Verdict{Outcome::kThrottled, cause + "; try again shortly"};
    Answer();
  }

  void Prepare() {
    if (!review_.user.is_null() && !Mutating()) return CheckRights();
    if (review_.pod() == nullptr && review_.direct() == nullptr) return Attempt();
    const quota::Object& object = *review_.object();
    standing_ = service_.admissions.StandingOf(object.ns, object.source.cluster);
    if (standing_ == service::PodStanding::kSoon && Now() - began_ < Patience(kReadingPatience) && MayWait())
      return Then(milliseconds(10), &Case::Prepare);
    // Only the leader knows of a limit that has just been admitted, so it is asked about every direct workload.
    if (review_.direct() != nullptr) return Attempt();
    if (standing_ == service::PodStanding::kIgnored || standing_ == service::PodStanding::kSoon ||
        (Mutating() && standing_ == service::PodStanding::kReviewed && !service_.admissions.MayGate(object.ns)))
      return Answer();
    traced_ = reviewer_.options_.trace(review_.pod()->object, std::nullopt);
    Attempt();
  }

  // A replica that has forwarded the review should get the answer in time.
  Duration Patience(Duration most) const { return std::min(most, (deadline_ - began_) / 2); }
  Duration Pause() const { return std::clamp<Duration>((Now() - began_) / 4, milliseconds(1), milliseconds(20)); }

  // Has an untraced pod's owners read, and returns whether that is still worth waiting for.
  bool AwaitsOwner() {
    if (traced_ || (!lookup_ && !MayWait())) return false;
    if (!lookup_) {
      lookup_ = std::make_shared<Lookup>();
      lookup_->pod = review_.pod()->object;
      lookup_->until = Now() + std::min<Duration>(kOwnerPatience, (deadline_ - Now()) / 2);
      const auto read = [&options = reviewer_.options_, wanted = std::weak_ptr(lookup_)](const std::stop_token& stop) {
        const std::shared_ptr<Lookup> lookup = wanted.lock();
        if (!lookup) return;
        lookup->traced = options.trace(lookup->pod, stop);
        lookup->done = true;
      };
      reviewer_.lookups_.Submit(review_.object()->source.cluster, ns_, read);
    }
    if (!lookup_->done) return Now() < lookup_->until;
    traced_ = lookup_->traced;
    if (traced_) review_.pod()->object = lookup_->pod;
    return false;
  }

  void CheckRights() {
    const auto rights = RightsNeeded(review_, ns_, service_.admissions);
    if (!rights) return Oppose({Outcome::kUnavailable, "fedquota does not know the limits yet; try again shortly"});
    if (rights->empty()) return Attempt();
    if (!MayWait()) return Oppose({Outcome::kThrottled, "too many reviews are waiting; try again shortly"});
    reviewer_.lookups_.Submit(cluster_, ns_, [self = shared_from_this(), rights](const std::stop_token& stop) {
      self->Run([&] { self->AskForRights(*rights, stop); });
    });
  }

  void AskForRights(const std::vector<Right>& rights, const std::stop_token& stop) {
    const std::string user = Quoted(TextAt(review_.user, {"username"}));
    for (const Right& right : rights) {
      const Result<bool> allowed = MayWait() ? reviewer_.options_.allows(cluster_, review_.user, right.attributes, stop)
                                             : Failure("no time is left");
      if (!allowed)
        return Oppose({Outcome::kUnavailable, fmt::format("{}; fedquota cannot ask whether user {} has it: {}",
                                                          right.reason, user, allowed.error())});
      if (*allowed) continue;
      review_.forbidden = !reviewer_.options_.audit;
      return Oppose({Outcome::kDenied, fmt::format("{}; user {} does not have it", right.reason, user)});
    }
    Then({}, &Case::Attempt);
  }

  // Refuses before the ledger is asked or, in audit mode, warns and goes on.
  void Oppose(Verdict verdict) {
    if (!reviewer_.options_.audit) {
      verdict_ = std::move(verdict);
      return Answer();
    }
    review_.warnings.push_back("audit mode, would be refused: " + verdict.message);
    Then({}, &Case::Attempt);
  }

  // Whether a direct workload is parked depends only on the limits of its namespace, unless it may get a pass.
  bool NeedsLeader() const {
    if (review_.object() == nullptr || !Mutating()) return review_.object() != nullptr;
    const quota::Write* direct = review_.direct();
    if (direct == nullptr || standing_ != service::PodStanding::kReviewed)
      return review_.WriteOf<quota::Work>() == nullptr;
    return !direct->old && !direct->dry_run && service_.admissions.MayGate(ns_);
  }

  void Attempt() {
    if (leadership_.Leads(Now()) || !NeedsLeader()) return Decide();
    if (exchange_->request().caller.peer) return Reply({kNotTheLeader, "this replica does not lead\n"});
    const std::string leader = leadership_.View().address;
    const bool paid = standing_ == service::PodStanding::kReviewed && review_.pod() != nullptr && !Mutating() &&
                      traced_ && service_.admissions.IsPaid(*review_.pod(), Now());
    const bool asks = !leader.empty() && !(paid && reviewer_.silent_leader_.Is(leader, Now()));
    if (asks && MayWait()) return Forward(leader, paid);
    leadership_.Recheck(Now());
    Decide();
  }

  bool MayWait() {
    if (Now() >= deadline_) return false;
    if (!waiting_ && reviewer_.waiting_->Take(ns_, places_)) waiting_ = reviewer_.waiting_;
    return waiting_ != nullptr;
  }

  void Then(Duration delay, void (Case::*step)()) {
    exchange_->After(delay, [self = shared_from_this(), step] { self->Run([&] { ((*self).*step)(); }); });
  }

  void Forward(const std::string& leader, bool paid_pod) {
    const auto patience = std::chrono::ceil<milliseconds>(
        std::min<Duration>(deadline_ - Now(), paid_pod ? kPaidPodPatience : kForwardPatience));
    const Request& request = exchange_->request();
    const std::string target = request.path + "?timeout=" + std::to_string(patience.count()) + "ms";
    reviewer_.options_.forwarder->Post(
        leader, target, request.body, patience, [self = shared_from_this(), leader, paid_pod](Result<Response> answer) {
          const bool answered = answer && answer->status == 200;
          self->reviewer_.metrics_.CountForward(answered);
          if (answered) return self->Reply(std::move(*answer));
          spdlog::debug("the leader did not decide: {}", answer ? answer->body : answer.error());
          if (paid_pod) self->reviewer_.silent_leader_.Note(leader, self->Now());
          self->leadership_.Recheck(self->Now());
          self->Then({}, &Case::Decide);
        });
  }

  // A replica that does not lead admits what does not grow, and finds the rest unavailable.
  void Decide() {
    if (Mutating()) {
      if (AwaitsOwner()) return Then(Pause(), &Case::Decide);
      if (review_.of_quota_status && reviewer_.options_.keeps_status) KeepStatus(review_, exchange_->request().body);
      Mutate(review_, exchange_->request().body, service_.admissions, Now());
      return Answer();
    }
    // A replica that does not know the limits is as good as away, and the registration says what happens then.
    if (standing_ == service::PodStanding::kUnknown) {
      answered_ = true;
      return reviewer_.Refuse(*exchange_, {503, "this replica is not ready\n"});
    }
    if (AwaitsOwner()) return Then(Pause(), &Case::Decide);
    const Duration waited = Now() - began_;
    using enum quota::Write::Patience;
    const quota::Write::Patience patience = waited < Patience(kReleasePatience)   ? kForRoom
                                            : waited < Patience(kReadingPatience) ? kForReading
                                                                                  : kNone;
    if (auto* write = std::get_if<quota::Write>(&review_.change)) write->patience = patience;
    verdict_ = Judge(review_, service_.admissions, Now());
    const bool patient = WaitsWith(patience, verdict_.awaits_reading, verdict_.may_clear);
    if (!verdict_.admitted() && patient && MayWait()) return Then(Pause(), &Case::Attempt);
    if (verdict_.retry_after > Duration() && Now() + verdict_.retry_after < deadline_ && MayWait()) {
      return Then(verdict_.retry_after, &Case::Attempt);
    }
    if (!Replicated()) return Answer();
    if (verdict_.outcome == Outcome::kUnavailable && (!leadership_.Leads(Now()) || waited < kCatchUpPatience)) {
      return Retry();
    }
    if (verdict_.sequence == 0) return Grant(true);
    if (!MayWait()) {
      if (TakesRoom()) Withdraw(Outcome::kThrottled, "too many reviews are waiting; try again shortly");
      return Answer();
    }
    leadership_.Commit(
        verdict_.sequence, deadline_, [self = shared_from_this()](bool stored) { self->Grant(stored); }, Now());
  }

  // The Lease is looked at last, so that a process that was paused while deciding grants nothing.
  void Grant(bool stored) {
    if (!TakesRoom() || (stored && leadership_.Leads(Now()))) return Answer();
    Withdraw(Outcome::kUnavailable, "fedquota could not record this write for its other replicas; try again shortly");
    Retry();
  }

  // Our own refusal holds no room.
  void Withdraw(Outcome outcome, std::string message) {
    service_.admissions.Withdraw(*review_.object(), verdict_.hold_id);
    verdict_ = {outcome, std::move(message)};
  }

  void Retry() {
    const Duration pause = std::clamp<Duration>((Now() - began_) / 8, milliseconds(25), milliseconds(250));
    return Now() + pause < deadline_ && MayWait() ? Then(pause, &Case::Attempt) : Answer();
  }

  void Answer() {
    if (Mutating()) {
      verdict_ = review_.refusal.empty() ? Verdict() : Verdict{Outcome::kDenied, review_.refusal};
      if (verdict_.admitted()) return Reply({200, WriteAnswer(review_, verdict_), "application/json"});
    }
    if (!traced_ && (verdict_.outcome == Outcome::kDenied || verdict_.outcome == Outcome::kInvalid))
      verdict_.message += "; its owner could not be read in time, so it counts as an extra pod";
    const quota::Object* object = review_.object();
    reviewer_.metrics_.CountDecision(object, verdict_, Now() - began_);
    if (object != nullptr && !verdict_.admitted()) {
      spdlog::debug("refused {} {}/{}: {}", object->source.kind, object->ns, object->name, verdict_.message);
    }
    if (object != nullptr && !review_.dry_run() && reviewer_.options_.on_decided) {
      reviewer_.options_.on_decided(*object, verdict_);
    }
    Reply({200, WriteAnswer(review_, verdict_), "application/json"});
  }

  Reviewer& reviewer_;
  service::Service& service_ = reviewer_.service_;
  service::Leadership& leadership_ = service_.leadership;
  const std::shared_ptr<Exchange> exchange_;
  const std::string cluster_;
  Envelope envelope_;  // until it is read
  const std::string ns_ = envelope_.ns;
  const std::string api_version_ = envelope_.document.Root()["apiVersion"].Text();
  const std::string uid_ = envelope_.document.Root()["request"]["uid"].Text();
  const size_t places_ = 1 + exchange_->request().body.size() / kBytesPerPlace;
  const Instant began_;
  const Instant deadline_;
  Review review_;
  Verdict verdict_;
  // These three are for a member's pod, and the first also for a direct workload.
  service::PodStanding standing_ = service::PodStanding::kIgnored;
  bool traced_ = true;
  std::shared_ptr<Lookup> lookup_;
  std::atomic<bool> answered_ = false;
  std::shared_ptr<service::FairSlots> waiting_;  // while it has places there
};

std::optional<bool> Reviewer::IsMember(const std::string& name) const {
  if (options_.members.contains(name)) return true;
  return options_.is_member && !name.empty() ? options_.is_member(name) : false;
}

std::optional<Response> Reviewer::Refusal(const Request& request, const std::string& path,
                                          const std::string& cluster) const {
  if (cluster.empty() && path != kValidatePath && path != kMutatePath)
    return Response{404, "reviews go to /validate\n"};
  if (!cluster.empty() && !IsMember(cluster).has_value()) return Response{503, "the members are not known yet\n"};
  if (!cluster.empty() && !options_.is_member && !options_.members.contains(cluster)) {
    return Response{404, "there is no --member " + Quoted(cluster) + '\n'};
  }
  if (request.method != "POST") return Response{405, "a review is a POST\n"};
  // A replica that forwards has checked its own caller.
  if (!options_.checks_clients || request.caller.peer) return std::nullopt;
  const std::string& name = request.caller.name;
  const bool of_member = name.starts_with(kMemberNamePrefix) || IsMember(name) == true;
  const bool of_control_plane =
      options_.control_plane_names.empty() ? !of_member : options_.control_plane_names.contains(name);
  if (cluster.empty() ? of_control_plane : name == cluster || name == kMemberNamePrefix + cluster) return std::nullopt;
  return Response{403, "the certificate of " + Quoted(name) + " cannot speak for " +
                           (cluster.empty() ? "the control plane" : "member " + cluster) + '\n'};
}

bool Reviewer::Hears(const Request& request, const std::string& cluster) const {
  // The server has refused any caller that should have a certificate and has none.
  return options_.keys == nullptr || options_.checks_clients ||
         options_.keys->Accepts(cluster, KeyIn(request.path), options_.clock());
}

// The leader puts a new key in force before the others have read it.
void Reviewer::LeaveToLeader(const std::shared_ptr<Exchange>& exchange) {
  const Request& request = exchange->request();
  const auto answer = [this, exchange](Result<Response> decided) {
    if (decided && decided->status == 200) return exchange->Reply(std::move(*decided));
    Refuse(*exchange, {401, "only the API servers of the registrations are heard\n"});
  };
  const std::string leader = service_.leadership.View().address;
  if (options_.forwarder == nullptr || request.caller.peer || request.method != "POST" || KeyIn(request.path).empty() ||
      leader.empty() || service_.leadership.Leads(options_.clock())) {
    return answer(Failure("it has no key of ours"));
  }
  const auto patience = std::chrono::ceil<milliseconds>(TimeAllowed(request.query));
  options_.forwarder->Post(leader, fmt::format("{}?timeout={}ms", request.path, patience.count()), request.body,
                           patience, answer);
}

void Reviewer::CallLeader() {
  service::Leadership& leadership = service_.leadership;
  const service::LeaderView view = leadership.View();
  if (view.address.empty() || (view.leader_seen && options_.clock() - *view.leader_seen < kLeaderCallInterval)) return;
  options_.forwarder->Post(view.address, kPeerPath, "", kLeaderCallInterval,
                           [&leadership, clock = options_.clock](const Result<Response>& answer) {
                             if (answer && answer->status != kNotTheLeader) leadership.NoteLeader(clock());
                           });
}

void Reviewer::Handle(const std::shared_ptr<Exchange>& exchange) {
  const Instant began = options_.clock();
  const Request& request = exchange->request();
  if (request.caller.peer && request.path == kPeerPath)
    return exchange->Reply({service_.leadership.InCharge(began) ? 200 : kNotTheLeader, ""});
  const std::string path = WithoutKeys(request.path);
  const std::string cluster = MemberIn(path);
  // A cluster that has left may keep its registration, if its credentials went first. Its writes are let through
  // unread.
  const bool gone = !cluster.empty() && options_.is_member && IsMember(cluster) == false;
  if (!gone && !Hears(request, cluster)) return LeaveToLeader(exchange);
  if (std::optional<Response> refusal = Refusal(request, path, cluster)) return Refuse(*exchange, std::move(*refusal));
  Result<Envelope> envelope = OpenReview(request.body, service_.admissions);
  if (!envelope) return Refuse(*exchange, {400, envelope.error() + '\n'});

  if (gone || envelope->probe) {
    const Verdict verdict = gone ? Verdict{Outcome::kAdmitted,
                                           "",
                                           {"this cluster is no member any more; run `fedquota unregister` against it"}}
                                 : Verdict{Outcome::kInvalid, "the probe has reached fedquota"};
    return exchange->Reply({200, WriteAnswer(UnreadReview(std::move(*envelope)), verdict), "application/json"});
  }
  if (options_.hub) envelope->hub = options_.hub();
  const auto review = std::make_shared<Case>(*this, exchange, cluster, std::move(*envelope), began);
  review->Run([&] { review->Begin(); });
}

void Reviewer::Refuse(Exchange& exchange, Response response) {
  metrics_.CountRefusal(response.status);
  exchange.Reply(std::move(response));
}

}  // namespace fedquota::webhook
