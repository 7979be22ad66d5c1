#pragma once

#include <map>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "base/json.h"
#include "kube/error.h"

namespace fedquota::kube {

inline constexpr size_t kMaxYamlDepth = 128;
// Of all that the aliases of one file expand to, counting 32 bytes for each value besides its text.
inline constexpr size_t kMaxYamlAliasBytes = size_t{32} << 20U;
// Of the memory that one file's values take, by an upper estimate.
inline constexpr size_t kMaxYamlMemoryBytes = size_t{1} << 30U;

struct YamlDocument {
  std::shared_ptr<const Json> value;
  int number = 0;                    // among the file's documents that are not empty, from 1
  std::map<std::string, int> lines;  // by path, such as "spec.containers[0]"; "" is the document itself

  std::vector<std::string> warnings;  // each begins with its line and a colon

  // The line of a path, or of the nearest thing that contains it.
  int LineOf(std::string path) const;
};

// Reads YAML, or a sequence of JSON values, in UTF-8 or UTF-16. Empty documents are left out. An error
// begins with "line N".
Result<std::vector<YamlDocument>> ParseDocuments(std::string_view bytes);

std::string ToYaml(const Json& value);

}  // namespace fedquota::kube
