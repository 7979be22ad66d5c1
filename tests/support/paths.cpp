#include "tests/support/paths.h"

#include <cstdlib>
#include <filesystem>
#include <fstream>

#include "kube/files.h"

namespace fedquota::test {

namespace fs = std::filesystem;

std::string SourcePath(const std::string& relative) { return SOURCE_DIR "/" + relative; }
std::string BuildPath(const std::string& relative) { return BUILD_DIR "/" + relative; }

TempDir::TempDir() : path_(fs::temp_directory_path() / "fedquota-test.XXXXXX") {
  if (mkdtemp(path_.data()) == nullptr) throw std::runtime_error("cannot make " + path_);
}

TempDir::~TempDir() {
  std::error_code ignored;
  fs::remove_all(path_, ignored);
}

std::string TempDir::Write(const std::string& name, const std::string& text) const {
  std::string path = *this / name;
  fs::create_directories(fs::path(path).parent_path());
  std::ofstream(path + ".new", std::ios::binary) << text;
  fs::rename(path + ".new", path);
  return path;
}

std::string Slurp(const std::string& path) { return kube::ReadFile(path).value_or(""); }

}  // namespace fedquota::test
