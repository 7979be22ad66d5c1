#pragma once

#include <atomic>
#include <chrono>
#include <functional>
#include <list>
#include <mutex>
#include <string>
#include <thread>
#include <vector>

#include "tests/support/process.h"
#include "tests/support/socket.h"

namespace fedquota::test {

// Passes TCP connections on loopback to its backends in turn, as a Service does, and fails as a network does.
class Relay {
 public:
  // A request, and its response if one came.
  struct Exchanged {
    int backend = 0;
    std::chrono::steady_clock::time_point began{};
    std::string request{};
    std::string response{};
    bool caller_left = false;  // before the whole response had come
  };

  // Makes it end TLS, so that it sees the requests.
  struct Inspection {
    std::string certificate_file;
    std::string key_file;
    // Sees each piece that a caller sends, and returns whether to pass it on. If not, the connection ends.
    std::function<bool(const std::string& bytes, const Socket& caller, const std::stop_token& stop)> pass;
    bool backends_have_tls = true;
    // Told of each exchange, before its caller has the whole answer. Responses must have a Content-Length.
    std::function<void(const Exchanged&)> exchanged{};
  };

  explicit Relay(std::vector<int> backends) : Relay(std::move(backends), Inspection()) {}
  Relay(std::vector<int> backends, Inspection inspection);

  int port() const { return port_; }
  // For new connections. With none, they are closed at once.
  void SetBackends(std::vector<int> backends);
  // Closes the present connections.
  void Cut() { ++cuts_; }
  // The present connections stay open and carry nothing more.
  void Silence() { ++silences_; }

 private:
  struct Link {
    std::atomic<bool> done = false;
    std::jthread thread;
  };

  void Accept(const std::stop_token& stop);
  void Record(bool of_request, const std::string& bytes, Exchanged& exchange) const;
  void Carry(const Socket& near, const Socket& far, Exchanged& exchange, const std::stop_token& stop) const;

  const Inspection inspection_;
  const int port_ = FreePort();
  const Socket listener_ = Socket::Listen(port_);
  std::mutex mutex_;  // guards backends_
  std::vector<int> backends_;
  std::atomic<int> cuts_ = 0;
  std::atomic<int> silences_ = 0;
  std::list<Link> links_;
  std::jthread acceptor_;
};

}  // namespace fedquota::test
