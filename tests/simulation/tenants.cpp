#include "tests/simulation/tenants.h"

#include "tests/simulation/batch.h"
#include "tests/simulation/direct.h"
#include "tests/simulation/metered.h"
#include "tests/support/works.h"

namespace fedquota::test {

namespace {

constexpr int kClaimLimit = 7;
constexpr int kSlots = 3;
constexpr std::array kShipped = {"a", "b", "c"};

int Number(const Json& object, JsonPath path) { return std::stoi(TextAt(object, path)); }

Json In(const std::string& ns, Json object) {
  object["metadata"]["namespace"] = ns;
  return object;
}

int Replicas(const Json& binding, int most_on_each) {
  int replicas = 0;
  for (const Json& cluster : ItemsAt(binding, {"spec", "clusters"}))
    replicas += std::min(cluster["replicas"].get<int>(), most_on_each);
  return replicas;
}

int PodCpu(const Json& deployment) {
  return Number(deployment["spec"]["template"]["spec"]["containers"][0], {"resources", "requests", "cpu"});
}

// Each cluster has one pod of one CPU placed on it.
int AddedByOverrides(const ModelApi& api) {
  int cpu = 0;
  for (const auto& [name, work] : api.tables().at("works.work.karmada.io").objects) {
    const Json& manifest = work["spec"]["workload"]["manifests"][0];
    if (manifest["metadata"]["namespace"] != kShipping) continue;
    cpu += Number(manifest, {"spec", "replicas"}) * PodCpu(manifest) - 1;
  }
  return cpu;
}

}  // namespace

Json RandomClaim(Timeline& chance, const ModelApi& api) {
  static const std::array kTemplates = {HintedClaim("", "x", std::to_string(kSlots)),
                                        HintedClaim("", "z", std::to_string(kSlots))};
  const int number = chance.Below(6);
  Json claim = ModelApi::On(chance.OneIn(2) ? "m1" : "m2", In(kSteady, kTemplates.at(number / 4)));
  claim["metadata"]["name"] = "c" + std::to_string(number);
  return api.Stored(claim).is_null() || chance.OneIn(5) ? claim : Allocated(claim, "nic", {{"slots", "1"}});
}

void Furnish(ModelApi& api) {
  api.Put(In(kSteady, Quota({{"cpu", "20"}, {kClaimKey, std::to_string(kClaimLimit)}})));
  api.Put(In(kChanging, Quota({{"cpu", "20"}})));
  api.Put(In(kBusy, Quota({{"cpu", "40"}})));
  api.Put(In(kQuiet, Quota({{"cpu", "10"}})));
  api.Put(TeamNamespace(kQuiet, "none"));
  for (const char* cluster : {"m1", "m2"}) {
    api.Put(ModelApi::On(cluster, Slice("nic", {{"slots", "16"}})));
    api.TableOf(ModelApi::On(cluster, Claim("c", "nic")));
  }
  api.Put(In(kShipping, Quota({{"cpu", "14"}})));
  for (const char* name : kShipped) {
    api.Put(In(kShipping, Deployment(name, 1)));
    api.Put(In(kShipping, BindingOf(Deployment(name, 1), {{"m1", 1}, {"m2", 1}}, "Duplicated")));
  }
  api.TableOf(WorkOf(Deployment("a", 1), "m1"));
  for (const char* ns : kNamespaces) api.Put(TeamNamespace(ns, "none"));
  api.Put(TeamNamespace("team", "none"));
  for (const char* ns : kLabs) api.Put(TeamNamespace(ns, ns == kLabs.back() ? "speech" : "vision"));
  api.Put(Budget("lab", "nominal: {cpu: 4}"));
  api.Put(Budget("vision", "{parent: lab, nominal: {cpu: 24}, namespaceLimit: {cpu: 20}}", "vision"));
  api.Put(Budget("speech", "{parent: lab, nominal: {cpu: 12}, lendingLimit: {cpu: 8}, borrowingLimit: {cpu: 6}}",
                 "speech"));
}

// A template's binding has 0 as its own figure, so that deleting the template is no growth.
Json RandomObject(Timeline& chance, const ModelApi& api, const std::string& ns) {
  if (ns.starts_with("lab-")) return In(ns, Binding("b" + std::to_string(chance.Below(16)), 1 + chance.Below(2)));
  if (ns == kBusy) return In(ns, Binding("b" + std::to_string(chance.Below(48)), 1 + chance.Below(2)));
  if (ns == kShipping) {
    const char* name = kShipped.at(chance.Below(kShipped.size()));
    const int replicas = 1 + chance.Below(3);
    const char* cpu = chance.OneIn(2) ? "1" : "2";
    return WorkOf(Deployment(name, replicas, cpu), chance.OneIn(2) ? "m1" : "m2", ns);
  }
  const std::string name(1, static_cast<char>('a' + chance.Below(4)));
  const int replicas = ns == kSteady ? 2 : 1 + chance.Below(4);
  const std::string cpu = std::to_string(1 + chance.Below(3));
  switch (chance.Below(ns == kSteady ? 5 : 3)) {
    case 0:
      return In(ns, Deployment(name, replicas, cpu.c_str()));
    case 1: {
      Clusters clusters = {{"m1", replicas}};
      if (chance.OneIn(2)) clusters["m2"] = replicas;
      return In(ns, BindingOf(Deployment(name, replicas), clusters, "Duplicated", "0"));
    }
    case 2:
      return In(ns, Binding(name, {{"cpu", cpu}}, {{"m1", chance.Below(4)}, {"m2", chance.Below(3)}}));
    default:
      return RandomClaim(chance, api);
  }
}

Json RandomQuota(Timeline& chance) { return In(kChanging, Quota({{"cpu", std::to_string(8 + chance.Below(24))}})); }

Json RandomTreeEdit(Timeline& chance) {
  const auto team = [&] { return chance.OneIn(3) ? "speech" : "vision"; };
  if (chance.OneIn(2)) return TeamNamespace(kLabs.at(chance.Below(kLabs.size())), team());
  const std::string name = chance.OneIn(2) ? "speech" : "vision";
  Json budget = Budget(name, "{}", chance.OneIn(5) ? team() : name);
  budget["spec"]["nominal"]["cpu"] = 12 + chance.Below(16);
  if (!chance.OneIn(5)) budget["spec"]["parent"] = name == "speech" && chance.OneIn(3) ? "vision" : "lab";
  for (const char* field : {"borrowingLimit", "lendingLimit", "namespaceLimit"}) {
    if (chance.OneIn(3)) budget["spec"][field]["cpu"] = 4 + chance.Below(16);
  }
  return budget;
}

BudgetModel TrueBudgets(const ModelApi& api) {
  BudgetModel model{"cpu", api.All("Budget"), api.All("Namespace")};
  // Both members have the same namespaces.
  std::erase_if(model.namespaces, [](const Json& ns) { return At(ns, {"metadata", "clusterName"}) == "m2"; });
  std::erase_if(model.budgets, [](const Json& budget) {
    return TextAt(budget, {"metadata", "name"}).starts_with(Metered::kPrefix);
  });
  for (const char* ns : kLabs) model.used[ns] = TrueCpu(api, ns, false);
  for (const char* ns : Batch::kTeams) model.used[ns] = TrueCpu(api, ns, false);
  for (const char* ns : DirectModel::kTeams) model.used[ns] = DirectModel::Cpu(api, ns);
  return model;
}

int CpuLimit(const ModelApi& api, const std::string& ns) {
  return Number(api.Stored(In(ns, Quota({}))), {"spec", "overall", "cpu"});
}

int OwnCpu(const Json& binding) {
  return Replicas(binding, INT_MAX) * Number(binding, {"spec", "replicaRequirements", "resourceRequest", "cpu"});
}

int TrueCpu(const ModelApi& api, const std::string& ns, bool settled) {
  const std::map<std::string, Json>& templates = api.tables().at("deployments.apps").objects;
  int cpu = ns == kShipping ? AddedByOverrides(api) : 0;
  for (const auto& [name, binding] : api.tables().at("resourcebindings.work.karmada.io").objects) {
    if (!name.starts_with(ns + '/')) continue;
    const auto bound = templates.find(ns + '/' + TextAt(binding, {"spec", "resource", "name"}));
    if (!name.ends_with("-deployment") || bound == templates.end()) {
      cpu += OwnCpu(binding);
      continue;
    }
    const Json& spec = bound->second["spec"];
    cpu += Replicas(binding, settled ? Number(spec, {"replicas"}) : INT_MAX) * PodCpu(bound->second);
  }
  return cpu;
}

std::string BrokenDevices(const ModelApi& api) {
  const std::vector<Json> claims = api.All("ResourceClaim");
  if (std::ssize(claims) > kClaimLimit) return "claims are over their limit";
  std::map<std::string, std::map<std::string, int>> holders;  // by cluster and context
  for (const Json& claim : claims) {
    if (!claim.contains("status")) continue;
    ++holders[claim["metadata"]["clusterName"]]
             [claim["spec"]["devices"]["config"][0]["opaque"]["parameters"]["context"]];
  }
  for (const auto& [cluster, contexts] : holders) {
    if (contexts.size() > 1 || contexts.begin()->second > kSlots) return "a device is mixed or over";
  }
  return "";
}

}  // namespace fedquota::test
