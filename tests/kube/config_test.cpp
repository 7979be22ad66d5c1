#include "kube/config.h"

#include <fcntl.h>
#include <gmock/gmock.h>
#include <unistd.h>

#include <csignal>
#include <filesystem>

#include "base/base64.h"
#include "base/json.h"
#include "kube/credentials.h"
#include "tests/kube/scoped_variable.h"
#include "tests/support/paths.h"
#include "tests/support/waiting.h"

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

TEST_F(Config, InlineMaterialMayBeWrappedOverLines) {
  EXPECT_EQ(Load(Kubeconfig(R"(client-key-data: " YSBr\r\n\tZXk=\r\n")"))->key.data, "a key");
  EXPECT_EQ(Load(Kubeconfig(R"(client-key-data: "YQ=\n=\n")"))->key.data, "a");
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
  const ScopedVariable ns("POD_NAMESPACE", "");
  setenv("KUBERNETES_SERVICE_HOST", "::1", 1);
  setenv("KUBERNETES_SERVICE_PORT", "1", 1);
  const kube::Config config = kube::InClusterConfig(dir_.path()).value();
  unsetenv("KUBERNETES_SERVICE_HOST");
  EXPECT_EQ(config.server + ' ' + config.default_namespace, "https://[::1]:1 fedquota");
  kube::Credentials credentials(config);
  for (const auto& [written, used] : {std::pair{"first\n", "first"}, {"second", "second"}, {"", "second"}}) {
    dir_.Write("token", written);
    credentials.Renew();
    EXPECT_EQ(credentials.Current()->token, used);
  }
}

TEST_F(Config, InAPodAKubeconfigComesBeforeTheServiceAccount) {
  const ScopedVariable host("KUBERNETES_SERVICE_HOST", "127.0.0.1");
  const ScopedVariable port("KUBERNETES_SERVICE_PORT", "2");
  const ScopedVariable home("HOME", dir_.path());
  const ScopedVariable none("KUBECONFIG", "");
  dir_.Write("account/token", "pod");
  const auto server = [&](const std::string& context) {
    const kube::Result<kube::Config> config = kube::FindConfig(context, dir_ / "account");
    return config ? config->server : config.error().message;
  };
  EXPECT_EQ(server(""), "https://127.0.0.1:2");
  EXPECT_THAT(server("c"), HasSubstr("no credentials"));
  const std::string text = Kubeconfig("");
  dir_.Write(".kube/config", text.substr(text.find('\n')));  // without its current-context
  EXPECT_EQ(server(""), "https://127.0.0.1:2");
  EXPECT_EQ(server("c"), "https://127.0.0.1:1");
  dir_.Write(".kube/config", text);
  EXPECT_EQ(server(""), "https://127.0.0.1:1");
  const ScopedVariable missing("KUBECONFIG", dir_ / "missing");
  EXPECT_THAT(server(""), HasSubstr("no credentials"));
}

TEST_F(Config, ImpersonationIsRead) {
  EXPECT_EQ(Load(Kubeconfig("as: ann, as-uid: '7', as-groups: [a, b], as-user-extra: {k: [v]}")).value().as,
            (kube::Impersonation{"ann", "7", {"a", "b"}, {{"k", {"v"}}}}));
}

TEST_F(Config, WhatIsAmbiguousOrUnsupportedIsRefusedByName) {
  for (const auto& [text, message] : std::vector<std::pair<std::string, std::string>>{
           {Kubeconfig("as: ann, as-groups: a"), "as-groups must be a list"},
           {Kubeconfig("as: ann, as-user-extra: {k: v}"), "as-user-extra must map names to lists"},
           {Kubeconfig("password: hunter2"), "password is not supported"},
           {Kubeconfig("exec: {command: a, interactiveMode: Always}"), "interactiveMode: Always is not supported"},
           {Kubeconfig("exec: {}"), "exec has no command"}}) {
    const kube::Result<kube::Config> config = Load(text);
    EXPECT_THAT(config ? "" : config.error().message, HasSubstr(message));
  }
  EXPECT_TRUE(Load(Kubeconfig("username: '', auth-provider: null")));
}

TEST_F(Config, WhatTheFirstReleaseTookStillWorksWhereKubectlIsStricter) {
  const std::string server = "server: 'https://a', certificate-authority: ca.crt, ";
  EXPECT_EQ(Load(Kubeconfig("token: t", "server: 'http://127.0.0.1:1'")).value().token.data, "t");
  EXPECT_TRUE(Load(Kubeconfig("", server + "insecure-skip-tls-verify: true")).value().insecure);
  EXPECT_EQ(Load(Kubeconfig("", server + "certificate-authority-data: YQ==")).value().ca.Read(), "a");
}

TEST_F(Config, ATokenStandsInWhileItsFileIsMissing) {
  kube::Credentials credentials(Load(Kubeconfig("token: inline, tokenFile: token")).value());
  EXPECT_EQ(credentials.Current().value().token, "inline");
  dir_.Write("token", " filed\n");
  credentials.Renew();
  EXPECT_EQ(credentials.Current().value().token, "filed");
}

TEST_F(Config, APluginIsNotRunForAUserWithATokenOrACertificate) {
  dir_.Write("token", "t");
  for (const auto& [own, token] :
       {std::pair{"token: t", "t"}, {"tokenFile: token", "t"}, {"client-certificate-data: YQ==", ""}}) {
    kube::Credentials credentials(Load(Kubeconfig(own + std::string(", exec: {command: ./absent}"))).value());
    EXPECT_EQ(credentials.Current().value().token, token);
  }
}

TEST_F(Config, APluginIsToldOfItsClusterAndItsHintIsShown) {
  const std::string script = dir_.Write("script", R"(echo "$KUBERNETES_EXEC_INFO" >"$0.info")");
  kube::Credentials told(
      Load(Kubeconfig("exec: {command: sh, args: ['" + script + "'], provideClusterInfo: true}",
                      "server: 'https://127.0.0.1:1', proxy-url: 'http://127.0.0.1:2', "
                      "extensions: [{name: client.authentication.k8s.io/exec, extension: {audience: a}}]"))
          .value());
  EXPECT_FALSE(told.Current());
  EXPECT_THAT(Slurp(script + ".info"), testing::AllOf(HasSubstr(R"("config":{"audience":"a"})"),
                                                      HasSubstr(R"("proxy-url":"http://127.0.0.1:2")")));
  kube::Credentials absent(Load(Kubeconfig("exec: {command: fedquota-absent-plugin, installHint: Ask Ann}")).value());
  EXPECT_THAT(absent.Current().error().message, testing::EndsWith("; Ask Ann"));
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
  EXPECT_THAT(WithPlugin("cat; exec >&-; sleep 0.1; exit 4").Current().error().message, HasSubstr("with status 4"));
  EXPECT_THAT(WithPlugin("kill $$").Current().error().message, HasSubstr("plugin was killed"));
  EXPECT_THAT(WithPlugin("echo hello").Current().error().message, HasSubstr("did not print an ExecCredential"));
  EXPECT_THAT(WithPlugin("exec yes").Current().error().message, HasSubstr("more than 1 MiB"));
}

TEST_F(Config, NobodyWaitsForAPluginWhileItsLastTokenIsGood) {
  // The second run hangs until it is let go.
  kube::Credentials credentials = WithPlugin(R"(cd "${0%/*}"; echo >>runs; n=$(wc -l <runs)
      while [ "$n" = 2 ] && [ -e runs ] && [ ! -e go ]; do sleep 0.02; done
      printf '{"status": {"token": "%s"}}' "$n")");
  EXPECT_EQ(credentials.Current()->token, "1");
  credentials.Renew(10ms);
  ASSERT_SOON_EQ(Slurp(dir_ / "runs"), "\n\n");
  EXPECT_EQ(credentials.Current()->token, "1");
  dir_.Write("go", "");
  EXPECT_SOON_EQ(credentials.Current()->token, "2");
}

TEST(Renewed, ItRenewsAheadOfTimeAndOnlyAValueThatHasExpiredIsWaitedFor) {
  for (const Duration usable_for : {Duration(1h), Duration()}) {
    const auto fetches = std::make_shared<std::atomic<int>>();
    const auto fetch = [fetches, usable_for](const std::stop_token& /*stop*/) {
      return kube::Renewed<int>::Fetched{++*fetches, {}, usable_for};
    };
    kube::Renewed<int> value(fetch, "too slow");
    EXPECT_EQ(value.Get(1min, {}), 1);
    EXPECT_EQ(value.Get(1min, {}), usable_for > Duration() ? 1 : 2);
    EXPECT_SOON_EQ(fetches->load(), 2);
  }
}

}  // namespace
}  // namespace fedquota::test
