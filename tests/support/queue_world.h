#pragma once

#include <set>

#include "tests/support/world.h"

namespace fedquota::test {

// A World with a model of Karmada's detector and scheduler, and of the controller that carries out the queue's orders.
class QueueWorld : public World {
 public:
  using World::World;
  using Names = std::vector<std::string>;

  // Applies a template and, if that is admitted, makes its binding. A millisecond passes.
  // `spec` is YAML that is laid over the spec of the binding.
  quota::Verdict Submit(const Json& workload, const std::string& scheduling = "Divided",
                        const std::string& spec = "{}");
  // Writes an object on a member through both webhooks. A millisecond passes.
  quota::Verdict Send(const Json& object);
  // Applies an edit of a template and, if that is admitted, gives its binding the new count.
  quota::Verdict Edit(const Json& workload);
  // Deletes a Job and its binding.
  void Finish(const std::string& name, const std::string& ns = "team");
  // Carries out orders and places bindings until nothing moves.
  void Settle();
  // Only the first of those. It returns whether there were any.
  bool Dispatch();
  void Wait(Duration time);
  // The Jobs that are placed, and those that are parked, sorted by name.
  Names Running();
  Names Parked();
  // The Events of one reason so far, each as "name: message".
  Names Told(const std::string& reason) const;
  Json BindingFor(const std::string& name, const std::string& ns = "team");

  bool mutates = true;
  bool schedules = true;
  bool patches = true;
  std::set<std::string> unpatchable;  // the names of bindings
  Names clusters = {"m1"};            // where Duplicated workloads go
  Names started;                      // in order
  std::vector<quota::Order> orders;

 private:
  bool Schedule();
  void WritePods(const quota::Order& order);
  std::string QuotePatchOf(const quota::Order& order);

  std::map<std::string, std::string> tried_;  // the scheduler leaves a binding until its spec changes: that, by uid
};

}  // namespace fedquota::test
