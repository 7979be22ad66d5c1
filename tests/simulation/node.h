#pragma once

#include <prometheus/registry.h>

#include <thread>

#include "controller/controller.h"
#include "tests/simulation/link.h"
#include "tests/simulation/threads.h"
#include "tests/support/model_replica.h"
#include "webhook/reviewer.h"

namespace fedquota::test {

inline constexpr std::chrono::seconds kWriteWindow{20};
inline constexpr std::chrono::seconds kPromiseTtl{30};

class Node;

// What the nodes share.
struct Network : Servers {
  explicit Network(unsigned seed) : Servers(seed) {}
  Network(const Network&) = delete;
  Network& operator=(const Network&) = delete;
  // Ends every process, and lets its threads unwind.
  ~Network();

  SimulatedThreads threads{timeline};
  std::vector<std::unique_ptr<Node>> nodes;
};

// A disk, and one process after another on it, each with the real Service, Controller and Reviewer.
class Node final : private webhook::Forwarder {
 public:
  Node(Network& network, std::string address, service::Options options);

  void Start();
  void Crash();
  // Hands over, and then ends.
  void Retire();
  void Pause(Duration time);

  // `done` is not called if the process ends first.
  void Send(webhook::Request request, std::function<void(const webhook::Response&)> done);

  bool up() const { return process_ != nullptr; }
  bool Runs() const { return up() && life_->paused_until <= network_.api.now; }
  bool Leads() const { return up() && process_->replica.service().leadership.Leads(network_.api.now); }
  // Whether a Service would send it reviews.
  bool Ready() const { return Runs() && process_->replica.service().WhyNotReady(network_.api.now).empty(); }
  ModelReplica& replica() { return process_->replica; }
  FlakyStorage& disk() { return *disk_; }
  const std::string& name() const { return life_->name; }
  uint64_t Drift() const { return process_->controller->counters().drift; }
  // Looks only if something has been stored since it last did.
  std::optional<std::string> BrokenInvariant();

  Faults faults;

 private:
  struct Process {
    Process(Node& node, const service::Options& options);
    Process(const Process&) = delete;
    Process& operator=(const Process&) = delete;
    ~Process();

    const std::shared_ptr<FlakyStorage> disk;
    ModelReplica replica;
    controller::Members members;
    std::optional<controller::Controller> controller;
    prometheus::Registry registry;
    webhook::Metrics metrics{registry};
    webhook::Reviewer reviewer;
  };

  void Post(const std::string& address, const std::string& target, const std::string& body, Duration timeout,
            Done done) override;
  controller::Clients Clients();
  void CallLeader();

  Network& network_;
  Timeline& timeline_ = network_.timeline;
  const std::string address_;
  service::Options options_;
  int starts_ = 0;
  int64_t checked_writes_ = 0;
  std::shared_ptr<FlakyStorage> disk_ = std::make_shared<FlakyStorage>();
  std::shared_ptr<Life> life_ = std::make_shared<Life>();
  std::unique_ptr<Process> process_;
  std::vector<std::jthread> unwinding_;  // the processes that have ended
};

}  // namespace fedquota::test
