#include "kube/config.h"

#include <fcntl.h>
#include <gmock/gmock.h>
#include <unistd.h>

#include <csignal>
#include <filesystem>

#include "base/base64.h"
#include "base/json.h"
#include "kube/credentials.h"
#include "tests/support/paths.h"

namespace fedquota::test {
namespace {

using testing::HasSubstr;

std::string Kubeconfig(const std::string& user, const std::string& cluster = "server: 'https://127.0.0.1:1'") {
  return "current-context: c\ncontexts: [{name: c, context: {cluster: k, user: u, namespace: team}}]\n"
         "clusters: [{name: k, cluster: {" +
         cluster + "}}]\nusers: [{name: u, user: {" + user + "}}]\n";
}

class Config : public testing::Test {
 protected:
  kube::Result<kube::Config> Load(const std::string& text, const std::string& context = "") const {
    return kube::LoadConfig(dir_.Write("config", text), context);
  }
  kube::Credentials WithPlugin(const std::string& script) const {
    std::filesystem::permissions(dir_.Write("plugin", "#!/bin/sh\n" + script), std::filesystem::perms::owner_all);
    return kube::Credentials(
        Load(Kubeconfig("exec: {apiVersion: v1, command: ./plugin, args: [one], env: [{name: TWO, value: two}]}"))
            .value());
  }

  TempDir dir_;
};

TEST_F(Config, MaterialIsInlineOrInFilesBesideTheKubeconfig) {
  dir_.Write("pki/ca", "authority");
  const kube::Config config = Load("\xef\xbb\xbf" + Kubeconfig("token: 12345, client-key-data: " + ToBase64("key"),
                                                               "server: '127.0.0.1:1', certificate-authority: pki/ca"))
                                  .value();
  EXPECT_EQ(config.server + ' ' + config.default_namespace, "https://127.0.0.1:1 team");
  const kube::Credential credential = kube::Credentials(config).Current().value();
  EXPECT_EQ(credential.token + ' ' + credential.key + ' ' + credential.ca, "12345 key authority");
}

TEST_F(Config, TheFirstFileToDefineANameWinsAndAContextCanBeChosen) {
  const std::vector<kube::KubeconfigFile> files = {
      {"a", "users: [{name: u, user: {token: first}}]\ncontexts: [{name: d, context: {cluster: k}}]"},
      {"b", Kubeconfig("token: second")}};
  EXPECT_EQ(kube::ParseKubeconfigs(files, "")->token.data, "first");
  EXPECT_EQ(kube::ParseKubeconfigs(files, "d")->token.data, "");
}

TEST_F(Config, ErrorsNameTheirCauseAndNoSecret) {
  EXPECT_THAT(Load(Kubeconfig(""), "other").error().message, HasSubstr("there is no context named \"other\""));
  EXPECT_THAT(Load(Kubeconfig("", "")).error().message, HasSubstr("the cluster has no server"));
  EXPECT_THAT(Load(Kubeconfig("auth-provider: {name: gcp}")).error().message,
              HasSubstr("auth-provider is not supported"));
  EXPECT_THAT(Load(Kubeconfig("client-key-data: 'hunter2!'")).error().message,
              testing::EndsWith("config: client-key-data is not base64"));
  EXPECT_THAT(Load("a: [").error().message, HasSubstr("config: line 1"));
  EXPECT_THAT(kube::LoadConfig(dir_ / "missing").error().message, HasSubstr("missing: No such file"));
  EXPECT_THAT(kube::Credentials(Load(Kubeconfig(R"(token: "a\r\nHost: b")")).value()).Current().error().message,
              HasSubstr("cannot be sent in a header"));
}

TEST_F(Config, AServiceAccountsTokenRotatesAndALostOneIsKept) {
  dir_.Write("token", "first\n");
  dir_.Write("ca.crt", "authority");
  dir_.Write("namespace", "fedquota");
  setenv("KUBERNETES_SERVICE_HOST", "::1", 1);
  setenv("KUBERNETES_SERVICE_PORT", "1", 1);
  const kube::Config config = kube::InClusterConfig(dir_.path()).value();
  unsetenv("KUBERNETES_SERVICE_HOST");
  EXPECT_EQ(config.server + ' ' + config.default_namespace, "https://[::1]:1 fedquota");
  kube::Credentials credentials(config);
  for (const auto& [written, used] : {std::pair{"first\n", "first"}, {"second", "second"}, {"", "second"}}) {
    dir_.Write("token", written);
    credentials.Invalidate();
    EXPECT_EQ(credentials.Current()->token, used);
  }
}

TEST_F(Config, APluginRunsAgainOnlyOnceItsTokenHasExpired) {
  for (const auto& [expiry, second] :
       {std::pair{"9999-01-01T00:00:00Z", "one-two-1"}, {"2001-01-01T00:00:00.5+02:00", "one-two-2"}}) {
    dir_.Write("runs", "");
    kube::Credentials credentials =
        WithPlugin(R"(case $KUBERNETES_EXEC_INFO in *ExecCredential*) ;; *) exit 1 ;; esac
      echo >>"${0%/*}/runs"
      printf '{"status": {"token": "%s-%s-%s", "expirationTimestamp": ")" +
                   std::string(expiry) + R"x("}}' "$1" "$TWO" "$(wc -l <"${0%/*}/runs")")x");
    EXPECT_EQ(credentials.Current()->token, "one-two-1");
    EXPECT_EQ(credentials.Current()->token, second);
  }
}

TEST_F(Config, APluginIsFoundOnThePathAndInheritsNoBlockedSignalOrDescriptor) {
  sigset_t blocked;
  sigset_t before;
  sigemptyset(&blocked);
  sigaddset(&blocked, SIGTERM);
  pthread_sigmask(SIG_BLOCK, &blocked, &before);
  const int descriptor = fcntl(STDERR_FILENO, F_DUPFD, 200);
  // Not a shell, which would clear the mask itself.
  const std::string program = dir_.Write("program", R"(/^SigBlk/ {
      printf "{\"status\": {\"token\": \"%s %d\"}}", $2, system("test -e /proc/self/fd/" descriptor) == 0 })");
  kube::Credentials credentials(
      Load(Kubeconfig("exec: {apiVersion: v1, command: awk, args: [-v, descriptor=" + std::to_string(descriptor) +
                      ", -f, '" + program + "', /proc/self/status]}"))
          .value());
  EXPECT_EQ(credentials.Current().value().token, "0000000000000000 0");
  close(descriptor);
  pthread_sigmask(SIG_SETMASK, &before, nullptr);
}

TEST_F(Config, APluginsFailureIsNamed) {
  for (const std::string command : {"./absent", "fedquota-absent-plugin"}) {
    kube::Credentials credentials(Load(Kubeconfig("exec: {apiVersion: v1, command: " + command + '}')).value());
    EXPECT_THAT(credentials.Current().error().message, HasSubstr("cannot be started: No such file or directory"));
  }
  EXPECT_THAT(WithPlugin("kill -9 $$").Current().error().message, HasSubstr("plugin was killed"));
  EXPECT_THAT(WithPlugin("exit 3").Current().error().message, HasSubstr("plugin exited with status 3"));
  EXPECT_THAT(WithPlugin("echo hello").Current().error().message, HasSubstr("did not print an ExecCredential"));
  EXPECT_THAT(WithPlugin("exec yes").Current().error().message, HasSubstr("more than 1 MiB"));
}

}  // namespace
}  // namespace fedquota::test
