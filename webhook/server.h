#pragma once

#include <cstdint>
#include <memory>

#include "webhook/http.h"

namespace fedquota::webhook {

struct ServerLimits {
  size_t body_bytes = size_t{10} << 20U;  // a review of the largest object is about 8 MiB
  size_t header_bytes = size_t{16} << 10U;
  // Of all bodies in memory. Past it, only small ones are read.
  size_t buffered_bytes = size_t{128} << 20U;
  // Past it, the connection that has waited longest for its caller is closed.
  size_t connections = 2048;
  // For the handshake, for the headers, for the body and for the reply, each.
  Duration io_timeout = std::chrono::seconds(10);
  // Longer than the API server's 90 s, so that it is the one to close.
  Duration idle_timeout = std::chrono::seconds(150);
};

struct ServerOptions {
  Address address;
  const Tls* tls = nullptr;  // null for plain HTTP
  Handler handler;
  // Told the status of each request that is refused before it reaches the handler.
  std::function<void(int status)> on_refusal{};
  int threads = 1;
  ServerLimits limits{};
  // With `tls`: a caller may also speak plain HTTP, and needs no certificate.
  bool also_plain = false;
};

// HTTP/1.1 with keep-alive. No thread ever waits for a caller, so slow ones delay nobody else.
class Server {
 public:
  static Result<std::unique_ptr<Server>> Listen(ServerOptions options);
  virtual ~Server() = default;

  virtual uint16_t port() const = 0;
  virtual size_t connections() const = 0;
  // While it is off, each reply asks its caller to close the connection.
  virtual void SetKeepAlive(bool keep_alive) = 0;
  // Stops accepting, and waits up to `patience` for the requests under way.
  virtual void Drain(Duration patience) = 0;
};

}  // namespace fedquota::webhook
