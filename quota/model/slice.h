#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "quota/model/field.h"

namespace fedquota::quota {

// A Capacity is one of a device's capacities, with its request policy.
struct Capacity {
  Quantity value;
  std::optional<Quantity> by_default;
  std::vector<Quantity> valid_values;  // ascending
  std::optional<Quantity> min;
  std::optional<Quantity> max;
  std::optional<Quantity> step;

  // What a share consumes when it asks for this much, or does not ask.
  Quantity Consumed(std::optional<Quantity> requested) const;
  // The most that one share may consume.
  std::optional<Quantity> MostPerShare() const { return valid_values.empty() ? max : valid_values.back(); }
  bool operator==(const Capacity&) const = default;
};

// Counters are named "<set>/<counter>".
struct Device {
  bool shareable = false;
  std::map<std::string, Capacity> capacity;
  Amounts counters;  // paid once while anything holds the device

  bool operator==(const Device&) const = default;
};

// A ResourceSlice.
struct Slice {
  std::string driver;
  std::string pool;
  int64_t generation = 0;
  std::map<std::string, Device> devices;
  ResourceList counters;
  std::string node;  // empty if its devices are not tied to one

  bool operator==(const Slice&) const = default;
};

Slice ReadSlice(const Field& object);

// "bw" and "<driver>/bw" are one name. This gives the short one.
std::string CapacityName(const std::string& driver, const std::string& name);

}  // namespace fedquota::quota
