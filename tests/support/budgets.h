#pragma once

#include <map>
#include <string>
#include <vector>

#include "tests/support/objects.h"

namespace fedquota::test {

// `spec` is YAML. With a `team`, it selects the namespaces that have that label.
Json Budget(const std::string& name, const std::string& spec, const std::string& team = "");
// Of nvidia.com/gpu, on the nodes whose label `gpu` is its name.
Json Flavor(const std::string& name);
Json Grant(const std::string& name, const std::string& spec);
Json TeamNamespace(const std::string& name, const std::string& team);
// Each pod has one GPU. `placing` is YAML that is laid over its pod spec.
Json GpuDeployment(const std::string& name, int replicas, const std::string& placing = "{}");

Json GpuJob(const std::string& name, int pods);
// A workload with fedquota.io/max-run-time.
Json Lasting(Json workload, const std::string& limit);
Json PriorityClass(const std::string& name, int value);
Json WithPriority(Json workload, const std::string& priority_class);
Json Preemptible(Json workload);

// The rule of Budgets for one resource, worked out from scratch at each question. It shares no code with the ledger,
// and understands only whole numbers and matchLabels.
struct BudgetModel {
  static constexpr int kUnlimited = 1'000'000;

  std::string key = "cpu";
  std::vector<Json> budgets{};
  std::vector<Json> namespaces{};
  std::map<std::string, int> used{};  // by namespace

  // The most that a namespace may add.
  int Free(const std::string& ns) const;
  // By how much each bound is passed. Those that are not are left out.
  std::map<std::string, int> Excess() const;

  bool Owns(const Json& budget, const std::string& ns) const;
  int FreeOf(const Json& budget) const;
  // That, and what the Budgets below it keep for themselves and do not use.
  int FreeWithin(const Json& budget) const;
  int Borrowed(const Json& budget) const;
  // By its namespaces and those below it.
  int Used(const Json& budget) const;

 private:
  int Amount(const Json& budget, const char* field, int otherwise) const;
  const Json* Parent(const Json& budget) const;
  const Json& Root(const Json& budget) const;
  bool Limits(const Json& budget) const;
  int Own(const Json& budget) const;
  int Total(const Json& budget) const;
  int Kept(const Json& budget) const;
  int Usage(const Json& budget) const;
  // The nominals of a Budget and all below it.
  int Owned(const Json& budget) const;
};

}  // namespace fedquota::test
