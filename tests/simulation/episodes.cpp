// The stories that random faults would seldom tell. They end in the same checks as any other write.

#include <fmt/format.h>

#include "tests/simulation/simulation.h"
#include "tests/support/cluster.h"
#include "tests/support/waiting.h"

namespace fedquota::test {
namespace {

// For a replica to find out that it is cut off, and for another to take over.
constexpr std::chrono::seconds kTimeToNotice{25};

}  // namespace

void Simulation::Prefer(Node& node, Duration time) {
  for (const Instant end = api_.now + time; api_.now < end && !node.Leads() && broken_.empty(); RunFor(1500ms)) {
    for (const std::unique_ptr<Node>& other : network_.nodes) other->Start();
    if (Node* leader = Leader()) leader->Retire();
  }
  RunFor(1s);
  for (const std::unique_ptr<Node>& other : network_.nodes) other->Start();
}

// The labs are emptied and get an allowance. The leader crashes with slow writes drawn on it, and others rush in.
void Simulation::SurgeInLab() {
  const auto write = [this](Duration delay, const std::string& name, int cpu, const char* ns) {
    timeline_.After(delay, [=, this] { Send(api_.Prepare(InNamespace(Binding(name, cpu), ns)), false); });
  };
  EmptyLabs();
  for (int i = 0; i < 8; ++i) write(300ms + i * 30ms, "b" + std::to_string(i), 1, kLabs.at(i % 2));
  for (int i = 0; i < 3; ++i) write(2s, "slow" + std::to_string(i), 1, kLabs.at(i));
  timeline_.After(2s + 30ms, [this] {
    Node* leader = Leader();
    if (leader == nullptr) return;
    leader->Crash();
    timeline_.After(1s, [leader] { leader->Start(); });
  });
  for (int i = 0; i < 24; ++i)
    write(2s + kWriteDeadline - 1s + i * 20ms, "rush" + std::to_string(i), i < 16 ? 3 : 1, kLabs.at(i % kLabs.size()));
  RunFor(kWriteWindow + 2s);
  EmptyLabs();
}

// A leader promises room to a template and is paused. Its successor ends that promise and gives the room to another.
// The template's binding then reaches the first, as it wakes and when it leads again.
void Simulation::LeadAgain() {
  Node* first = Leader();
  if (first == nullptr) return Expect(false, "no replica leads");
  Note("episodes of a second term: " + first->name());
  const int replicas = 6 + timeline_.Below(4);
  const Json web = InNamespace(Deployment("web", replicas), kQuiet);
  const auto placed = [&](const Clusters& clusters) {
    return InNamespace(BindingOf(web, clusters, "Duplicated", "0"), kQuiet);
  };
  const Json other = InNamespace(Binding("other", 10), kQuiet);
  Send(api_.Prepare(web), false, first);
  RunFor(1s);
  first->Pause(kLeaseDuration + 5s);
  RunFor(kLeaseDuration + 2s);
  Send(api_.Prepare(placed({{"m1", replicas}, {"m2", replicas}})), false, Leader());
  RunFor(1s);
  Send(api_.Prepare(other), false, Leader());
  RunFor(1s);
  Expect(api_.Stored(other).is_object(), "a successor has not ended a promise whose binding it denied");
  for (Duration delay{}; delay < 15s; delay += 250ms)
    timeline_.After(delay,
                    [this, first, binding = placed({{"m1", replicas}})] { Send(api_.Prepare(binding), false, first); });
  RunFor(2s);
  Prefer(*first, 12s);
  RunFor(15s);
  for (const Json& object : {placed({}), web, other}) api_.Erase(object);
  RunFor(2s);
}

// A replica starts with no right to read Budgets, or Works, and is given every chance to lead.
void Simulation::StartWithoutARight() {
  Node& node = AnyNode();
  const std::string id = timeline_.OneIn(4) ? "works.work.karmada.io" : "budgets.fedquota.io";
  Note(fmt::format("episodes of a missing right: {} of {}", id, node.name()));
  node.Crash();
  if (network_.nodes.size() > 1) node.disk().rows.clear();
  node.faults.refused[id] = {kube::kForbidden, Instant::max()};
  node.Start();
  RunFor(kLeaseDuration + 2s);
  Prefer(node, 8s);
  EmptyLabs();
  for (int i = 0; i < 30; ++i) {
    const Json binding = InNamespace(Binding("large" + std::to_string(i), 4), kLabs.at(i % kLabs.size()));
    timeline_.After(i * 100ms, [this, binding] { Send(api_.Prepare(binding), false); });
  }
  RunFor(8s);
  Expect(!node.Ready() && !(network_.nodes.size() > 1 && node.Leads()), "a replica is ready that cannot read " + id);
  node.faults = {};
  EmptyLabs();
  // Without a crash in it, the next episode is not hidden by what is held for this one's allowances.
  RunFor(12s);
}

// Pods start and end while the leader crashes, and then while all replicas are down and lose their disks. No watch is
// late here, so nothing excuses an error in the hours.
void Simulation::CrashWhilePodsRun() {
  if (!broken_.empty()) return;
  for (int i = 0; i < 12; ++i) timeline_.After(timeline_.UpTo(14s), [this] { metered_.StartPod(8s); });
  RunFor(3s);
  if (Node* leader = Leader()) leader->Crash();
  RunFor(timeline_.UpTo(6s));
  for (const std::unique_ptr<Node>& node : network_.nodes) {
    node->Crash();
    node->disk().rows.clear();
  }
  RunFor(8s);
  for (const std::unique_ptr<Node>& node : network_.nodes) node->Start();
  RunFor(2 * kLeaseDuration + 10s);
  ExpectNone(metered_.Check());
}

// A replica stays cut off in one way. The others must serve, and no ready replica may answer 503.
void Simulation::StayPartitioned() {
  Node* leader = Leader();
  if (leader == nullptr) return Expect(false, "no replica leads");
  const int kind = timeline_.Below(5);
  const bool without_peers = kind == 3;
  Node& node = without_peers ? *network_.nodes.at(network_.nodes.front().get() == leader ? 1 : 0) : *leader;
  if (kind < 4) Partition(node, kind, 1h);
  if (kind == 4) node.faults.refused["resourcebindings.work.karmada.io"] = {500, Instant::max()};
  // A leader finds out that it cannot store the handover only by trying.
  const Json binding = InNamespace(Binding("first", 1), kQuiet);
  Send(api_.Prepare(binding), false, &node);
  RunFor(kTimeToNotice);
  api_.Erase(binding);
  Expect(Leader() != nullptr && Leader() != &node,
         fmt::format("no other replica leads in a partition of kind {}", kind));
  std::vector<Json> written;
  for (const std::unique_ptr<Node>& one : network_.nodes) {
    if (!one->Ready()) continue;
    written.push_back(InNamespace(Binding("at-" + std::to_string(written.size()), 1), kQuiet));
    Send(api_.Prepare(written.back()), false, one.get());
  }
  RunFor(4s);
  Expect(written.size() >= 2, "a replica is not ready for another's fault");
  for (const Json& object : written) {
    Expect(api_.Stored(object).is_object(),
           fmt::format("a ready replica decides nothing in a partition of kind {}", kind));
    api_.Erase(object);
  }
  node.faults = {};
  RunFor(8s);
}

}  // namespace fedquota::test
