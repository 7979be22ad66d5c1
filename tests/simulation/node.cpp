#include "tests/simulation/node.h"

#include "tests/support/waiting.h"

namespace fedquota::test {

namespace {

class SimulatedExchange final : public webhook::Exchange {
 public:
  using Done = std::function<void(const webhook::Response&)>;

  SimulatedExchange(Timeline& timeline, std::shared_ptr<const Life> life, webhook::Request request, Done done)
      : timeline_(timeline), life_(std::move(life)), request_(std::move(request)), done_(std::move(done)) {}

  const webhook::Request& request() const override { return request_; }
  void Reply(webhook::Response response) override {
    if (!life_->over) timeline_.After(1ms, [done = done_, response = std::move(response)] { done(response); });
  }
  void After(Duration delay, std::function<void()> step) override { timeline_.After(delay, std::move(step), life_); }

 private:
  Timeline& timeline_;
  const std::shared_ptr<const Life> life_;
  const webhook::Request request_;
  const Done done_;
};

webhook::ReviewerOptions ReviewerOptions(controller::Controller& controller, webhook::Forwarder* forwarder) {
  webhook::ReviewerOptions options;
  options.members = {"m1", "m2"};
  options.forwarder = forwarder;
  options.trace = [&controller](auto& pod, const auto& asks) { return controller.Trace(pod, asks); };
  options.on_decided = [&controller](const auto& object, const auto& verdict) { controller.Record(object, verdict); };
  return options;
}

}  // namespace

Network::~Network() {
  for (const std::unique_ptr<Node>& node : nodes) node->Crash();
  timeline.End();
  timeline.Run(10min, [] { return SimulatedThreads::Running() > 0; });
}

Node::Process::Process(Node& node, const service::Options& options)
    : disk(node.disk_),
      replica(node.network_.api, *disk, options),
      members(node.Clients(), false),
      controller(std::in_place, members, replica.service(),
                 controller::Options{{.recount_interval = 70s}, options.election, {"system", "fedquota"}}),
      reviewer(replica.service(), metrics,
               ReviewerOptions(*controller, options.election ? static_cast<Forwarder*>(&node) : nullptr)) {}

// The reviewer's threads use the controller, and the controller's threads answer reviews.
Node::Process::~Process() {
  reviewer.Stop();
  controller.reset();
}

Node::Node(Network& network, std::string address, service::Options options)
    : network_(network), address_(std::move(address)), options_(std::move(options)) {}

controller::Clients Node::Clients() {
  controller::Clients clients;
  for (const char* cluster : {"", "m1", "m2"}) clients.emplace(cluster, LinkTo(network_, cluster, faults, life_));
  return clients;
}

void Node::Start() {
  if (up()) return;
  life_ = std::make_shared<Life>(Life{address_ + '#' + std::to_string(++starts_)});
  if (options_.election) options_.election = {life_->name, address_, kLeaseDuration};
  timeline_.As(life_, [&] { process_ = std::make_unique<Process>(*this, options_); });
  if (options_.election) CallLeader();
}

void Node::CallLeader() {
  process_->reviewer.CallLeader();
  timeline_.After(
      200ms, [this] { CallLeader(); }, life_);
}

// While its threads unwind, the process reaches no server, and writes to a disk that nobody reads.
void Node::Crash() {
  if (!up()) return;
  life_->over = true;
  const std::shared_ptr<FlakyStorage> old = std::exchange(disk_, std::make_shared<FlakyStorage>());
  disk_->rows = old->rows;
  disk_->full = old->full;
  timeline_.As(life_, [&] { unwinding_.emplace_back([process = std::move(process_)]() mutable { process.reset(); }); });
}

void Node::Retire() {
  if (!options_.election) return Crash();
  replica().service().leadership.Retire(network_.api.now);
  timeline_.After(
      timeline_.UpTo(1s), [this] { Crash(); }, life_);
}

void Node::Pause(Duration time) { life_->paused_until = network_.api.now + time; }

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
  if (!leader.up() || network_.api.now < faults.without_peers) return;
  const size_t query = std::min(target.find('?'), target.size());
  webhook::Request request{"POST", target.substr(0, query), target.substr(query), body, {}};
  request.caller.peer = true;
  leader.Send(std::move(request), [this, once, life = life_](const webhook::Response& answer) {
    timeline_.After(
        {}, [once, answer] { once(answer); }, life);
  });
}

std::optional<std::string> Node::BrokenInvariant() {
  if (!up() || std::exchange(checked_writes_, disk_->writes) == disk_->writes) return std::nullopt;
  return replica().service().upkeep.BrokenInvariant();
}

}  // namespace fedquota::test
