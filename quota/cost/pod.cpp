#include "quota/cost/pod.h"

#include <fmt/core.h>

#include <algorithm>
#include <map>

#include "base/text.h"
#include "quota/cost/downward_api.h"
#include "quota/model/resource_names.h"
#include "quota/model/size_caps.h"

namespace fedquota::quota {
namespace {

using Side = ResourceList Container::*;

void AddTo(ResourceList& sum, const ResourceList& list) {
  for (const auto& [name, amount] : list) sum[name] += amount;
}

void RaiseTo(ResourceList& peak, const ResourceList& list) {
  for (const auto& [name, amount] : list) peak[name] = std::max(peak[name], amount);
}

ResourceList Rounded(ResourceList list) {
  for (auto& [name, amount] : list) amount = amount.RoundedUpTo(Quantity::Milli(1));
  return list;
}

ResourceList ReadRounded(const Field& field) { return Rounded(field.Resources()); }

// The greater of the steady state and the peak during initialisation.
ResourceList Aggregate(const PodShape& shape, Side side) {
  ResourceList running;
  ResourceList peak;
  for (const Container& init : shape.init_containers) {
    for (const auto& [name, amount] : init.*side) {
      Quantity& sidecars = running[name];
      peak[name] = std::max(peak[name], sidecars + amount);
      if (init.sidecar) sidecars += amount;
    }
  }
  for (const Container& container : shape.containers) AddTo(running, container.*side);
  RaiseTo(running, peak);
  return running;
}

bool IsCpuOrMemory(const std::string& name) { return name == "cpu" || name == "memory"; }
bool HasPodLevel(const std::string& name) { return IsCpuOrMemory(name) || IsHugepages(name); }

ResourceList Requests(const PodShape& shape) {
  ResourceList total = Aggregate(shape, &Container::requests);
  ResourceList pod = shape.pod_level.requests;
  for (const auto& [name, limit] : shape.pod_level.limits) {
    // Hugepages cannot be overcommitted, so their request is always the limit.
    if (!total.contains(name) || IsHugepages(name)) pod.emplace(name, limit);
  }
  std::erase_if(pod, [](const auto& item) { return !HasPodLevel(item.first); });
  // A valid pod-level request is at least the containers' total. An invalid one must not be a discount.
  RaiseTo(total, pod);
  AddTo(total, shape.overhead);
  return total;
}

ResourceList Limits(const PodShape& shape) {
  ResourceList total = Aggregate(shape, &Container::limits);
  for (const auto& [name, limit] : shape.pod_level.limits) {
    if (HasPodLevel(name) && !limit.IsZero()) total[name] = limit;
  }
  for (const auto& [name, overhead] : shape.overhead) {
    const auto limit = total.find(name);
    if (limit != total.end() && !limit->second.IsZero()) limit->second += overhead;
  }
  return total;
}

bool AsksForCpuOrMemory(const ResourceList& list) {
  return std::any_of(list.begin(), list.end(),
                     [](const auto& item) { return IsCpuOrMemory(item.first) && !item.second.IsZero(); });
}

bool IsBestEffort(const PodShape& shape) {
  const auto asks = [](const Container& c) { return AsksForCpuOrMemory(c.requests) || AsksForCpuOrMemory(c.limits); };
  return !asks(shape.pod_level) && std::none_of(shape.containers.begin(), shape.containers.end(), asks) &&
         std::none_of(shape.init_containers.begin(), shape.init_containers.end(), asks);
}

Amounts PodCost(const ResourceList& requests, const ResourceList& limits) {
  Amounts cost = {{kPods, Quantity::Of(1)}};
  for (const auto& [name, amount] : requests) cost.Add("requests." + name, amount);
  for (const auto& [name, amount] : limits) cost.Add("limits." + name, amount);
  return cost;
}

// Kubernetes' quota insists on the same four, and takes a figure for the whole pod in their place.
std::vector<std::string> Unstated(const PodShape& shape) {
  std::vector<std::string> unstated;
  for (const std::string name : {"cpu", "memory"}) {
    const auto lacks = [&](Side side) {
      const auto without = [&](const Container& container) { return !(container.*side).contains(name); };
      return without(shape.pod_level) && !shape.pod_level.limits.contains(name) &&
             (std::ranges::any_of(shape.containers, without) || std::ranges::any_of(shape.init_containers, without));
    };
    if (lacks(&Container::requests)) unstated.push_back("requests." + name);
    if (lacks(&Container::limits)) unstated.push_back("limits." + name);
  }
  return unstated;
}

void Explain(const std::string& set, const PodShape& shape, Findings& findings) {
  const auto note = [&](const std::string& what, const Container& container) {
    std::string text = fmt::format("{}: {} requests {}", set, what, Describe(container.requests));
    if (!container.limits.empty()) text += "; limits " + Describe(container.limits);
    findings.notes.push_back(std::move(text));
  };
  for (const Container& init : shape.init_containers) {
    note((init.sidecar ? "sidecar " : "init container ") + init.name, init);
  }
  for (const Container& container : shape.containers) note("container " + container.name, container);
  if (!shape.pod_level.requests.empty() || !shape.pod_level.limits.empty()) note("the pod itself", shape.pod_level);
  if (!shape.overhead.empty()) findings.notes.push_back(fmt::format("{}: overhead {}", set, Describe(shape.overhead)));
  for (const std::string& name : shape.claim_templates) {
    findings.notes.push_back(fmt::format("{}: each pod makes a ResourceClaim from template {}", set, name));
  }
}

// A verdict on an earlier generation says nothing about the resize that is asked for now.
bool ResizeIsInfeasible(const Field& pod, const Field& status) {
  const std::optional<int64_t> generation = pod["metadata"]["generation"].Count();
  const std::vector<Field> conditions = status["conditions"].Items();
  return std::any_of(conditions.begin(), conditions.end(), [&](const Field& condition) {
    const std::optional<int64_t> observed = condition["observedGeneration"].Count();
    return condition["type"].Text() == "PodResizePending" && condition["reason"].Text() == "Infeasible" &&
           (!observed || observed == generation);
  });
}

}  // namespace

Container& PodShape::Named(const std::string& name) {
  for (Container& container : containers) {
    if (container.name == name) return container;
  }
  return containers.emplace_back(Container{name, {}, {}});
}

Container ReadResources(const Field& resources) {
  return {"", ReadRounded(resources["requests"]), ReadRounded(resources["limits"])};
}

Container ReadSharedResources(const Field& resources) {
  return {"", Rounded(BoundedResources(resources["requests"])), Rounded(BoundedResources(resources["limits"]))};
}

Container ReadContainer(const Field& container) {
  Container read = ReadResources(container["resources"]);
  read.name = BoundedName(container["name"]);
  read.sidecar = container["restartPolicy"].Text() == "Always";
  return read;
}

void CheckContainers(const Field& where, const PodShape& shape) {
  CheckBound(where, shape.init_containers.size() + shape.containers.size(), kContainers);
}

PodShape ReadPodSpec(const Field& spec) {
  PodShape shape;
  for (const Field& init : spec["initContainers"].Items()) shape.init_containers.push_back(ReadContainer(init));
  for (const Field& container : spec["containers"].Items()) shape.containers.push_back(ReadContainer(container));
  CheckContainers(spec, shape);
  shape.pod_level = ReadResources(spec["resources"]);
  shape.overhead = ReadRounded(spec["overhead"]);
  shape.priority_class = spec["priorityClassName"].Text();
  shape.nodes.Overlay(spec);
  shape.has_deadline = spec["activeDeadlineSeconds"].Count().has_value();
  for (const Field& claim : spec["resourceClaims"].Items()) {
    if (const Field name = claim["resourceClaimTemplateName"]) shape.claim_templates.push_back(name.Text());
  }
  for (const Field& volume : spec["volumes"].Items()) {
    if (const Field claim = volume["ephemeral"]["volumeClaimTemplate"]) shape.volumes.AddClaim(claim);
  }
  shape.references = ReadHugepageReferences(spec);
  return shape;
}

void ApplyResizeStatus(const Field& pod, const Field& status, PodShape& shape) {
  const bool infeasible = ResizeIsInfeasible(pod, status);
  const auto apply = [&](const Field& reports, std::vector<Container>& containers, bool sidecars_only) {
    std::map<std::string, Container*> by_name;
    for (Container& container : containers) by_name.emplace(container.name, &container);
    for (const Field& report : reports.Items()) {
      const auto found = by_name.find(Shortened(report["name"].Text()));
      if (found == by_name.end() || !report["resources"]) continue;
      Container& container = *found->second;
      if (sidecars_only && !container.sidecar) continue;
      if (infeasible) container = {container.name, {}, {}, container.sidecar};
      const Container actual = ReadResources(report["resources"]);
      RaiseTo(container.requests, actual.requests);
      RaiseTo(container.requests, ReadRounded(report["allocatedResources"]));
      RaiseTo(container.limits, actual.limits);
    }
  };
  apply(status["containerStatuses"], shape.containers, false);
  apply(status["initContainerStatuses"], shape.init_containers, true);
  if (!status["resources"]) return;
  // The status has figures for every pod, but they count only where the spec has some for the whole pod.
  const Container actual = ReadResources(status["resources"]);
  ResourceList requested = actual.requests;
  RaiseTo(requested, ReadRounded(status["allocatedResources"]));
  const auto raise = [&](ResourceList& wanted, const ResourceList& held) {
    for (auto& [name, amount] : wanted) {
      if (held.contains(name)) amount = infeasible ? held.at(name) : std::max(amount, held.at(name));
    }
  };
  raise(shape.pod_level.requests, requested);
  raise(shape.pod_level.limits, actual.limits);
}

PodSet PricePods(std::string name, int64_t replicas, PodShape shape, Findings& findings) {
  for (std::vector<Container>* list : {&shape.init_containers, &shape.containers}) {
    for (Container& container : *list) container.requests.insert(container.limits.begin(), container.limits.end());
  }
  const std::string label = Shortened(name);
  Explain(label, shape, findings);
  EvaluateHugepageReferences(label, shape, findings);
  PodSet set{std::move(name),
             replicas,
             PodCost(Requests(shape), Limits(shape)),
             Scope{true, IsBestEffort(shape), shape.has_deadline, shape.priority_class, shape.nodes.Text()},
             std::move(shape.claim_templates),
             Unstated(shape)};
  shape.volumes.ChargeTo(set);
  return set;
}

PodSet PriceRequirements(std::string name, int64_t replicas, const Field& requirements) {
  const ResourceList requests = ReadRounded(requirements["resourceRequest"]);
  // There are no limits here, but what cannot be overcommitted has a limit equal to its request.
  ResourceList limits = requests;
  std::erase_if(limits,
                [](const auto& item) { return IsCpuOrMemory(item.first) || item.first == "ephemeral-storage"; });
  std::vector<std::string> unstated = {"limits.cpu", "limits.memory"};
  for (const std::string resource : {"cpu", "memory"}) {
    if (!requests.contains(resource)) unstated.push_back("requests." + resource);
  }
  NodeChoice nodes;
  nodes.Select(requirements["nodeClaim"]["nodeSelector"]);
  nodes.Require(requirements["nodeClaim"]["hardNodeAffinity"]);
  return {std::move(name),
          replicas,
          PodCost(requests, limits),
          Scope{true, !AsksForCpuOrMemory(requests), false, requirements["priorityClassName"].Text(), nodes.Text()},
          {},
          std::move(unstated)};
}

std::string Describe(const ResourceList& list) {
  std::vector<std::string> parts;
  parts.reserve(list.size());
  for (const auto& [name, amount] : list) parts.push_back(name + '=' + FormatAmount(name, amount));
  return parts.empty() ? "nothing" : Join(parts, ", ");
}

}  // namespace fedquota::quota
