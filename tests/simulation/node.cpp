#include "tests/simulation/node.h"

#include "tests/support/waiting.h"

namespace fedquota::test {

namespace {

constexpr Duration kCallTimeout = Duration(kLeaseDuration) / 2;

class SimulatedExchange final : public webhook::Exchange {
 public:
  using Done = std::function<void(const webhook::Response&)>;

  SimulatedExchange(Timeline& timeline, std::shared_ptr<const Life> life, webhook::Request request, Done done)
      : timeline_(timeline), life_(std::move(life)), request_(std::move(request)), done_(std::move(done)) {}

  const webhook::Request& request() const override { return request_; }
  void Reply(webhook::Response response) override {
    timeline_.After(1ms, [done = done_, response = std::move(response)] { done(response); });
  }
  void After(Duration delay, std::function<void()> step) override { timeline_.After(delay, std::move(step), life_); }

 private:
  Timeline& timeline_;
  const std::shared_ptr<const Life> life_;
  const webhook::Request request_;
  const Done done_;
};

webhook::ReviewerOptions ReviewerOptions(const ModelApi& api, ModelReplica& replica, webhook::Forwarder* forwarder) {
  webhook::ReviewerOptions options;
  options.members = {"m1", "m2"};
  options.forwarder = forwarder;
  options.trace = [&replica](quota::Object& pod, const auto& /*asks*/) {
    replica.Trace(pod);
    return true;
  };
  options.clock = [&api] { return api.now; };
  return options;
}

}  // namespace

Node::Process::Process(Node& node, const service::Options& options)
    : replica(node.network_.api, node.disk, options),
      reviewer(
          replica.service(), metrics,
          ReviewerOptions(node.network_.api, replica, options.election ? static_cast<Forwarder*>(&node) : nullptr)) {}

Node::Node(Network& network, std::string address, service::Options options)
    : network_(network), address_(std::move(address)), options_(std::move(options)) {}

void Node::Start() {
  if (up()) return;
  if (options_.election) options_.election = {address_ + '#' + std::to_string(++starts_), address_, kLeaseDuration};
  life_ = std::make_shared<Life>();
  process_ = std::make_unique<Process>(*this, options_);
  replica().page_size = 4;
  replica().Open();
  Every(60ms, &Node::Watch);
  Every(1s, &Node::Keep);
  Every(100ms, &Node::Dispatch);
  if (options_.election) Every(50ms, &Node::Call);
}

void Node::Crash() {
  life_->over = true;
  process_.reset();
}

void Node::Retire() {
  if (!options_.election) return Crash();
  replica().service().leadership.Retire(network_.api.now);
  timeline_.After(
      timeline_.UpTo(1s), [this] { Crash(); }, life_);
}

void Node::Pause(Duration time) { life_->paused_until = network_.api.now + time; }

void Node::Every(Duration interval, void (Node::*step)()) {
  const auto again = [this, interval, step] {
    (this->*step)();
    Every(interval, step);
  };
  timeline_.After(interval / 2 + timeline_.UpTo(interval), again, life_);
}

void Node::Watch() {
  for (const auto& [id, table] : network_.api.tables()) {
    if (table.source.cluster == network_.away) {
      replica().service().watches.With(table.source, [](quota::SourceSync& sync) { sync.SetConnected(false); });
      continue;
    }
    if (network_.faulty && network_.api.now < stalled_until_[id]) continue;
    for (int steps = timeline_.Below(4); steps > 0 && replica().Step(id);) --steps;
  }
  replica().ReportSynced();
}

void Node::Keep() {
  replica().Expire();
  if (!replica().service().upkeep.StoreFailure()) return;
  replica().service().upkeep.Recover(network_.api.now);
  replica().Open();
}

// No patch of the queue's grows anything, so they are not reviewed here.
void Node::Dispatch() {
  for (const quota::Order& order : replica().Orders()) {
    if (order.patch.empty()) continue;
    const auto patch = [&api = network_.api, order] {
      const std::optional<Flight> flight = api.Patched(order.binding, order.patch);
      return flight && api.Commit(*flight);
    };
    Carry<bool>(patch, [this, order](const quota::Reply<bool>& stored) {
      replica().service().dispatch.Done(order, stored.value_or(false), network_.api.now);
    });
  }
}

// A call can be lost on its way there or back, or land long after its caller has given up.
template <typename T>
void Node::Carry(std::function<quota::Reply<T>()> serve, std::function<void(quota::Reply<T>)> answer) {
  const int fault = network_.faulty ? timeline_.Below(25) : -1;
  const Duration most = network_.faulty && timeline_.OneIn(10) ? kCallTimeout / 2 : 20ms;
  if (fault == 0 || fault == 1) {
    if (fault == 1) timeline_.After(timeline_.UpTo(3 * kCallTimeout), [serve] { serve(); });
    const auto give_up = [answer] { answer(tl::make_unexpected(quota::CallError::kUnknown)); };
    return timeline_.After(timeline_.UpTo(kCallTimeout), give_up, life_);
  }
  timeline_.After(timeline_.UpTo(most), [this, serve, answer, most, life = life_] {
    timeline_.After(
        timeline_.UpTo(most), [answer, reply = serve()] { answer(reply); }, life);
  });
}

void Node::Call() {
  service::Leadership& leadership = replica().service().leadership;
  ModelApi& api = network_.api;
  if (const auto call = leadership.NextLeaseCall(api.now)) {
    Carry<quota::Lease>([&api, call] { return api.Call(*call); },
                        [&](const auto& reply) { leadership.AnswerLease(reply, api.now); });
  }
  if (const auto call = leadership.NextHandoverCall(api.now)) {
    Carry<quota::StoredHandover>([&api, call, self = replica().identity()] { return api.Call(*call, self); },
                                 [&](const auto& reply) { leadership.AnswerHandover(reply, api.now); });
  }
  // A namespace's list takes longer than a Lease lasts, also when nothing is wrong.
  for (const quota::ListCall& call : leadership.NextLists(api.now)) {
    const auto answer = [&, id = call.id, listed = api.Call(call), fails = network_.faulty && timeline_.OneIn(4)] {
      using Reply = quota::Reply<std::vector<quota::Revision>>;
      leadership.AnswerList(id, fails ? tl::make_unexpected(quota::CallError::kUnknown) : Reply(listed), api.now);
    };
    timeline_.After(kLeaseDuration + 1s, answer, life_);
  }
  leadership.TakeNotices();
}

void Node::Send(webhook::Request request, std::function<void(const webhook::Response&)> done) {
  const auto exchange = std::make_shared<SimulatedExchange>(timeline_, life_, std::move(request), std::move(done));
  timeline_.After(
      timeline_.UpTo(5ms), [this, exchange] { process_->reviewer.Handle(exchange); }, life_);
}

void Node::Post(const std::string& address, const std::string& target, const std::string& body, Duration timeout,
                Done done) {
  const auto once = [done = std::move(done), called = std::make_shared<bool>()](Result<webhook::Response> answer) {
    if (!std::exchange(*called, true)) done(std::move(answer));
  };
  Node& leader = *network_.nodes.at(std::stoul(address));
  timeline_.After(
      leader.up() ? timeout : 1ms, [once] { once(Failure("no answer")); }, life_);
  const size_t query = target.find('?');
  webhook::Request request{"POST", target.substr(0, query), target.substr(query + 1), body, {}};
  request.caller.peer = true;
  leader.Send(std::move(request), [this, once, life = life_](const webhook::Response& answer) {
    timeline_.After(
        {}, [once, answer] { once(answer); }, life);
  });
}

std::optional<std::string> Node::BrokenInvariant() {
  if (!up() || std::exchange(checked_writes_, disk.writes) == disk.writes) return std::nullopt;
  return replica().service().upkeep.BrokenInvariant();
}

}  // namespace fedquota::test
