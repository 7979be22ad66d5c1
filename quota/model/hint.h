#pragma once

#include <map>
#include <string>
#include <vector>

#include "quota/model/field.h"

namespace fedquota::quota {

inline constexpr const char* kHintDriver = "fedquota.io";

// A CapacityHint: the context that a claim puts a device in, and what the device has in that context.
struct Hint {
  std::string context;
  ResourceList capacity;
  std::map<std::string, ResourceList> contexts;  // a DeviceClass's table
  std::vector<std::string> requests;             // the requests that the hint applies to; none means all
  std::string path;                              // of its parameters, for messages

  std::string extended_resource{};  // under which pods can ask for a DeviceClass's devices

  bool AppliesTo(const std::string& request) const;
  bool operator==(const Hint&) const = default;
};

// Reads our entries of a `config` list, and leaves other drivers' alone. Only a class may have a table.
std::vector<Hint> ReadHints(const Field& config, bool of_class);

// All of a DeviceClass's hints as one.
Hint ReadClassHint(const Field& device_class);

// Takes the lesser amount for each name in either list.
void LowerTo(ResourceList& least, const ResourceList& other);

}  // namespace fedquota::quota
