#include "tests/support/budgets.h"

#include <algorithm>

namespace fedquota::test {
namespace {

std::string NameOf(const Json& object) { return object["metadata"]["name"]; }

Json SpecOf(const Json& budget) { return budget.value("spec", Json::object()); }

bool Selects(const Json& budget, const Json& ns) {
  const Json spec = SpecOf(budget);
  if (!spec.contains("namespaceSelector")) return false;
  const Json labels = ns["metadata"].value("labels", Json::object());
  Json merged = labels;
  merged.update(spec["namespaceSelector"].value("matchLabels", Json::object()));
  return merged == labels;
}

std::pair<std::string, std::string> Age(const Json& budget) {
  return {budget["metadata"].value("creationTimestamp", ""), NameOf(budget)};
}

}  // namespace

Json Budget(const std::string& name, const std::string& spec, const std::string& team) {
  Json budget = Named("fedquota.io/v1alpha1", "Budget", name);
  budget["spec"] = Yaml(spec);
  if (!team.empty()) budget["spec"]["namespaceSelector"]["matchLabels"]["team"] = team;
  return budget;
}

Json Flavor(const std::string& name) {
  return With(Named("fedquota.io/v1alpha1", "Flavor", name),
              "spec: {resource: nvidia.com/gpu, nodeLabels: {gpu: " + name + "}}");
}

Json Grant(const std::string& name, const std::string& spec) {
  return With(Named("fedquota.io/v1alpha1", "Grant", name), "spec: " + spec);
}

Json TeamNamespace(const std::string& name, const std::string& team) {
  Json ns = Named("v1", "Namespace", name);
  ns["metadata"]["labels"]["team"] = team;
  return ns;
}

Json GpuDeployment(const std::string& name, int replicas, const std::string& placing) {
  const Json spec = {{"containers", {Container("app", {{"cpu", "1"}}, {{"nvidia.com/gpu", "1"}})}}};
  return Deployment(name, replicas, With(spec, placing));
}

Json GpuJob(const std::string& name, int pods) {
  Json job = Job(name, pods);
  job["spec"]["template"]["spec"]["containers"] = GpuDeployment(name, 1)["spec"]["template"]["spec"]["containers"];
  return job;
}

Json Lasting(Json workload, const std::string& limit) {
  return Annotated(std::move(workload), "fedquota.io/max-run-time", limit);
}

Json PriorityClass(const std::string& name, int value) {
  return With(Named("scheduling.k8s.io/v1", "PriorityClass", name), "value: " + std::to_string(value));
}

Json WithPriority(Json workload, const std::string& priority_class) {
  workload["spec"]["template"]["spec"]["priorityClassName"] = priority_class;
  return workload;
}

Json Preemptible(Json workload) {
  workload["metadata"]["labels"]["fedquota.io/preemptible"] = "true";
  return workload;
}

int BudgetModel::Amount(const Json& budget, const char* field, int otherwise) const {
  const Json amount = SpecOf(budget).value(field, Json::object()).value(key, Json(otherwise));
  return amount.is_string() ? std::stoi(amount.get<std::string>()) : amount.get<int>();
}

const Json* BudgetModel::Parent(const Json& budget) const {
  const auto found = std::ranges::find(budgets, SpecOf(budget).value("parent", ""), NameOf);
  return found == budgets.end() ? nullptr : &*found;
}

const Json& BudgetModel::Root(const Json& budget) const {
  const Json* parent = Parent(budget);
  return parent == nullptr ? budget : Root(*parent);
}

bool BudgetModel::Owns(const Json& budget, const std::string& ns) const {
  const auto found = std::ranges::find(namespaces, ns, NameOf);
  const auto older = [&](const Json& other) {
    return Age(other) < Age(budget) && Selects(other, *found) && NameOf(Root(other)) == NameOf(Root(budget));
  };
  return found != namespaces.end() && Selects(budget, *found) && std::ranges::none_of(budgets, older);
}

bool BudgetModel::Limits(const Json& budget) const {
  return std::ranges::any_of(budgets, [&](const Json& other) {
    return Amount(other, "nominal", -1) >= 0 && NameOf(Root(other)) == NameOf(Root(budget));
  });
}

int BudgetModel::Own(const Json& budget) const {
  int sum = 0;
  for (const auto& [ns, amount] : used) sum += Owns(budget, ns) ? amount : 0;
  return sum;
}

int BudgetModel::Total(const Json& budget) const {
  int sum = Amount(budget, "nominal", 0);
  for (const Json& child : budgets) sum += Parent(child) == &budget ? Total(child) - Kept(child) : 0;
  return sum;
}

int BudgetModel::Kept(const Json& budget) const {
  return std::max(0, Total(budget) - Amount(budget, "lendingLimit", kUnlimited));
}

int BudgetModel::Usage(const Json& budget) const {
  int sum = Own(budget);
  for (const Json& child : budgets) sum += Parent(child) == &budget ? std::max(0, Usage(child) - Kept(child)) : 0;
  return sum;
}

int BudgetModel::Used(const Json& budget) const {
  int sum = Own(budget);
  for (const Json& child : budgets) sum += Parent(child) == &budget ? Used(child) : 0;
  return sum;
}

int BudgetModel::Borrowed(const Json& budget) const {
  return Parent(budget) == nullptr ? 0 : std::max(0, Usage(budget) - Total(budget));
}

int BudgetModel::FreeOf(const Json& budget) const {
  if (!Limits(budget)) return kUnlimited;
  const Json* parent = Parent(budget);
  const int total = Total(budget);
  const int usage = Usage(budget);
  if (parent == nullptr) return std::max(0, total - usage);
  const int kept = Kept(budget);
  return std::max(0, kept - usage) +
         std::max(0, std::min(FreeOf(*parent), (total - kept) - std::max(0, usage - kept) +
                                                   Amount(budget, "borrowingLimit", kUnlimited)));
}

int BudgetModel::Owned(const Json& budget) const {
  int sum = Amount(budget, "nominal", 0);
  for (const Json& child : budgets) sum += Parent(child) == &budget ? Owned(child) : 0;
  return sum;
}

// What is kept below is the part of the owned room that the total leaves out, and likewise for its use.
int BudgetModel::FreeWithin(const Json& budget) const {
  return FreeOf(budget) + (Owned(budget) - Total(budget)) - (Used(budget) - Usage(budget));
}

int BudgetModel::Free(const std::string& ns) const {
  int free = kUnlimited;
  for (const Json& budget : budgets) {
    if (!Owns(budget, ns)) continue;
    const int own = used.contains(ns) ? used.at(ns) : 0;
    free = std::min({free, FreeOf(budget), std::max(0, Amount(budget, "namespaceLimit", kUnlimited + own) - own)});
  }
  return free;
}

std::map<std::string, int> BudgetModel::Excess() const {
  std::map<std::string, int> excess;
  for (const Json& budget : budgets) {
    const int may_borrow = Parent(budget) == nullptr ? 0 : Amount(budget, "borrowingLimit", kUnlimited);
    if (Limits(budget)) excess["Budget " + NameOf(budget)] = Usage(budget) - Total(budget) - may_borrow;
    for (const auto& [ns, amount] : used) {
      if (Owns(budget, ns))
        excess[ns + " in " + NameOf(budget)] = amount - Amount(budget, "namespaceLimit", kUnlimited);
    }
  }
  std::erase_if(excess, [](const auto& bound) { return bound.second <= 0; });
  return excess;
}

}  // namespace fedquota::test
