#include "kube/files.h"

#include <fmt/core.h>

#include <array>
#include <filesystem>
#include <fstream>

namespace fedquota::kube {

Result<std::string> ReadFile(const std::string& path) {
  std::error_code ignored;
  if (std::filesystem::is_directory(path, ignored))
    return Failure(fmt::format("cannot read {}: it is a directory", path));
  std::ifstream file(path, std::ios::binary);
  if (!file) return Failure(fmt::format("cannot read {}: {}", path, std::generic_category().message(errno)));
  return ReadAll(file, path);
}

Result<std::string> ReadAll(std::istream& stream, const std::string& name) {
  std::string text;
  std::array<char, 65536> block{};
  while (stream.read(block.data(), block.size()) || stream.gcount() > 0) {
    text.append(block.data(), stream.gcount());
    if (text.size() > kMaxFileBytes)
      return Failure(fmt::format("{} is larger than {} MiB", name, kMaxFileBytes >> 20U));
  }
  if (stream.bad()) return Failure("cannot read " + name);
  return text;
}

}  // namespace fedquota::kube
