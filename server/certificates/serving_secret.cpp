#include "server/certificates/serving_secret.h"

#include <algorithm>
#include <set>
#include <sstream>

#include "base/text.h"

namespace fedquota::server {
namespace {

using Time = std::chrono::system_clock::time_point;

// An authority is retired by leaving the bundle, long before this.
constexpr std::chrono::years kAuthorityLifetime{10};

bool Lasts(const std::string& certificate, const std::string& key, Time until) {
  const std::optional<Validity> validity = ValidityOf(certificate);
  return validity && validity->until > until && !key.empty();
}

kube::Result<> EnsureAuthority(SecretData& data, const std::string& name, Time until) {
  if (Lasts(data[name + ".crt"], data[name + ".key"], until)) return {};
  return Issue({"fedquota-ca", {}, kAuthorityLifetime, true}, nullptr).map([&](const KeyPair& pair) {
    data[name + ".crt"] = pair.certificate;
    data[name + ".key"] = pair.key;
  });
}

}  // namespace

kube::Result<> RenewServingSecret(SecretData& data, const std::vector<std::string>& hosts,
                                  std::chrono::seconds lifetime, Time now) {
  std::set<std::string> names(hosts.begin(), hosts.end());
  if (Lasts(data["tls.crt"], data["tls.key"], now + lifetime / 3)) {
    const auto covered = [&](const std::string& host) { return IsValidFor(data["tls.crt"], host); };
    if (std::all_of(hosts.begin(), hosts.end(), covered) && ValidityOf(data["ca.crt"])) return {};
    // In an upgrade, old and new replicas want different names. Keeping both stops them from undoing each other.
    std::istringstream kept(data["hosts"]);
    for (std::string host; kept >> host;) names.insert(host);
  } else {
    data["previous-ca.crt"] = std::exchange(data["present-ca.crt"], std::exchange(data["next-ca.crt"], ""));
    data["present-ca.key"] = std::exchange(data["next-ca.key"], "");
  }
  for (const char* authority : {"present-ca", "next-ca"}) {
    if (kube::Result<> ensured = EnsureAuthority(data, authority, now + lifetime); !ensured) return ensured;
  }
  const KeyPair issuer{data["present-ca.crt"], data["present-ca.key"]};
  const std::vector<std::string> wanted(names.begin(), names.end());
  return Issue({"fedquota", wanted, lifetime}, &issuer).map([&](const KeyPair& pair) {
    data["tls.crt"] = pair.certificate;
    data["tls.key"] = pair.key;
    data["hosts"] = Join(wanted, " ");
    data["ca.crt"] = issuer.certificate + data["next-ca.crt"] + data["previous-ca.crt"];
  });
}

}  // namespace fedquota::server
