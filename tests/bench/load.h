#pragma once

#include <atomic>
#include <chrono>
#include <functional>
#include <string>
#include <thread>
#include <vector>

#include "tests/support/socket.h"

namespace fedquota::bench {

using Clock = std::chrono::steady_clock;

double SecondsSince(Clock::time_point start);
// The nearest rank. There must be a sample.
double Percentile(std::vector<double> samples, double percent);
inline double Median(std::vector<double> samples) { return Percentile(std::move(samples), 50); }

// A server on loopback.
struct Endpoint {
  int port = 0;
  std::string token{};
  bool tls = true;
};

// A Connection speaks HTTP/1.1 and is kept open. It parses no JSON, to leave the processor to what is measured.
class Connection {
 public:
  explicit Connection(Endpoint endpoint);

  // Returns the status, or 0 if the connection broke. The next call then makes a new one.
  int Call(const char* method, const std::string& path, const std::string& body = "");
  // Of the last answer.
  const std::string& body() const { return body_; }

  bool Admits(const std::string& review);
  bool Creates(const std::string& ns, const std::string& binding);
  // Reads every page of a list and drops it. Returns the bytes read.
  size_t Download(const std::string& path);

 private:
  void Connect();
  bool ReadUntil(std::string_view end, std::string& text);
  bool ReadBody(size_t size);
  int ReadAnswer();

  const Endpoint endpoint_;
  test::Socket socket_;
  std::string unread_;
  std::string body_;
};

// Keeps a watch open, and drops what it delivers.
class Watcher {
 public:
  Watcher(const Endpoint& api, const std::string& path);

  size_t bytes() const { return bytes_; }

 private:
  std::atomic<size_t> bytes_ = 0;
  std::jthread thread_;
};

// Makes the request with this index, and returns whether it succeeded.
using Call = std::function<bool(Connection& connection, int index)>;

// Appends the seconds that each of `count` calls took, one after another. A failure throws.
void TimeEach(Connection& connection, int count, const Call& call, std::vector<double>& seconds);

struct Burst {
  int succeeded = 0;
  int failed = 0;
  double seconds = 0;

  double Rate() const { return succeeded / seconds; }
};

// Shares `count` calls among `clients` connections, which are opened first. No call begins after `limit`.
Burst RunBurst(const Endpoint& endpoint, int clients, int count, std::chrono::seconds limit, const Call& call);

}  // namespace fedquota::bench
