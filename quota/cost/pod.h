#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "quota/cost/storage.h"
#include "quota/model/charge.h"
#include "quota/model/field.h"
#include "quota/model/findings.h"
#include "quota/model/nodes.h"
#include "quota/model/workload.h"

namespace fedquota::quota {

// An environment variable or file that a container fills from its own resources.
struct ResourceReference {
  std::string target;
  std::string container;
  std::string resource;  // "requests.hugepages-2Mi"
  Quantity divisor;
};

struct Container {
  std::string name;
  ResourceList requests;
  ResourceList limits;
  bool sidecar = false;
};

// The parts of a pod spec that its cost depends on. Operators' rules edit one before it is priced.
struct PodShape {
  std::vector<Container> init_containers;
  std::vector<Container> containers;
  Container pod_level;
  ResourceList overhead;
  std::string priority_class;
  NodeChoice nodes;
  bool has_deadline = false;
  std::vector<std::string> claim_templates;
  std::vector<ResourceReference> references;
  VolumeClaims volumes;  // that each pod has for itself

  // The app container of that name, added if there is none.
  Container& Named(const std::string& name);
};

Container ReadResources(const Field& resources);
// The same, within the limit on names. For resources that many pod sets get, so that the work stays linear.
Container ReadSharedResources(const Field& resources);
Container ReadContainer(const Field& container);
PodShape ReadPodSpec(const Field& spec);

// Records at `where` that a pod has too many containers. All are charged even so: the work is linear, and none is
// stored.
void CheckContainers(const Field& where, const PodShape& shape);

// Counts what a running pod and its containers still hold during an in-place resize.
void ApplyResizeStatus(const Field& pod, const Field& status, PodShape& shape);

// Kubernetes' arithmetic, after the defaulting that a template has not had yet.
PodSet PricePods(std::string name, int64_t replicas, PodShape shape, Findings& findings);

// A set known only by Karmada's ReplicaRequirements, from a binding or a script.
PodSet PriceRequirements(std::string name, int64_t replicas, const Field& requirements);

// "cpu=1, memory=2Gi"
std::string Describe(const ResourceList& list);

}  // namespace fedquota::quota
