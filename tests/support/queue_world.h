#pragma once

#include "tests/support/world.h"

namespace fedquota::test {

// A World with a model of Karmada's detector and scheduler, and of the controller that carries out the queue's orders.
class QueueWorld : public World {
 public:
  using World::World;
  using Names = std::vector<std::string>;

  // Applies a template and, if that is admitted, makes its binding. A millisecond passes.
  quota::Verdict Submit(const Json& workload, const std::string& scheduling = "Divided");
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
  Json BindingFor(const std::string& name, const std::string& ns = "team");

  bool mutates = true;
  bool schedules = true;
  bool patches = true;
  Names clusters = {"m1"};  // where Duplicated workloads go
  Names started;            // in order
  std::vector<quota::Order> orders;

 private:
  bool Schedule();

  std::map<std::string, std::string> tried_;  // the scheduler leaves a binding until its spec changes: that, by uid
};

}  // namespace fedquota::test
