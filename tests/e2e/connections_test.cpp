// Impersonation, where only a real API server can say who it takes us for.

#include <nlohmann/json.hpp>

#include "tests/support/e2e.h"

namespace fedquota::test {
namespace {

using Connections = NamespaceTest;

TEST_F(Connections, AKubeconfigImpersonatesAsItDoesInKubectl) {
  Json kubeconfig = Yaml(api_.KubeconfigText());
  kubeconfig["users"][0]["user"].update(
      Yaml("{as: ann, as-uid: u7, as-groups: [a, 'b, c'], as-user-extra: {x.test/k: [one, two]}}"));
  const std::string path = api_.dir().Write("ann", kubeconfig.dump());
  const kube::Client client = kube::Client::Follow([&] { return kube::LoadConfig(path); }).value();
  const auto who = [&] {
    const Json review = Yaml("{apiVersion: authentication.k8s.io/v1, kind: SelfSubjectReview}");
    return client.Create("/apis/authentication.k8s.io/v1/selfsubjectreviews", review).value()["status"]["userInfo"];
  };
  EXPECT_EQ(
      who(),
      Yaml("{username: ann, uid: u7, groups: [a, 'b, c', 'system:authenticated'], extra: {x.test/k: [one, two]}}"));
  EXPECT_EQ(who(),
            Yaml(api_.Kubectl({"--kubeconfig", path, "auth", "whoami", "-o", "json"}).out)["status"]["userInfo"]);

  api_.dir().Write("ann", api_.KubeconfigText());
  EXPECT_EQ(Await([&] { return TextAt(who(), {"username"}); }, "admin"), "admin");
}

TEST_F(Connections, AQueryCommandAsksAsTheUserAndGroupsInItsFlags) {
  const Arguments usage = {"usage", "--kubeconfig", api_.kubeconfig(), "-n", ns_};
  const Outcome stranger = RunFedquota(usage + Arguments{"--as", "ann"});
  EXPECT_NE(stranger.code, 0);
  EXPECT_NE(stranger.err, "");
  const Outcome master =
      RunFedquota(usage + Arguments{"--as", "ann", "--as-group", "a", "--as-group", "system:masters"});
  EXPECT_EQ(master.code, 0) << master.err;
  EXPECT_THAT(RunFedquota(usage + Arguments{"--as-group", "a"}).err, HasSubstr("need a user in --as"));
}

}  // namespace
}  // namespace fedquota::test
