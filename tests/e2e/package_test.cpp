// What `cmake --install`, the .deb and the image give, outside the checkout.

#include <filesystem>
#include <regex>

#include "server/version.h"
#include "tests/support/e2e.h"

namespace fedquota::test {
namespace {

namespace fs = std::filesystem;

std::string Output(const Arguments& arguments, const Environment& environment = {}) {
  const Outcome done = RunProgram(arguments, "", environment);
  if (done.code != 0) throw std::runtime_error(arguments[0] + " failed: " + done.out + done.err);
  return done.out;
}

// The first group of each match.
Arguments Matches(const std::string& text, const std::string& pattern) {
  const std::regex expression(pattern);
  return {std::sregex_token_iterator(text.begin(), text.end(), expression, 1), std::sregex_token_iterator()};
}

// The name after each comma of a field such as Depends.
Arguments PackagesIn(const std::string& field) { return Matches(field, R"(, ?([a-z0-9][a-z0-9+.-]+))"); }

// Links into `directory` the libraries of these installed packages and of all that they depend on.
void GatherLibraries(Arguments packages, const std::string& directory) {
  Strings providers;
  for (const std::string& line : Matches(Output({"dpkg-query", "-W", "-f=${Package},${Provides}\n"}), "(.+)")) {
    for (const std::string& name : PackagesIn(line)) providers[name] = line.substr(0, line.find(','));
  }
  std::set<std::string> seen;
  while (!packages.empty()) {
    const std::string package = packages.back();
    packages.pop_back();
    if (!seen.insert(package).second) continue;
    const std::string needs = RunProgram({"dpkg-query", "-W", "-f=,${Depends},${Pre-Depends}", package}).out;
    packages = packages + PackagesIn(needs);
    if (providers.contains(package)) packages.push_back(providers[package]);
    for (const std::string& file :
         Matches(RunProgram({"dpkg-query", "-L", package}).out, R"((/.*-linux-gnu/[^/\n]*\.so\..*))")) {
      std::error_code exists;
      fs::create_symlink(file, fs::path(directory) / fs::path(file).filename(), exists);
    }
  }
}

class Package : public NamespaceTest {
 protected:
  void TearDown() override { Unregister(api_); }

  void ExpectItEnforces(const Replica& replica) const {
    Register(api_, api_, replica.webhook_port());
    Must(Create(Quota({{"cpu", "2"}})));
    EXPECT_EQ(Create(Binding("fits", 2)).code, 200);
    EXPECT_EQ(Create(Binding("more", 1)).code, 403);
    EXPECT_SOON_EQ(Used(), "2");
  }

  // Has the program under `prefix` enforce a quota, with the libraries of `packages` and no others.
  void ExpectItWorks(const std::string& prefix, const Arguments& packages) const {
    const std::string program = prefix + "/bin/fedquota";
    const TempDir libraries;
    GatherLibraries(packages, libraries.path());
    const Environment environment = {{"LD_LIBRARY_PATH", libraries.path()}};
    // A sanitizer's library is no part of a release.
    const Arguments loaded = Matches(Output({"ldd", program}, environment), R"(=> (?!.*san\.so)(.*))");
    EXPECT_THAT(loaded, testing::AllOf(Not(testing::IsEmpty()), testing::Each(testing::StartsWith(libraries.path()))));

    Replica replica(api_);
    replica.environment = environment;
    replica.wrapper = {"sh", "-c", R"(cd / && shift && exec "$0" "$@")", program};  // in place of the built one
    replica.Start();
    EXPECT_TRUE(fs::equivalent("/proc/" + std::to_string(replica.process().pid()) + "/exe", program));
    ExpectItEnforces(replica);

    EXPECT_THAT(Output({"kubectl", "fedquota", "cost", "-f", prefix + "/share/fedquota/examples/deployment.yaml"},
                       {{"PATH", prefix + "/bin:" + std::getenv("PATH")}}),
                HasSubstr("web"));
    EXPECT_THAT(Output({"helm", "template", prefix + "/share/fedquota/chart", "--kube-version=1.34.0"}),
                HasSubstr(std::string("image: \"fedquota:") + server::kVersion + '"'));
    EXPECT_THAT(Output({"kubectl", "kustomize", prefix + "/share/fedquota/base"}), HasSubstr("kind: Deployment"));
    EXPECT_TRUE(fs::exists(prefix + "/share/doc/fedquota/docs/install.md"));
  }

  TempDir dir_;
};

TEST_F(Package, TheInstalledTreeNeedsOnlyTheImagesPackages) {
  Output({"cmake", "--install", BuildPath(""), "--strip", "--prefix", dir_.path()});
  const std::string listed = Matches(Slurp(SourcePath("Dockerfile")), "ARG PACKAGES=\"(.*)\"").at(0);
  ExpectItWorks(dir_.path(), Matches(listed, R"((\S+))"));
}

TEST_F(Package, TheDebNeedsOnlyWhatItDependsOn) {
  Output({"cpack", "--config", BuildPath("CPackConfig.cmake"), "-B", dir_.path()});
  const std::string deb = dir_ / Matches(Output({"ls", dir_.path()}), R"((fedquota_.*\.deb))").at(0);
  Output({"dpkg-deb", "--extract", deb, dir_ / "root"});
  const std::string depends = ',' + Output({"dpkg-deb", "--field", deb, "Depends"});
  ExpectItWorks(dir_ / "root/usr", PackagesIn(depends));
}

TEST_F(Package, TheImageEnforcesAQuotaAsItsOwnUser) {
  const char* container = std::getenv("FEDQUOTA_CONTAINER");
  if (container == nullptr) GTEST_SKIP() << "scripts/image runs this";
  const Arguments files = {
      dir_.Write("kubeconfig", Output({"kubectl", "--kubeconfig", api_.kubeconfig(), "config", "view", "--flatten"})),
      dir_.Write("tls.crt", Slurp(api_.certificate())), dir_.Write("tls.key", Slurp(api_.key()))};
  for (const std::string& file : files) fs::permissions(file, fs::perms::others_read, fs::perm_options::add);
  fs::permissions(dir_.path(), fs::perms::all);

  Replica replica(api_, {"--kubeconfig", files[0], "--tls-cert-file", files[1], "--tls-key-file", files[2],
                         "--data-dir", dir_ / "data"});
  replica.wrapper = {"buildah", "run", "--isolation=chroot", "-v", dir_.path() + ':' + dir_.path(), container, "--"};
  replica.program = "fedquota";
  replica.Start();
  ExpectItEnforces(replica);
  EXPECT_EQ(Output({"stat", "--format=%u:%g", dir_ / "data/format"}), "65532:65532\n");
  replica.Stop(SIGTERM);
  EXPECT_SOON_EQ(replica.Readiness(), 0);
}

}  // namespace
}  // namespace fedquota::test
