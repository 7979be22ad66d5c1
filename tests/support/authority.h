#pragma once

#include "server/certificates/pki.h"
#include "tests/support/paths.h"
#include "tests/support/socket.h"
#include "webhook/tls.h"

namespace fedquota::test {

// A CA whose certificates are files.
class Authority {
 public:
  std::string file() const { return dir_.Write("ca.crt", pair_.certificate); }

  ClientTls Issue(const std::string& name, const std::string& host = "127.0.0.1") const {
    const server::KeyPair pair = server::Issue({name, {host}, std::chrono::hours(1)}, &pair_).value();
    return {dir_.Write(name + ".crt", pair.certificate), dir_.Write(name + ".key", pair.key)};
  }

  webhook::Tls::Files ForServer(bool checks_clients, const std::string& host = "127.0.0.1") const {
    const ClientTls issued = Issue("server", host);
    return {issued.certificate_file, issued.key_file, checks_clients ? file() : ""};
  }

 private:
  TempDir dir_;
  server::KeyPair pair_ = server::Issue({"test-ca", {}, std::chrono::hours(1), true}, nullptr).value();
};

}  // namespace fedquota::test
