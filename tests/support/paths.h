#pragma once

#include <string>

namespace fedquota::test {

// A path in the checkout, and one in the build directory.
std::string SourcePath(const std::string& relative);
std::string BuildPath(const std::string& relative);

// A directory that is removed with this.
class TempDir {
 public:
  TempDir();
  TempDir(const TempDir&) = delete;
  TempDir& operator=(const TempDir&) = delete;
  ~TempDir();

  const std::string& path() const { return path_; }
  std::string operator/(const std::string& name) const { return path_ + '/' + name; }
  // Replaces a file in one step, and returns its path.
  std::string Write(const std::string& name, const std::string& text) const;

 private:
  std::string path_;
};

// Empty if it cannot be read.
std::string Slurp(const std::string& path);

}  // namespace fedquota::test
