#include "tests/simulation/link.h"

#include "kube/backoff.h"
#include "kube/client.h"
#include "tests/support/waiting.h"

namespace fedquota::test {
namespace {

class Answered final : public kube::Stream {
 public:
  explicit Answered(RestAnswer answer) : answer_(std::move(answer)) {}

  int code() const override { return answer_.code; }
  std::chrono::seconds retry_after() const override { return {}; }
  kube::Result<Status> Read(std::string& into, Duration /*patience*/) override {
    if (answer_.body.empty()) return Status::kEnd;
    into += std::exchange(answer_.body, "");
    return Status::kData;
  }

 private:
  RestAnswer answer_;
};

class ModelLink final : public kube::Transport {
 public:
  ModelLink(Servers& servers, std::string cluster, const Faults& faults, std::shared_ptr<const Life> life)
      : servers_(servers), cluster_(std::move(cluster)), faults_(faults), life_(std::move(life)) {}

  kube::Result<std::unique_ptr<kube::Stream>> Open(const kube::Request& request, const std::stop_token& stop) override;

 private:
  class Watching;

  bool Lasts(const std::map<std::string, Instant>& faults, const std::string& key) const {
    const auto fault = faults.find(key);
    return fault != faults.end() && chance_.now() < fault->second;
  }
  bool Broken() const { return life_->over || servers_.away == cluster_ || Lasts(faults_.cut_off, cluster_); }
  int RefusalOf(const RestCall& call) const;
  RestAnswer Serve(const RestCall& call);

  Servers& servers_;
  Timeline& chance_ = servers_.timeline;
  const std::string cluster_;
  const Faults& faults_;
  const std::shared_ptr<const Life> life_;
};

class ModelLink::Watching final : public kube::Stream {
 public:
  Watching(const ModelLink& link, RestCall call, std::stop_token stop)
      : link_(link), call_(std::move(call)), stop_(std::move(stop)) {}

  int code() const override { return 200; }
  std::chrono::seconds retry_after() const override { return {}; }
  kube::Result<Status> Read(std::string& into, Duration patience) override {
    const Instant until = chance_.now() + patience;
    RestApi& rest = link_.servers_.rest;
    for (;;) {
      if (stop_.stop_requested() || link_.Broken() || link_.RefusalOf(call_) != 0) return kube::Failure("it was cut");
      const bool stalled = link_.Lasts(link_.faults_.stalled, call_.source.Id());
      const std::string lines = stalled ? "" : rest.EventsAfter(call_.source, revision_, 1 + chance_.Below(4));
      if (!lines.empty()) {
        kube::Sleep(chance_.UpTo(30ms), stop_);
        into += lines;
        return Status::kData;
      }
      if (!stalled && chance_.now() >= end_) return Status::kEnd;
      if (chance_.now() >= until) return Status::kIdle;
      std::mutex mutex;
      std::unique_lock lock(mutex);
      rest.ChangesOf(call_.source).wait_until(lock, stalled ? until : std::min(until, end_));
    }
  }

 private:
  const ModelLink& link_;
  Timeline& chance_ = link_.chance_;
  const RestCall call_;
  const std::stop_token stop_;
  int64_t revision_ = std::stoll(call_.Parameter("resourceVersion"));
  const Instant end_ = chance_.now() + std::chrono::seconds(std::stoi(call_.Parameter("timeoutSeconds")));
};

int ModelLink::RefusalOf(const RestCall& call) const {
  if (call.request.method != "GET" && (Lasts(faults_.read_only, "") || Lasts(faults_.read_only, call.source.resource)))
    return call.source.resource == "budgetviews" ? kube::kForbidden : 500;
  const auto refusal = faults_.refused.find(call.source.Id());
  return refusal != faults_.refused.end() && chance_.now() < refusal->second.until ? refusal->second.code : 0;
}

RestAnswer ModelLink::Serve(const RestCall& call) {
  if (const int code = RefusalOf(call); code != 0) return ErrorAnswer(code, "a fault");
  if (servers_.faulty && !call.Parameter("continue").empty() && chance_.OneIn(30))
    return ErrorAnswer(kube::kGone, "the list has expired");
  return servers_.rest.Serve(call);
}

// A call can be lost on its way there or back, or land long after its caller has given up.
kube::Result<std::unique_ptr<kube::Stream>> ModelLink::Open(const kube::Request& request, const std::stop_token& stop) {
  RestCall call(cluster_, request);
  const Duration patience = std::min<Duration>(request.timeout, Duration(kLeaseDuration) / 2);
  const bool watches = !call.Parameter("watch").empty();
  const int fault = servers_.faulty ? chance_.Below(25) : -1;
  if (Broken() || fault == 0 || fault == 1) {
    if (fault == 1 && !Broken() && request.method != "GET")
      chance_.After(chance_.UpTo(3 * patience), [&rest = servers_.rest, call] { rest.Serve(call); });
    kube::Sleep(1ms + chance_.UpTo(patience), stop);
    return kube::Failure("no answer");
  }
  const Duration most = servers_.faulty && chance_.OneIn(10) ? patience / 2 : 20ms;
  if (!kube::Sleep(1ms + chance_.UpTo(most), stop)) return kube::Failure("stopped");
  if (watches && RefusalOf(call) == 0) return std::make_unique<Watching>(*this, std::move(call), stop);
  RestAnswer answer = Serve(call);
  for (const Instant end = chance_.now() + patience; answer.outcome && (answer.code = answer.outcome()) == 0;) {
    if (chance_.now() >= end || !kube::Sleep(20ms, stop)) return kube::Failure("no answer");
  }
  // A list for an allowance takes longer than a Lease lasts, also when nothing is wrong.
  const bool slow = request.accept == kube::kMetadataList && call.source.resource == "resourcebindings" &&
                    call.Parameter("continue").empty();
  if (!kube::Sleep(slow ? kLeaseDuration + 1s : chance_.UpTo(most), stop)) return kube::Failure("stopped");
  return std::make_unique<Answered>(std::move(answer));
}

}  // namespace

std::shared_ptr<kube::Transport> LinkTo(Servers& servers, std::string cluster, const Faults& faults,
                                        std::shared_ptr<const Life> life) {
  return std::make_shared<ModelLink>(servers, std::move(cluster), faults, std::move(life));
}

}  // namespace fedquota::test
