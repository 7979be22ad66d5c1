#include "quota/model/slice.h"

#include <algorithm>

namespace fedquota::quota {
namespace {

Capacity ReadCapacity(const Field& field) {
  const Field policy = field["requestPolicy"];
  Capacity capacity;
  capacity.value = field["value"].Amount().value_or(Quantity());
  capacity.by_default = policy["default"].Amount();
  for (const Field& value : policy["validValues"].Items()) {
    capacity.valid_values.push_back(value.Amount().value_or(Quantity()));
  }
  std::sort(capacity.valid_values.begin(), capacity.valid_values.end());
  capacity.min = policy["validRange"]["min"].Amount();
  capacity.max = policy["validRange"]["max"].Amount();
  capacity.step = policy["validRange"]["step"].Amount();
  return capacity;
}

ResourceList ReadCounters(const Field& sets, std::string_view name_field) {
  ResourceList counters;
  for (const Field& set : sets.Items()) {
    for (const auto& [name, counter] : set["counters"].Members()) {
      counters[set[name_field].Text() + '/' + name] += counter["value"].Amount().value_or(Quantity());
    }
  }
  return counters;
}

}  // namespace

Quantity Capacity::Consumed(std::optional<Quantity> requested) const {
  if (!requested) return by_default.value_or(value);
  if (min) return *min + requested->Beyond(*min).RoundedUpTo(step.value_or(Quantity()));
  const auto enough = std::lower_bound(valid_values.begin(), valid_values.end(), *requested);
  return enough == valid_values.end() ? *requested : *enough;
}

Slice ReadSlice(const Field& object) {
  const Field spec = object["spec"];
  Slice slice;
  slice.driver = spec["driver"].Text();
  slice.pool = spec["pool"]["name"].Text();
  slice.node = spec["nodeName"].Text();
  slice.generation = spec["pool"]["generation"].Count().value_or(0);
  slice.counters = ReadCounters(spec["sharedCounters"], "name");
  for (const Field& field : spec["devices"].Items()) {
    Device& device = slice.devices[field["name"].Text()];
    device.shareable = field["allowMultipleAllocations"].Flag();
    for (const auto& [name, capacity] : field["capacity"].Members()) {
      device.capacity[CapacityName(slice.driver, name)] = ReadCapacity(capacity);
    }
    for (const auto& [name, amount] : ReadCounters(field["consumesCounters"], "counterSet")) {
      device.counters.Add(name, amount);
    }
  }
  return slice;
}

std::string CapacityName(const std::string& driver, const std::string& name) {
  return name.starts_with(driver + '/') ? name.substr(driver.size() + 1) : name;
}

}  // namespace fedquota::quota
