#pragma once

#include <functional>
#include <memory>
#include <string>

#include "webhook/http.h"

namespace fedquota::webhook {

// Sends reviews to another replica, over kept connections on which both ends prove that they have the peer key.
class Forwarder {
 public:
  using Done = std::function<void(Result<Response>)>;

  // `tls` must outlive it.
  static std::unique_ptr<Forwarder> Start(const Tls& tls);
  virtual ~Forwarder() = default;

  // Any thread may call it. `done` runs on the forwarder's thread, within `timeout`.
  virtual void Post(const std::string& address, const std::string& target, const std::string& body, Duration timeout,
                    Done done) = 0;
};

}  // namespace fedquota::webhook
