// How the scripts get their programs without conda, from a mirror of the official releases in a directory.

#include <gmock/gmock.h>

#include <filesystem>

#include "tests/support/paths.h"
#include "tests/support/process.h"

namespace fedquota::test {
namespace {

using testing::HasSubstr;

// Each program prints its own name.
constexpr const char* kMakeMirror = R"sh(
  arch=$(dpkg --print-architecture)
  fake() { mkdir -p "$(dirname "$1")"; printf '#!/bin/sh\necho "mirrored %s"\n' "${1##*/}" >"$1"; chmod +x "$1"; }
  for program in kube-apiserver kubectl kube-scheduler kube-controller-manager; do
    file=v$kubernetes_version/bin/linux/$arch/$program
    fake "$file"
    sha256sum <"$file" | cut -d' ' -f1 | tr -d '\n' >"$file.sha256"
  done
  name=etcd-v$etcd_version-linux-$arch
  fake "$name/etcd"
  mkdir -p "v$etcd_version"
  tar -czf "v$etcd_version/$name.tar.gz" "$name"
  (cd "v$etcd_version" && echo other >other.zip && sha256sum other.zip "$name.tar.gz" >SHA256SUMS)
  name=helm-v$helm_version-linux-$arch.tar.gz
  fake "linux-$arch/helm"
  tar -czf "$name" "linux-$arch"
  sha256sum "$name" >"$name.sha256sum"
  # A PATH with neither conda nor Kubernetes.
  mkdir tools
  for tool in awk chmod curl cut gzip mkdir mv rm sed sha256sum tar uname; do ln -s "$(command -v $tool)" tools; done
)sh";

class Downloads : public testing::Test {
 protected:
  void SetUp() override { ASSERT_EQ(Shell(kMakeMirror).err, ""); }

  // Runs in the mirror.
  Outcome Shell(const std::string& script) const {
    const std::string mirror = "file://" + mirror_.path();
    return RunProgram({"bash", "-euo", "pipefail", "-c", R"(source "$1"; cd "$2"; )" + script, "bash",
                       SourcePath("scripts/lib/setup.sh"), mirror_.path()},
                      "",
                      {{"XDG_CACHE_HOME", cache_.path()},
                       {"KUBEBUILDER_ASSETS", ""},
                       {"FEDQUOTA_KUBERNETES_MIRROR", mirror},
                       {"FEDQUOTA_ETCD_MIRROR", mirror},
                       {"FEDQUOTA_HELM_MIRROR", mirror}});
  }
  Outcome Find() const { return Shell("PATH=$PWD/tools; find_kubernetes; find_helm; etcd; kubectl; helm"); }

  bool Cached(const std::string& prefix) const {
    const std::filesystem::recursive_directory_iterator files(cache_.path());
    return std::any_of(begin(files), end(files), [&](const auto& file) {
      return file.is_regular_file() && file.path().filename().string().starts_with(prefix);
    });
  }

  TempDir mirror_;
  TempDir cache_;
};

TEST_F(Downloads, ProgramsAreFetchedOnce) {
  const Outcome first = Find();
  EXPECT_EQ(first.out, "mirrored etcd\nmirrored kubectl\nmirrored helm\n") << first.err;
  EXPECT_THAT(first.err, HasSubstr("Downloading"));
  const Outcome second = Find();
  EXPECT_EQ(second.out, first.out);
  EXPECT_EQ(second.err, "");
}

TEST_F(Downloads, AWrongChecksumLeavesNothingToRun) {
  for (const auto& [program, file] :
       {std::pair{"etcd", "v*/etcd-*.tar.gz"}, {"kubectl", "v*/bin/linux/*/kubectl"}, {"helm", "helm-*.tar.gz"}}) {
    ASSERT_EQ(Shell(std::string("echo >>") + file).code, 0);
    const Outcome found = Find();
    EXPECT_EQ(found.code, 1);
    EXPECT_THAT(found.err, HasSubstr("does not have its published checksum"));
    EXPECT_FALSE(Cached(program)) << program;
    ASSERT_EQ(Shell(std::string("truncate -s -1 ") + file).code, 0);
  }
  EXPECT_EQ(Find().code, 0) << "a later run carries on";
}

TEST_F(Downloads, AMissingChecksumIsAnError) {
  ASSERT_EQ(Shell("rm v*/bin/linux/*/kubectl.sha256").code, 0);
  const Outcome found = Find();
  EXPECT_EQ(found.code, 1);
  EXPECT_THAT(found.err, HasSubstr("no checksum is published"));
  EXPECT_FALSE(Cached("kubectl"));
}

}  // namespace
}  // namespace fedquota::test
