#include "server/certificates/pki.h"

#include <openssl/pem.h>
#include <openssl/rand.h>
#include <openssl/x509v3.h>

#include <memory>

#include "kube/addresses.h"

namespace fedquota::server {
namespace {

using Bio = std::unique_ptr<BIO, decltype(&BIO_free)>;
using Certificate = std::unique_ptr<X509, decltype(&X509_free)>;
using Key = std::unique_ptr<EVP_PKEY, decltype(&EVP_PKEY_free)>;

// So that a peer whose clock is behind accepts a new certificate.
constexpr int kBackdateSeconds = 3600;

Bio Reading(const std::string& text) { return {BIO_new_mem_buf(text.data(), static_cast<int>(text.size())), BIO_free}; }

Certificate ReadCertificate(const std::string& pem) {
  return {PEM_read_bio_X509(Reading(pem).get(), nullptr, nullptr, nullptr), X509_free};
}

template <typename Write>
std::string Pem(Write write) {
  const Bio bio(BIO_new(BIO_s_mem()), BIO_free);
  char* data = nullptr;
  const auto size = write(bio.get()) == 1 ? BIO_get_mem_data(bio.get(), &data) : 0;
  return {data, static_cast<size_t>(size)};
}

bool AddExtensions(X509* certificate, X509* issuer, const CertificateRequest& request) {
  std::vector<std::pair<int, std::string>> extensions = {
      {NID_basic_constraints, request.authority ? "critical,CA:TRUE" : "critical,CA:FALSE"},
      {NID_key_usage, request.authority ? "critical,digitalSignature,keyCertSign" : "critical,digitalSignature"},
      {NID_subject_key_identifier, "hash"},
      {NID_authority_key_identifier, "keyid"}};
  std::string names;
  for (const std::string& host : request.hosts) {
    names.append(names.empty() ? "" : ",").append(kube::IsAddress(host) ? "IP:" : "DNS:").append(host);
  }
  if (!names.empty()) extensions.emplace_back(NID_subject_alt_name, names);
  X509V3_CTX context{};
  X509V3_set_ctx(&context, issuer, certificate, nullptr, nullptr, 0);
  for (const auto& [id, value] : extensions) {
    const std::unique_ptr<X509_EXTENSION, decltype(&X509_EXTENSION_free)> extension(
        X509V3_EXT_conf_nid(nullptr, &context, id, value.c_str()), X509_EXTENSION_free);
    if (!extension || X509_add_ext(certificate, extension.get(), -1) != 1) return false;
  }
  return true;
}

std::chrono::system_clock::time_point TimeOf(const ASN1_TIME* time) {
  std::tm parts{};
  ASN1_TIME_to_tm(time, &parts);
  return std::chrono::system_clock::from_time_t(std::clamp<std::time_t>(timegm(&parts), 0, 9'000'000'000));
}

}  // namespace

kube::Result<KeyPair> Issue(const CertificateRequest& request, const KeyPair* issuer) {
  const Key key(EVP_EC_gen("P-256"), EVP_PKEY_free);
  const Certificate certificate(X509_new(), X509_free);
  const Certificate parent = ReadCertificate(issuer != nullptr ? issuer->certificate : "");
  const Key parent_key(
      issuer != nullptr ? PEM_read_bio_PrivateKey(Reading(issuer->key).get(), nullptr, nullptr, nullptr) : nullptr,
      EVP_PKEY_free);
  if (!key || !certificate || (issuer != nullptr && (!parent || !parent_key))) {
    return kube::Failure("cannot issue a certificate: the authority's certificate or key cannot be read");
  }
  X509* made = certificate.get();
  X509* signer = parent ? parent.get() : made;
  uint64_t serial = 0;
  const bool issued =
      RAND_bytes(reinterpret_cast<unsigned char*>(&serial), sizeof serial) == 1 && X509_set_version(made, 2) == 1 &&
      ASN1_INTEGER_set_uint64(X509_get_serialNumber(made), serial) == 1 &&
      X509_gmtime_adj(X509_getm_notBefore(made), -kBackdateSeconds) != nullptr &&
      X509_gmtime_adj(X509_getm_notAfter(made), request.lifetime.count()) != nullptr &&
      X509_NAME_add_entry_by_txt(X509_get_subject_name(made), "CN", MBSTRING_UTF8,
                                 reinterpret_cast<const unsigned char*>(request.common_name.c_str()), -1, -1, 0) == 1 &&
      X509_set_issuer_name(made, X509_get_subject_name(signer)) == 1 && X509_set_pubkey(made, key.get()) == 1 &&
      AddExtensions(made, signer, request) && X509_sign(made, parent ? parent_key.get() : key.get(), EVP_sha256()) > 0;
  if (!issued) return kube::Failure("cannot issue a certificate for " + request.common_name);
  return KeyPair{Pem([&](BIO* bio) { return PEM_write_bio_X509(bio, made); }), Pem([&](BIO* bio) {
                   return PEM_write_bio_PrivateKey(bio, key.get(), nullptr, nullptr, 0, nullptr, nullptr);
                 })};
}

std::optional<Validity> ValidityOf(const std::string& certificate) {
  const Certificate read = ReadCertificate(certificate);
  if (!read) return std::nullopt;
  return Validity{TimeOf(X509_get0_notBefore(read.get())), TimeOf(X509_get0_notAfter(read.get()))};
}

bool IsValidFor(const std::string& certificate, const std::string& host) {
  const Certificate read = ReadCertificate(certificate);
  if (!read) return false;
  return (kube::IsAddress(host) ? X509_check_ip_asc(read.get(), host.c_str(), 0)
                                : X509_check_host(read.get(), host.c_str(), host.size(), 0, nullptr)) == 1;
}

}  // namespace fedquota::server
