#include "tests/support/queue_world.h"

#include <algorithm>

#include "tests/support/cluster.h"
#include "tests/support/waiting.h"

namespace fedquota::test {

quota::Verdict QueueWorld::Submit(const Json& workload, const std::string& scheduling) {
  api().now += 1ms;
  Dispatch();
  const quota::Verdict verdict = Apply(api().Dated(workload));
  if (!verdict.admitted()) return verdict;
  Flight binding = Prepare(api().Dated(Unplaced(workload, scheduling)));
  if (mutates) binding.object = replica().Mutate(binding);
  if (!Commit(Review(binding))) throw std::runtime_error("the binding was refused");
  Deliver();
  Settle();
  return verdict;
}

Json QueueWorld::BindingFor(const std::string& name, const std::string& ns) {
  return Stored(InNamespace(Unplaced(Job(name, 1)), ns));
}

void QueueWorld::Finish(const std::string& name, const std::string& ns) {
  Delete(BindingFor(name, ns));
  Delete(InNamespace(Job(name, 1), ns));
  Settle();
}

bool QueueWorld::Dispatch() {
  const std::vector<quota::Order> given = replica().Orders();
  for (const quota::Order& order : given) {
    orders.push_back(order);
    if (order.patch.empty()) continue;
    const std::optional<Flight> flight = api().Patched(order.binding, order.patch);
    const bool stored = patches && flight && Commit(Review(*flight));
    if (stored) tried_.erase(order.binding.uid);
    service().dispatch.Done(order, stored, now());
    Deliver();
  }
  return !given.empty();
}

// The last by name goes first, so that no order comes from the scheduler.
bool QueueWorld::Schedule() {
  const std::vector<Json> bindings = api().All("ResourceBinding");
  bool tried = false;
  for (auto binding = bindings.rbegin(); binding != bindings.rend() && schedules; ++binding) {
    const Json& spec = (*binding)["spec"];
    if (spec.contains("clusters") || IsParked(*binding)) continue;
    if (std::exchange(tried_[TextAt(*binding, {"metadata", "uid"})], spec.dump()) == spec.dump()) continue;
    tried = true;
    const bool divided = spec["placement"]["replicaScheduling"]["replicaSchedulingType"] == "Divided";
    if (Fits(Placed(*binding, divided ? Names{"m1"} : clusters))) started.push_back(spec["resource"]["name"]);
  }
  return tried;
}

void QueueWorld::Settle() {
  for (int rounds = 0; Dispatch() || Schedule(); ++rounds) {
    if (rounds > 200) throw std::runtime_error("the queue does not settle");
  }
}

void QueueWorld::Wait(Duration time) {
  Advance(time);
  Settle();
}

QueueWorld::Names QueueWorld::Running() {
  Names names;
  for (const Json& binding : api().All("ResourceBinding")) {
    if (binding["spec"].contains("clusters")) names.push_back(binding["spec"]["resource"]["name"]);
  }
  std::ranges::sort(names);
  return names;
}

QueueWorld::Names QueueWorld::Parked() {
  Names names;
  for (const Json& binding : api().All("ResourceBinding")) {
    if (IsParked(binding)) names.push_back(binding["spec"]["resource"]["name"]);
  }
  std::ranges::sort(names);
  return names;
}

}  // namespace fedquota::test
