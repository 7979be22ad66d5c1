#pragma once

#include <array>
#include <functional>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "tests/simulation/node.h"

namespace fedquota::test {

// Two teams whose Jobs wait in queues and take lent room back, with a model of the Karmada that runs those.
class Batch {
 public:
  static constexpr std::array kTeams = {"batch-a", "batch-b"};

  // `send` has a write reviewed and stored.
  Batch(Network& network, std::function<void(const Flight&)> send, std::map<std::string, int>& counts);

  void Submit();
  // The first team fills the pool with long Jobs, and the second then wants its nominal.
  void Borrow();
  void WantBack();
  // What the detector, the scheduler and the members would do next. `mutator` may be null.
  void Step(Node* mutator);
  // The Jobs that could run, and have yet to run to their end.
  std::vector<std::string> Unfinished() const;
  // The first guarantee of the queue that was broken, if any.
  const std::string& broken() const { return broken_; }

 private:
  enum class Sort { kPlain, kDuplicated, kUnplaceable, kWithClaim, kOverridden, kGrowing, kStranded };

  // What the model knows of one Job.
  struct Life {
    Sort sort = Sort::kPlain;
    std::string team;
    int cpu = 0;                    // that it really costs, at its largest
    std::chrono::seconds lasts{1};  // at least, once it is placed
    Instant next_try{};
    Instant last_waited{};
    std::optional<Instant> ends{};
    bool placed = false;
    bool has_claim = false;  // on its member
  };

  void SubmitWhole(Sort sort, const char* team);
  std::vector<Json> Jobs() const;
  Json BindingFor(const Json& job) const;
  void Advance(const Json& job, Node* mutator);
  void NoteVictim(const std::string& name, const Json& binding);
  void Run(const Json& job, const Json& binding);

  Network& network_;
  ModelApi& api_ = network_.api;
  Timeline& chance_ = network_.timeline;
  const std::function<void(const Flight&)> send_;
  std::map<std::string, int>& counts_;
  std::map<std::string, Life> lives_;  // by the Job's name
  std::string broken_;
};

}  // namespace fedquota::test
