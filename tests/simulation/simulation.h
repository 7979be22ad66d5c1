#pragma once

#include "tests/simulation/batch.h"
#include "tests/simulation/direct.h"
#include "tests/simulation/edited_tree.h"
#include "tests/simulation/members.h"
#include "tests/simulation/metered.h"
#include "tests/simulation/node.h"
#include "tests/simulation/rolling.h"
#include "tests/simulation/tenants.h"

namespace fedquota::test {

// The API server gives up on a write well within the write window.
inline constexpr Duration kWriteDeadline = kWriteWindow - std::chrono::seconds(2);

// Rounds of random writes and faults, each followed by healing. Safety is checked at every step, and exactness and
// progress once all is well again.
class Simulation {
 public:
  // If `nodes` is 1, that node runs without an election.
  Simulation(unsigned seed, int nodes);

  // Returns the first guarantee that was broken, or nothing.
  std::string Run(int rounds);

  // How often each thing happened, to show that a run has met it.
  std::map<std::string, int> counts;

 private:
  void Expect(bool holds, const std::string& guarantee);
  void ExpectNone(const std::optional<std::string>& broken) { Expect(!broken, broken.value_or("")); }
  void RunFor(Duration time);
  void Repeat(Duration most, void (Simulation::*step)());
  void Note(const std::string& what);
  Node& AnyNode();
  // Null if none is.
  Node* ReadyNode();
  Node* Leader();

  void Write();
  void WriteInLab();
  void EraseInLab(const Json& binding);
  void EmptyLabs();
  void WritePod();
  void CutOffMember();
  void SubmitJob() { batch_.Submit(); }
  void SubmitDirect() { direct_.Submit(Leader()); }
  void UseHours() { metered_.Act(); }
  void RunKarmada();
  void Roll();
  // In the other rounds the Budgets stay as they are, so no moment may be over one.
  bool EditsTree() const { return round_ % 2 == 0; }
  // To the given node, or to one that a Service would choose.
  void Send(const Flight& flight, bool dry_run, Node* to = nullptr);
  void SendIfReady(const Flight& flight) {
    if (ReadyNode() != nullptr) Send(flight, false);
  }
  void Answered(Flight flight, const Json& response, Instant sent);
  void Commit(const Flight& flight, const EditedTree::Admission& admission);
  void Strike();
  void StrikeWatch(Node& node);
  void Partition(Node& node, int kind, Duration time);

  // Episodes, in episodes.cpp. Each is one story with nothing else going wrong, since the holds of lost writes would
  // hide an overrun, and a second fault would excuse an outage.
  void SurgeInLab();
  void LeadAgain();
  void StartWithoutARight();
  void StayPartitioned();
  void CrashWhilePodsRun();
  // Ends the others' terms until this node leads, if it ever does.
  void Prefer(Node& node, Duration time);

  std::string States();
  void Heal();
  void CheckExact(Node& node);
  void CheckBudgets(Node& node);
  void CheckPublished();

  Network network_;
  ModelApi& api_ = network_.api;
  Timeline& timeline_ = network_.timeline;
  Batch batch_{network_, [this](const Flight& flight) { Send(flight, false); }, counts};
  MemberModel members_{network_};
  Rolling rolling_{network_, [this](const Flight& flight) { Send(flight, false); }, counts};
  Metered metered_{network_, [this](const Flight& flight) { Send(flight, false); }, counts};
  // A pod that no replica is ready for would get in unchecked, which MemberModel covers.
  DirectModel direct_{network_, [this](const Flight& flight) { SendIfReady(flight); }, counts};
  EditedTree edited_tree_{api_};
  std::set<std::string> past_leaders_;  // by the names of their processes
  std::string leader_;
  std::string broken_;
  int round_ = 0;
  // Room that an entry was granted outlasts a cut of the limit. So each entry of kChanging is held to the highest limit
  // since its first write of the round.
  std::map<std::string, int> highest_limits_;
};

}  // namespace fedquota::test
