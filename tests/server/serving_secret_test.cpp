#include "server/certificates/serving_secret.h"

#include <gmock/gmock.h>

#include "tests/support/paths.h"
#include "tests/support/process.h"

namespace fedquota::server {
namespace {

using std::chrono::days;

SecretData Renewed(SecretData data, days later, const std::vector<std::string>& hosts = {"a.example"}) {
  EXPECT_TRUE(RenewServingSecret(data, hosts, days(90), std::chrono::system_clock::now() + later));
  return data;
}

// Whether an API server with the bundle of one version of the Secret accepts a replica that serves another.
bool Trusts(const SecretData& caller, const SecretData& server) {
  const test::TempDir dir;
  return test::RunProgram(
             {"openssl", "verify", "-purpose", "sslserver", "-CAfile", dir.Write("ca", caller.at("ca.crt"))},
             server.at("tls.crt"))
             .code == 0;
}

TEST(ServingSecret, IsRenewedOnlyInItsLastThird) {
  const SecretData first = Renewed({}, days(0));
  EXPECT_TRUE(Trusts(first, first));
  EXPECT_EQ(Renewed(first, days(59)), first);
  EXPECT_NE(Renewed(first, days(61)).at("tls.key"), first.at("tls.key"));
}

TEST(ServingSecret, NeighbouringVersionsTrustEachOtherAndOlderOnesAreRetired) {
  const SecretData first = Renewed({}, days(0));
  const SecretData second = Renewed(first, days(61));
  const SecretData third = Renewed(second, days(61));
  EXPECT_TRUE(Trusts(first, second));
  EXPECT_TRUE(Trusts(second, first));
  EXPECT_TRUE(Trusts(second, third));
  EXPECT_TRUE(Trusts(third, second));
  EXPECT_FALSE(Trusts(third, first));
}

TEST(ServingSecret, ANewHostJoinsTheOldUntilTheNextRenewal) {
  const SecretData first = Renewed({}, days(0));
  const SecretData both = Renewed(first, days(1), {"::1"});
  EXPECT_TRUE(IsValidFor(both.at("tls.crt"), "::1"));
  EXPECT_EQ(both.at("ca.crt"), first.at("ca.crt"));
  EXPECT_EQ(Renewed(both, days(1)), both);
  EXPECT_FALSE(IsValidFor(Renewed(both, days(61), {"::1"}).at("tls.crt"), "a.example"));
}

TEST(ServingSecret, WhatIsMissingOrDamagedIsReplaced) {
  for (const char* key : {"tls.crt", "tls.key", "ca.crt"}) {
    SecretData damaged = Renewed({}, days(0));
    damaged[key] = std::string_view(key).ends_with("crt") ? "rubbish" : "";
    const SecretData repaired = Renewed(damaged, days(0));
    EXPECT_TRUE(Trusts(repaired, repaired)) << key;
    EXPECT_THAT(repaired.at("tls.key"), testing::HasSubstr("PRIVATE KEY")) << key;
  }
}

}  // namespace
}  // namespace fedquota::server
