#include "quota/karmada/pairings.h"

namespace fedquota::quota {

const Workload* StoredTemplate(const Entry& entry, const ObjectName& name) {
  for (const Object& object : entry.stored) {
    const auto* workload = object.As<Workload>();
    if (workload != nullptr && workload->self == name) return workload;
  }
  return nullptr;
}

std::vector<const Workload*> TemplatesFor(const Entry& entry, const Binding& binding) {
  std::vector<const Workload*> templates;
  if (StoredTemplate(entry, binding.bound) == nullptr) templates.push_back(nullptr);
  for (const Object* object : entry.Candidates()) {
    const auto* workload = object->As<Workload>();
    if (workload != nullptr && workload->self == binding.bound) templates.push_back(workload);
  }
  return templates;
}

std::vector<const Binding*> BindingsFor(const Entry& entry, const Workload& workload) {
  std::vector<const Binding*> bindings;
  const auto* stored = entry.StoredContent<Binding>();
  if (stored == nullptr || stored->bound != workload.self) bindings.push_back(nullptr);
  for (const Object* object : entry.Candidates()) {
    const auto* binding = object->As<Binding>();
    if (binding != nullptr && binding->bound == workload.self) bindings.push_back(binding);
  }
  return bindings;
}

Pairing StoredPairing(const Entry& entry) {
  const Object* stored = entry.StoredBinding();
  const Binding* binding = stored != nullptr ? stored->binding() : nullptr;
  return {binding != nullptr ? StoredTemplate(entry, binding->bound) : nullptr, binding};
}

std::vector<Pairing> AllPairings(const Entry& entry) {
  std::vector<Pairing> pairings;
  for (const Object* object : entry.Candidates()) {
    if (object->direct() != nullptr) pairings.push_back({object->As<Workload>(), object->binding()});
    const auto* binding = object->As<Binding>();
    if (binding == nullptr) continue;
    for (const Workload* workload : TemplatesFor(entry, *binding)) pairings.push_back({workload, binding});
  }
  if (entry.StoredBinding() == nullptr) pairings.emplace_back();
  return pairings;
}

}  // namespace fedquota::quota
