#pragma once

#include <functional>
#include <memory>
#include <string>

#include "base/time.h"
#include "webhook/tls.h"

namespace fedquota::webhook {

struct Address {
  std::string host;  // empty means every interface
  std::string port;

  // "HOST:PORT", ":PORT" or "[::1]:PORT".
  static Result<Address> Parse(const std::string& text);
  bool IsLoopback() const;
};

struct Request {
  std::string method;
  std::string path;
  std::string query;
  std::string body;
  Caller caller;
  bool encrypted = false;
  std::string authorization{};  // the header
};

struct Response {
  int status = 200;
  std::string body;
  std::string content_type = "text/plain; charset=utf-8";
};

// An Exchange stands for a request until that request is answered. Any thread may use an Exchange.
class Exchange {
 public:
  virtual ~Exchange() = default;
  virtual const Request& request() const = 0;
  // Exactly once. The request is gone afterwards.
  virtual void Reply(Response response) = 0;
  // Runs `step` on a server thread after `delay`, without holding one meanwhile.
  virtual void After(Duration delay, std::function<void()> step) = 0;
};

using Handler = std::function<void(const std::shared_ptr<Exchange>&)>;

}  // namespace fedquota::webhook
