#include "webhook/tls.h"

#include <openssl/err.h>
#include <openssl/pem.h>
#include <openssl/ssl.h>

#include <array>
#include <fstream>
#include <sstream>

namespace fedquota::webhook {
namespace {

using Bio = std::unique_ptr<BIO, decltype(&BIO_free)>;
using Certificate = std::unique_ptr<X509, decltype(&X509_free)>;

constexpr const char* kPeerServerName = "peer.fedquota.invalid";

Result<std::string> Slurp(const std::string& path) {
  std::ifstream file(path, std::ios::binary);
  if (!file) return Failure("cannot read " + path + ": " + std::generic_category().message(errno));
  std::ostringstream text;
  text << file.rdbuf();
  return text.str();
}

Bio Reading(const std::string& text) { return {BIO_new_mem_buf(text.data(), static_cast<int>(text.size())), BIO_free}; }

std::vector<Certificate> ReadCertificates(const std::string& pem) {
  std::vector<Certificate> certificates;
  const Bio bio = Reading(pem);
  while (X509* next = PEM_read_bio_X509(bio.get(), nullptr, nullptr, nullptr))
    certificates.emplace_back(next, X509_free);
  ERR_clear_error();
  return certificates;
}

int NoPassword(char* /*buffer*/, int /*size*/, int /*writing*/, void* /*data*/) { return 0; }

Result<Tls::Context> MakeContext(const std::string& certificate, const std::string& key) {
  Tls::Context context(SSL_CTX_new(TLS_method()), SSL_CTX_free);
  SSL_CTX_set_min_proto_version(context.get(), TLS1_2_VERSION);
  SSL_CTX_set_cipher_list(context.get(), "ECDHE+AESGCM:ECDHE+CHACHA20");
  // The API server does not resume sessions, and a resumed one would skip the check of a changed client CA.
  SSL_CTX_set_options(context.get(), SSL_OP_NO_TICKET | SSL_OP_NO_RENEGOTIATION);
  SSL_CTX_set_session_cache_mode(context.get(), SSL_SESS_CACHE_OFF);
  SSL_CTX_set_num_tickets(context.get(), 0);
  const std::vector<Certificate> chain = ReadCertificates(certificate);
  if (chain.empty()) return Failure("the certificate is not PEM");
  const std::unique_ptr<EVP_PKEY, decltype(&EVP_PKEY_free)> secret(
      PEM_read_bio_PrivateKey(Reading(key).get(), nullptr, NoPassword, nullptr), EVP_PKEY_free);
  const bool matches =
      secret && SSL_CTX_use_cert_and_key(context.get(), chain.front().get(), secret.get(), nullptr, 1) == 1;
  ERR_clear_error();
  if (!secret) return Failure("the key is not unencrypted PEM");
  if (!matches) return Failure("the key does not match the certificate, or is too weak");
  for (size_t i = 1; i < chain.size(); ++i) SSL_CTX_add1_chain_cert(context.get(), chain[i].get());
  return context;
}

// The handshake goes on whatever the certificate, so that the caller can be told why it is refused. Identify decides.
int AcceptForNow(int /*verified*/, X509_STORE_CTX* /*store*/) { return 1; }

int VerifyPinned(X509_STORE_CTX* store, void* pinned) {
  return X509_cmp(X509_STORE_CTX_get0_cert(store), static_cast<X509*>(pinned)) == 0 ? 1 : 0;
}

}  // namespace

Result<bool> Tls::Reload() {
  const Result<std::string> certificate = Slurp(files_.certificate);
  const Result<std::string> key = Slurp(files_.key);
  const Result<std::string> authorities = checks_clients() ? Slurp(files_.client_ca) : "";
  for (const Result<std::string>* file : {&certificate, &key, &authorities}) {
    if (!*file) return Failure(file->error());
  }
  std::string text = *certificate + *key + *authorities;
  if (const std::lock_guard lock(mutex_); server_ && text == loaded_) return false;

  const Result<Context> context = MakeContext(*certificate, *key);
  if (!context) return Failure(files_.certificate + " and " + files_.key + ": " + context.error());
  if (checks_clients()) {
    const std::vector<Certificate> trusted = ReadCertificates(*authorities);
    if (trusted.empty()) return Failure(files_.client_ca + " has no PEM certificate");
    for (const Certificate& authority : trusted)
      X509_STORE_add_cert(SSL_CTX_get_cert_store(context->get()), authority.get());
    SSL_CTX_set_verify(context->get(), SSL_VERIFY_PEER, AcceptForNow);
  }
  SSL_CTX_set_tlsext_servername_callback(context->get(), ChooseCertificate);
  SSL_CTX_set_tlsext_servername_arg(context->get(), this);
  const std::lock_guard lock(mutex_);
  loaded_ = std::move(text);
  server_ = *context;
  return true;
}

Result<> Tls::SetPeerKey(const std::string& certificate, const std::string& key) {
  if (const std::lock_guard lock(mutex_); peer_ && certificate == peer_certificate_) return {};
  return MakeContext(certificate, key).map([&](const Context& context) {
    SSL_CTX_set_verify(context.get(), SSL_VERIFY_PEER | SSL_VERIFY_FAIL_IF_NO_PEER_CERT, nullptr);
    SSL_CTX_set_cert_verify_callback(context.get(), VerifyPinned, SSL_CTX_get0_certificate(context.get()));
    const std::lock_guard lock(mutex_);
    peer_certificate_ = certificate;
    peer_ = context;
  });
}

int Tls::ChooseCertificate(SSL* connection, int* /*alert*/, void* self) {
  const char* name = SSL_get_servername(connection, TLSEXT_NAMETYPE_host_name);
  if (name == nullptr || std::string_view(name) != kPeerServerName) return SSL_TLSEXT_ERR_OK;
  const Context peer = static_cast<Tls*>(self)->PeerContext();
  if (!peer) return SSL_TLSEXT_ERR_ALERT_FATAL;
  SSL_set_SSL_CTX(connection, peer.get());
  SSL_set_verify(connection, SSL_VERIFY_PEER | SSL_VERIFY_FAIL_IF_NO_PEER_CERT, nullptr);
  return SSL_TLSEXT_ERR_OK;
}

void Tls::AskForPeer(SSL* connection) {
  std::string name = kPeerServerName;
  SSL_set_tlsext_host_name(connection, name.data());
}

Caller Tls::Identify(SSL* connection) const {
  Caller caller;
  X509* certificate = SSL_get0_peer_certificate(connection);
  if (certificate == nullptr) return caller;
  const Context peer = PeerContext();
  caller.peer = peer && X509_cmp(certificate, SSL_CTX_get0_certificate(peer.get())) == 0;
  // A connection that asked for the peer certificate was checked against that, and never against the client CA.
  const bool pinned = SSL_CTX_get_verify_callback(SSL_get_SSL_CTX(connection)) != AcceptForNow;
  caller.verified = !pinned && SSL_get_verify_result(connection) == X509_V_OK;
  std::array<char, 256> name{};
  const int size =
      X509_NAME_get_text_by_NID(X509_get_subject_name(certificate), NID_commonName, name.data(), name.size());
  caller.name.assign(name.data(), std::max(size, 0));
  return caller;
}

Tls::Context Tls::ServerContext() const {
  const std::lock_guard lock(mutex_);
  return server_;
}

Tls::Context Tls::PeerContext() const {
  const std::lock_guard lock(mutex_);
  return peer_;
}

std::chrono::system_clock::time_point Tls::Expiry() const {
  const Context context = ServerContext();
  std::tm parts{};
  if (!context || ASN1_TIME_to_tm(X509_get0_notAfter(SSL_CTX_get0_certificate(context.get())), &parts) != 1) return {};
  return std::chrono::system_clock::from_time_t(std::min<std::time_t>(timegm(&parts), 9'000'000'000));
}

}  // namespace fedquota::webhook
