#pragma once

#include <prometheus/registry.h>

#include "tests/simulation/timeline.h"
#include "tests/support/model_replica.h"
#include "webhook/reviewer.h"

namespace fedquota::test {

inline constexpr std::chrono::seconds kLeaseDuration{3};
inline constexpr std::chrono::seconds kWriteWindow{20};
inline constexpr std::chrono::seconds kPromiseTtl{30};

class Node;

// What the nodes share.
struct Network {
  explicit Network(unsigned seed) : timeline(seed, api.now) {}

  ModelApi api;
  Timeline timeline;
  std::vector<std::unique_ptr<Node>> nodes;
  // Calls are lost, late or unanswered, and watches stall.
  bool faulty = false;
  // A member that no replica can reach, although its pods come and go.
  std::optional<std::string> away;
};

// A disk, and one process after another on it, each with the real Service and Reviewer.
class Node final : private webhook::Forwarder {
 public:
  Node(Network& network, std::string address, service::Options options);
  Node(const Node&) = delete;
  Node& operator=(const Node&) = delete;
  ~Node() override { Crash(); }

  void Start();
  void Crash();
  // Hands over, and then ends.
  void Retire();
  void Pause(Duration time);
  void Stall(const std::string& source_id, Duration time) { stalled_until_[source_id] = network_.api.now + time; }

  // `done` is not called if the process ends first.
  void Send(webhook::Request request, std::function<void(const webhook::Response&)> done);

  bool up() const { return process_ != nullptr; }
  bool Runs() const { return up() && life_->paused_until <= network_.api.now; }
  bool Leads() const { return up() && process_->replica.service().leadership.Leads(network_.api.now); }
  ModelReplica& replica() { return process_->replica; }
  // Looks only if something has been stored since it last did.
  std::optional<std::string> BrokenInvariant();

  FlakyStorage disk;

 private:
  struct Process {
    Process(Node& node, const service::Options& options);

    ModelReplica replica;
    prometheus::Registry registry;
    webhook::Metrics metrics{registry};
    webhook::Reviewer reviewer;
  };

  void Post(const std::string& address, const std::string& target, const std::string& body, Duration timeout,
            Done done) override;
  void Every(Duration interval, void (Node::*step)());
  void Watch();
  void Keep();
  void Dispatch();
  void Call();
  template <typename T>
  void Carry(std::function<quota::Reply<T>()> serve, std::function<void(quota::Reply<T>)> answer);

  Network& network_;
  Timeline& timeline_ = network_.timeline;
  const std::string address_;
  service::Options options_;
  int starts_ = 0;
  int64_t checked_writes_ = 0;
  std::map<std::string, Instant> stalled_until_;  // by source id
  std::shared_ptr<Life> life_ = std::make_shared<Life>();
  std::unique_ptr<Process> process_;
};

}  // namespace fedquota::test
