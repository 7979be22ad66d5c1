#pragma once

#include <functional>

#include "tests/simulation/node.h"

namespace fedquota::test {

// Two teams whose Jobs wait in queues and take lent room back, with a model of the Karmada that runs those.
class Batch {
 public:
  static constexpr std::array kTeams = {"batch-a", "batch-b"};

  // `send` has a write reviewed and stored.
  Batch(Network& network, std::function<void(const Flight&)> send, std::map<std::string, int>& counts);

  void Submit();
  // What the detector, the scheduler and the members would do next. `mutator` may be null.
  void Step(Node* mutator);
  // The Jobs that have yet to run to their end.
  std::vector<std::string> Unfinished() const;

 private:
  void Advance(const Json& job, Node* mutator);

  Network& network_;
  ModelApi& api_ = network_.api;
  Timeline& chance_ = network_.timeline;
  const std::function<void(const Flight&)> send_;
  std::map<std::string, int>& counts_;
  int submitted_ = 0;
  std::map<std::string, Instant> next_try_;  // by the Job's name
  std::map<std::string, Instant> ends_;
};

}  // namespace fedquota::test
