#pragma once

#include <array>
#include <functional>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "tests/simulation/node.h"

namespace fedquota::test {

// Two teams that apply Jobs and Deployments straight to two members, where they wait and take lent room back. It has a
// model of the controller that makes a Deployment's pods.
class DirectModel {
 public:
  static constexpr const char* kPrefix = "direct-";
  static constexpr std::array kTeams = {"direct-a", "direct-b"};

  // `send` has a write reviewed and stored.
  DirectModel(Network& network, std::function<void(const Flight&)> send, std::map<std::string, int>& counts);

  // `mutator` may be null in these three. The second has the first team fill the pool, and the other want its share.
  void Submit(Node* mutator);
  void Borrow(Node* mutator);
  // What the tenants and the members would do next.
  void Step(Node* mutator);
  std::vector<std::string> Unfinished() const;

  // What a team's workloads have been let run. It shares no code with the ledger.
  static int Cpu(const ModelApi& api, const std::string& ns);

 private:
  struct Life {
    Instant next_try{};
    std::optional<Instant> ends{};
    bool grown = false;
  };

  void Write(const Json& object, Node* mutator);
  void Create(const Json& workload, const char* team, Node* mutator);
  void Advance(const Json& workload, Node* mutator);
  void MakePod(const Json& deployment, Node* mutator);

  Network& network_;
  ModelApi& api_ = network_.api;
  Timeline& chance_ = network_.timeline;
  const std::function<void(const Flight&)> send_;
  std::map<std::string, int>& counts_;
  std::map<std::string, Life> lives_;  // by uid
  int made_ = 0;
};

}  // namespace fedquota::test
