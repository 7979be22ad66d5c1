// How long the webhook's certificates will last. Whether they are trusted now is the API server's to say.

#include <netdb.h>
#include <openssl/pem.h>
#include <openssl/ssl.h>
#include <sys/socket.h>
#include <unistd.h>

#include <nlohmann/json.hpp>

#include "base/base64.h"
#include "cli/doctor/examination.h"
#include "kube/timestamps.h"
#include "kube/url.h"
#include "webhook/keys.h"

namespace fedquota::cli {
namespace {

using std::chrono::system_clock;

template <typename T, auto kFree>
using Owned = std::unique_ptr<T, std::integral_constant<decltype(kFree), kFree>>;

struct Validity {
  system_clock::time_point from;
  system_clock::time_point until;
};

system_clock::time_point TimeOf(const ASN1_TIME* time) {
  // The clock cannot count to the year 9999, which some certificates name.
  constexpr time_t kYear2200 = 7'258'118'400;
  std::tm parts{};
  ASN1_TIME_to_tm(time, &parts);
  return system_clock::from_time_t(std::clamp<time_t>(timegm(&parts), 0, kYear2200));
}

Validity ValidityOf(const X509* certificate) {
  return {TimeOf(X509_get0_notBefore(certificate)), TimeOf(X509_get0_notAfter(certificate))};
}

// During a rotation a bundle also has the old CA, so the one that lasts longest counts.
std::optional<Validity> LongestIn(const std::string& pem) {
  const Owned<BIO, BIO_free> text(BIO_new_mem_buf(pem.data(), static_cast<int>(pem.size())));
  std::optional<Validity> longest;
  while (const Owned<X509, X509_free> certificate{PEM_read_bio_X509(text.get(), nullptr, nullptr, nullptr)}) {
    const Validity validity = ValidityOf(certificate.get());
    if (!longest || validity.until > longest->until) longest = validity;
  }
  return longest;
}

std::optional<Validity> Handshake(const addrinfo& address, const std::string& host) {
  const int descriptor = socket(address.ai_family, SOCK_STREAM | SOCK_CLOEXEC, 0);
  const timeval patience{3, 0};
  for (const int option : {SO_SNDTIMEO, SO_RCVTIMEO})
    setsockopt(descriptor, SOL_SOCKET, option, &patience, sizeof patience);
  std::optional<Validity> validity;
  if (connect(descriptor, address.ai_addr, address.ai_addrlen) == 0) {
    const Owned<SSL_CTX, SSL_CTX_free> context(SSL_CTX_new(TLS_client_method()));
    const Owned<SSL, SSL_free> session(SSL_new(context.get()));
    SSL_set_fd(session.get(), descriptor);
    SSL_set_tlsext_host_name(session.get(), host.c_str());
    // Nothing is sent, and the certificate has come even if the server then demands one of ours.
    SSL_connect(session.get());
    if (const X509* certificate = SSL_get0_peer_certificate(session.get())) validity = ValidityOf(certificate);
  }
  close(descriptor);
  return validity;
}

std::optional<Validity> ServedAt(const std::string& url) {
  const kube::Result<kube::Url> address = kube::ParseUrl(url);
  addrinfo hints{};
  hints.ai_socktype = SOCK_STREAM;
  addrinfo* found = nullptr;
  if (!address || getaddrinfo(address->host.c_str(), std::to_string(address->port).c_str(), &hints, &found) != 0)
    return std::nullopt;
  const Owned<addrinfo, freeaddrinfo> addresses(found);
  std::optional<Validity> validity;
  for (; found != nullptr && !validity; found = found->ai_next) validity = Handshake(*found, address->host);
  return validity;
}

Finding Judge(const std::string& what, const Validity& validity) {
  const system_clock::time_point now = system_clock::now();
  const std::string date = kube::FormatTimestamp(validity.until);
  const char* fix = "renew it; if that should have happened by itself, see the log of fedquota or of cert-manager";
  if (now >= validity.until) return {Health::kFailed, "certificate", what + " expired at " + date, fix};
  // A short-lived certificate is always near its end, so the margin shrinks with its life.
  const auto margin = std::min<system_clock::duration>(std::chrono::days(14), (validity.until - validity.from) / 5);
  if (validity.until - now < margin) return {Health::kWarning, "certificate", what + " expires at " + date, fix};
  return {Health::kOk, "certificate", what + " lasts until " + date};
}

}  // namespace

void ExamineCertificates(Examination& exam, const Json& registration) {
  const Json& config = At(ItemsAt(registration, {"webhooks"}).front(), {"clientConfig"});
  if (const auto ca = LongestIn(FromBase64(TextAt(config, {"caBundle"})).value_or(""))) {
    exam.findings.push_back(Judge("the registration's CA", *ca));
  } else {
    exam.findings.push_back({Health::kWarning, "certificate", "the registration has no CA",
                             "unless the API server's own roots sign the webhook, register it with --ca-file"});
  }
  // A Service can be reached only from inside its cluster.
  const std::string url = webhook::WithoutKeys(TextAt(config, {"url"}));
  if (!url.starts_with("https://")) return;
  if (const std::optional<Validity> served = ServedAt(url)) {
    exam.findings.push_back(Judge("the serving certificate", *served));
  } else {
    exam.findings.push_back({Health::kSkipped, "certificate", "there is no answer from here at " + url,
                             "to see the serving certificate's expiry, run doctor where that URL can be reached"});
  }
}

}  // namespace fedquota::cli
