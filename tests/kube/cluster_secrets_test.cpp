#include "kube/cluster_secrets.h"

#include <gmock/gmock.h>

#include "base/base64.h"
#include "tests/support/objects.h"

namespace fedquota::test {
namespace {

Json SecretWith(const std::string& name, const Strings& data) {
  Json secret = Named("v1", "Secret", name);
  for (const auto& [key, value] : data) secret["data"][key] = ToBase64(value);
  return secret;
}

Json ArgoSecretWith(const std::string& name, const std::string& config,
                    const std::string& server = "https://west:6443") {
  return With(SecretWith("cluster-1", {{"name", name}, {"server", server}, {"config", config}}),
              "metadata: {labels: {argocd.argoproj.io/secret-type: cluster}}");
}

std::string KubeconfigWith(const std::string& user) {
  return "clusters: [{name: c, cluster: {server: 'https://west:6443'}}]\nusers: [{name: u, user: " + user +
         "}]\ncontexts: [{name: x, context: {cluster: c, user: u}}]\ncurrent-context: x\n";
}

// The member's name, and then its token or why it cannot be used.
std::string Summary(const Json& secret, const std::set<std::string>& commands = {}) {
  const std::optional<kube::ClusterSecret> read = kube::ReadClusterSecret(secret, commands);
  if (!read) return "none";
  if (!read->config) return read->cluster + ": " + read->config.error().message;
  return read->cluster + ": " + (read->config->exec ? "runs " + read->config->exec->command : read->config->token.data);
}

TEST(ClusterSecrets, EachToolsFormGivesAMember) {
  const std::string kubeconfig = KubeconfigWith("{token: t}");
  EXPECT_EQ(Summary(SecretWith("west-kubeconfig", {{"value", kubeconfig}})), "west: t");
  EXPECT_EQ(Summary(SecretWith("west", {{"value.yaml", kubeconfig}})), "west: t");
  EXPECT_EQ(Summary(SecretWith("west", {{"kubeconfig", "\xEF\xBB\xBF" + kubeconfig}})), "west: t");
  EXPECT_EQ(Summary(ArgoSecretWith("west\r\n", R"({"bearerToken": "t"})", "https://west:6443\n")), "west: t");
  EXPECT_EQ(Summary(ArgoSecretWith("arn:aws:eks:cluster/west", R"({"bearerToken": "t"})")), "cluster-1: t");
}

TEST(ClusterSecrets, OtherSecretsAreNoMembers) {
  EXPECT_EQ(Summary(SecretWith("machine-0", {{"value", "#cloud-config\nruncmd: []"}})), "none");
  EXPECT_EQ(Summary(SecretWith("west-ca", {{"tls.crt", "x"}})), "none");
  EXPECT_EQ(Summary(ArgoSecretWith("in-cluster", "", "https://kubernetes.default.svc")), "none");
}

TEST(ClusterSecrets, OneThatCannotBeUsedSaysWhy) {
  EXPECT_THAT(Summary(SecretWith("west-kubeconfig", {{"config", "x"}})),
              testing::HasSubstr("west: it has nothing under the keys"));
  EXPECT_THAT(Summary(SecretWith("west", {{"kubeconfig", "clusters: ["}})), testing::HasSubstr("line 1"));
  EXPECT_EQ(Summary(ArgoSecretWith("west", "bearerToken: t")), "west: its key config is not a JSON object");
}

TEST(ClusterSecrets, ASecretReadsNoFileAndRunsOnlyAnAllowedCommand) {
  const auto of = [](const std::string& user, const std::set<std::string>& commands = {}) {
    return Summary(SecretWith("west", {{"value", KubeconfigWith(user)}}), commands);
  };
  EXPECT_THAT(of("{tokenFile: /token}"), testing::HasSubstr("it names a file"));
  const std::string exec = "{exec: {apiVersion: client.authentication.k8s.io/v1, command: login";
  EXPECT_THAT(of(exec + "}}", {"other"}), testing::HasSubstr("no --member-secret-command allows"));
  EXPECT_EQ(of(exec + "}}", {"login"}), "west: runs login");
  for (const char* variable : {"PATH", "LD_PRELOAD"})
    EXPECT_THAT(of(exec + ", env: [{value: x, name: " + variable + "}]}}", {"login"}),
                testing::HasSubstr("could so run another"));
  const Json aws = ArgoSecretWith("west", R"({"awsAuthConfig": {"clusterName": "west"}})");
  EXPECT_THAT(Summary(aws), testing::HasSubstr("argocd-k8s-auth"));
  EXPECT_EQ(Summary(aws, {"argocd-k8s-auth"}), "west: runs argocd-k8s-auth");
}

}  // namespace
}  // namespace fedquota::test
