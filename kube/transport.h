#pragma once

#include <chrono>
#include <memory>
#include <stop_token>
#include <string>

#include "base/time.h"
#include "kube/config.h"

namespace fedquota::kube {

struct Request {
  std::string method;
  std::string path;  // with its query, escaped
  std::string body{};
  std::string content_type = "application/json";
  std::string accept = "application/json";
  // For the whole of a request, or for the headers of a stream.
  Duration timeout = std::chrono::seconds(30);
};

// A response whose headers have come. Destroying it early closes the connection.
class Stream {
 public:
  enum class Status { kData, kIdle, kEnd };

  virtual ~Stream() = default;
  virtual int code() const = 0;
  virtual std::chrono::seconds retry_after() const = 0;
  // Appends what has arrived, waiting up to `patience` for something to. A broken connection or a stop is an error.
  virtual Result<Status> Read(std::string& into, Duration patience) = 0;
};

// Authenticated HTTP to one API server, over connections that are kept and reused. Only this and ParseUrl know
// cpprestsdk. Any thread may call it.
class Transport {
 public:
  static Result<std::shared_ptr<Transport>> Connect(const Config& config);

  virtual ~Transport() = default;
  virtual Result<std::unique_ptr<Stream>> Open(const Request& request, const std::stop_token& stop) = 0;
};

// Prepares the HTTP library. Call it at the start of main, before any thread starts.
void InitializeTransport();

}  // namespace fedquota::kube
