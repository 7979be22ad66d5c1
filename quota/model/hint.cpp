#include "quota/model/hint.h"

#include <fmt/core.h>

#include <algorithm>
#include <set>

#include "base/text.h"
#include "quota/model/size_caps.h"

namespace fedquota::quota {
namespace {

// A context becomes the value of a taint, so it has the syntax of one.
void CheckContext(const std::string& context, const Field& where) {
  if (IsSimpleName(context)) return;
  where.Reject(fmt::format("context {} must be 1 to 63 letters, digits, '-', '_' or '.'", Quoted(context)));
}

ResourceList ReadAmounts(const Field& list) {
  for (const auto& [name, value] : BoundedMembers(list, kResourceNames)) {
    if (!IsQualifiedName(name)) value.Reject("is not a capacity name");
    if (!value) list.Require(name);
  }
  return BoundedResources(list);
}

void CheckShape(const Field& parameters) {
  static const std::set<std::string> kKnown = {"apiVersion", "kind", "context", "capacity", "contexts"};
  for (const auto& [name, value] : parameters.Members()) {
    if (!kKnown.contains(name)) value.Reject("unknown field; a CapacityHint has context, capacity and contexts");
  }
  for (const auto& [name, wanted] : {std::pair{"apiVersion", "fedquota.io/v1alpha1"}, {"kind", "CapacityHint"}}) {
    const Field value = parameters.Require(name);
    if (value && value.Text() != wanted) value.Reject(fmt::format("{} must be {}", Quoted(value.Text()), wanted));
  }
}

Hint ReadHint(const Field& parameters, bool of_class) {
  CheckShape(parameters);
  Hint hint;
  hint.path = parameters.Path();
  hint.context = BoundedName(parameters["context"]);
  if (parameters["context"]) CheckContext(hint.context, parameters["context"]);
  hint.capacity = ReadAmounts(parameters["capacity"]);
  const Field table = parameters["contexts"];
  if (table && !of_class) {
    table.Reject("only a DeviceClass may have a table of contexts");
    return hint;
  }
  for (const auto& [context, capacity] : BoundedMembers(table, kHintContexts)) {
    CheckContext(context, capacity.Or(table));
    hint.contexts[Shortened(context)] = ReadAmounts(capacity);
  }
  if (!hint.contexts.empty() && !hint.context.empty() && !hint.contexts.contains(hint.context)) {
    parameters["context"].Reject(Quoted(hint.context) + " is not in the table of contexts");
  }
  if (!parameters["context"] && !parameters["capacity"] && !table) parameters.Reject("needs a context or a capacity");
  return hint;
}

}  // namespace

bool Hint::AppliesTo(const std::string& request) const {
  return requests.empty() || std::any_of(requests.begin(), requests.end(), [&](const std::string& named) {
           return request == named || request.starts_with(named + '/');
         });
}

std::vector<Hint> ReadHints(const Field& config, bool of_class) {
  std::vector<Hint> hints;
  for (const Field& entry : BoundedItems(config, kConfigEntries)) {
    if (Lowercase(entry["opaque"]["driver"].Text()) != kHintDriver) continue;
    hints.push_back(ReadHint(entry["opaque"].Require("parameters"), of_class));
    for (const Field& request : BoundedItems(entry["requests"], kHintedRequests)) {
      hints.back().requests.push_back(BoundedName(request));
    }
  }
  return hints;
}

Hint ReadClassHint(const Field& device_class) {
  const Field config = device_class["spec"]["config"];
  Hint all;
  all.extended_resource = BoundedName(device_class["spec"]["extendedResourceName"]);
  for (const Hint& hint : ReadHints(config, true)) {
    if (all.context.empty()) all.context = hint.context;
    if (!hint.context.empty() && hint.context != all.context) config.Reject("the hints name different contexts");
    LowerTo(all.capacity, hint.capacity);
    for (const auto& [context, capacity] : hint.contexts) LowerTo(all.contexts[context], capacity);
  }
  return all;
}

void LowerTo(ResourceList& least, const ResourceList& other) {
  for (const auto& [name, amount] : other) {
    Quantity& kept = least.emplace(name, amount).first->second;
    kept = std::min(kept, amount);
  }
}

}  // namespace fedquota::quota
