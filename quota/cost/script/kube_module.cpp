// The `kube` module that Karmada offers its scripts.

#include <lua.hpp>
#include <nlohmann/json.hpp>
#include <set>

#include "quota/cost/pod.h"
#include "quota/cost/script/lua_values.h"
#include "quota/model/resource_names.h"

namespace fedquota::quota {
namespace {

Quantity CheckQuantity(lua_State* lua, int index) {
  if (lua_isnoneornil(lua, index)) return {};
  const Result<Quantity> amount = Quantity::Parse(luaL_checkstring(lua, index));
  if (!amount) luaL_argerror(lua, index, amount.error().c_str());
  if (amount->IsNegative()) luaL_argerror(lua, index, "a quantity must not be negative");
  return *amount;
}

int ResourceAdd(lua_State* lua) {
  Quantity sum;
  for (int i = 1; i <= lua_gettop(lua); ++i) sum += CheckQuantity(lua, i);
  lua_pushstring(lua, sum.ToString().c_str());
  return 1;
}

int GetResourceQuantity(lua_State* lua) {
  lua_pushnumber(lua, CheckQuantity(lua, 1).ToDouble());
  return 1;
}

// Unlike Karmada's, this counts sidecars and pod-level resources.
int AccuratePodRequirements(lua_State* lua) {
  luaL_checktype(lua, 1, LUA_TTABLE);
  const Json pod_template = ToJson(lua, 1);
  Document document(pod_template);
  const Field spec = document.Root()["spec"];
  Findings unused;
  const PodSet pod = PricePods("pod", 1, ReadPodSpec(spec), unused);
  if (!document.problems().empty()) luaL_argerror(lua, 1, document.problems().front().ToString().c_str());

  constexpr std::string_view kPrefix = "requests.";
  Json requirements = {{"resourceRequest", Json::object()}};
  for (const auto& [name, amount] : pod.cost) {
    if (name.starts_with(kPrefix))
      requirements["resourceRequest"][name.substr(kPrefix.size())] = FormatAmount(name, amount);
  }
  if (!pod.scope.priority_class.empty()) requirements["priorityClassName"] = pod.scope.priority_class;
  for (const char* name : {"nodeSelector", "tolerations"}) {
    if (spec[name]) requirements["nodeClaim"][name] = spec[name].ToJson();
  }
  if (const Field required = spec["affinity"]["nodeAffinity"]["requiredDuringSchedulingIgnoredDuringExecution"]) {
    requirements["nodeClaim"]["hardNodeAffinity"] = required.ToJson();
  }
  PushJson(lua, requirements);
  return 1;
}

std::set<std::pair<std::string, std::string>> Dependencies(const Field& spec) {
  std::set<std::pair<std::string, std::string>> found;
  const auto add = [&](const char* kind, const Field& name) {
    if (!name.Text().empty()) found.emplace(kind, name.Text());
  };
  for (const Field& secret : spec["imagePullSecrets"].Items()) add("Secret", secret["name"]);
  if (spec["serviceAccountName"].Text() != "default") add("ServiceAccount", spec["serviceAccountName"]);
  for (const Field& volume : spec["volumes"].Items()) {
    add("ConfigMap", volume["configMap"]["name"]);
    add("Secret", volume["secret"]["secretName"]);
    add("PersistentVolumeClaim", volume["persistentVolumeClaim"]["claimName"]);
    for (const Field& source : volume["projected"]["sources"].Items()) {
      add("ConfigMap", source["configMap"]["name"]);
      add("Secret", source["secret"]["name"]);
    }
  }
  for (const char* list : {"initContainers", "containers"}) {
    for (const Field& container : spec[list].Items()) {
      for (const Field& source : container["envFrom"].Items()) {
        add("ConfigMap", source["configMapRef"]["name"]);
        add("Secret", source["secretRef"]["name"]);
      }
      for (const Field& variable : container["env"].Items()) {
        add("ConfigMap", variable["valueFrom"]["configMapKeyRef"]["name"]);
        add("Secret", variable["valueFrom"]["secretKeyRef"]["name"]);
      }
    }
  }
  return found;
}

int GetPodDependencies(lua_State* lua) {
  luaL_checktype(lua, 1, LUA_TTABLE);
  const std::string space = luaL_optstring(lua, 2, "default");
  const Json pod_template = ToJson(lua, 1);
  Document document(pod_template);
  Json references = Json::array();
  for (const auto& [kind, name] : Dependencies(document.Root()["spec"])) {
    references.push_back({{"apiVersion", "v1"}, {"kind", kind}, {"namespace", space}, {"name", name}});
  }
  PushJson(lua, references);
  return 1;
}

}  // namespace

void PushKubeModule(lua_State* lua) {
  lua_newtable(lua);
  for (const auto& [name, function] : {std::pair{"resourceAdd", &ResourceAdd},
                                       {"getResourceQuantity", &GetResourceQuantity},
                                       {"accuratePodRequirements", &AccuratePodRequirements},
                                       {"getPodDependencies", &GetPodDependencies}}) {
    lua_pushcfunction(lua, function);
    lua_setfield(lua, -2, name);
  }
}

}  // namespace fedquota::quota
