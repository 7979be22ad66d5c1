#pragma once

#include <map>

#include "quota/model/field.h"

namespace fedquota::quota {

// A `flinkConfiguration`, whose keys may be flat ("a.b": 1) or nested (a: {b: 1}).
class FlinkSettings {
 public:
  explicit FlinkSettings(const Field& configuration);

  Field operator[](const std::string& key) const;
  // A setting of the autoscaler, under its name or its older one.
  Field Autoscaler(const std::string& key) const;
  // The items of a list, written as one or as text.
  std::vector<std::string> List(const std::string& key) const;
  // A map, written as one or as text.
  std::map<std::string, std::string> Map(const std::string& key) const;
  // The greatest of its values.
  int64_t Greatest(const std::string& key) const;

  // The memory of a role's process by its `memory` settings, if they give one. `role` is "jobmanager" or "taskmanager".
  std::optional<Quantity> ProcessMemory(const std::string& role) const;

 private:
  void Add(const std::string& prefix, const Field& section);

  const Field absent_;
  std::map<std::string, Field> values_;
};

}  // namespace fedquota::quota
