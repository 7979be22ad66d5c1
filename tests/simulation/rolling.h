#pragma once

#include <functional>
#include <map>
#include <string>
#include <vector>

#include "tests/simulation/node.h"
#include "tests/support/world.h"

namespace fedquota::test {

// A namespace whose Deployments are resized and paused, on two members whose pods are not followed. It models Karmada's
// scheduler and binding controller, and the members' rollouts, each of which may lag for any time. The members add no
// surge, so their pods must never be over the limit.
class Rolling {
 public:
  static constexpr const char* kNamespace = "rolling";
  static constexpr int kLimit = 24;

  Rolling(Network& network, std::function<void(const Flight&)> send, std::map<std::string, int>& counts);

  // Takes one step of a tenant, of Karmada or of a member.
  void Step();
  // Of the members' pods. It shares no code with the ledger.
  int Cpu() const;

 private:
  void Edit(const std::string& name);
  void Schedule(const Json& deployment);
  void Ship(const Json& deployment, const std::string& cluster);
  void Roll(const Json& work);

  Network& network_;
  ModelApi& api_ = network_.api;
  Timeline& chance_ = network_.timeline;
  const std::function<void(const Flight&)> send_;
  std::map<std::string, int>& counts_;
  World mutator_;                                 // the mutating webhook needs no state for a Work
  std::map<std::string, std::vector<int>> pods_;  // by the Work's uid: the CPU of each, oldest first
};

}  // namespace fedquota::test
