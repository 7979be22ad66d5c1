#pragma once

#include <chrono>
#include <memory>
#include <mutex>
#include <string>

#include "base/result.h"

struct ssl_ctx_st;
struct ssl_st;

namespace fedquota::webhook {

// Who is at the other end of a connection.
struct Caller {
  bool peer = false;      // another replica
  bool verified = false;  // has a certificate from the client CA
  std::string name;       // the common name in the caller's certificate
};

// The server's certificates, which can be replaced while it runs. Any thread may call it.
class Tls {
 public:
  struct Files {
    std::string certificate;
    std::string key;
    std::string client_ca;  // if set, callers need a certificate from it
  };
  using Context = std::shared_ptr<ssl_ctx_st>;

  explicit Tls(Files files) : files_(std::move(files)) {}

  // Reads the files if they have changed, and returns whether they had. On an error the last good ones stay.
  Result<bool> Reload();
  // The key pair, in PEM, that replicas present to each other and accept from each other.
  Result<> SetPeerKey(const std::string& certificate, const std::string& key);

  // Null until there are certificates.
  Context ServerContext() const;
  Context PeerContext() const;
  // Makes a connection made from PeerContext ask for the peer certificate.
  static void AskForPeer(ssl_st* connection);
  Caller Identify(ssl_st* connection) const;

  bool checks_clients() const { return !files_.client_ca.empty(); }
  std::chrono::system_clock::time_point Expiry() const;

 private:
  static int ChooseCertificate(ssl_st* connection, int* alert, void* self);

  const Files files_;
  mutable std::mutex mutex_;  // guards everything below
  std::string loaded_;        // the files' text
  Context server_;
  std::string peer_certificate_;
  Context peer_;
};

}  // namespace fedquota::webhook
