#include "tests/bench/load.h"

#include <poll.h>

#include <algorithm>
#include <atomic>
#include <cmath>
#include <list>
#include <stdexcept>
#include <thread>

#include "base/text.h"

namespace fedquota::bench {

double SecondsSince(Clock::time_point start) { return std::chrono::duration<double>(Clock::now() - start).count(); }

double Percentile(std::vector<double> samples, double percent) {
  if (samples.empty()) throw std::runtime_error("a measurement has no samples");
  std::sort(samples.begin(), samples.end());
  const auto rank = static_cast<size_t>(std::ceil(percent / 100 * static_cast<double>(samples.size())));
  return samples[std::max<size_t>(rank, 1) - 1];
}

Connection::Connection(Endpoint endpoint) : endpoint_(std::move(endpoint)) { Connect(); }

void Connection::Connect() {
  socket_ = endpoint_.tls ? test::Socket::ConnectTls(endpoint_.port) : test::Socket::Connect(endpoint_.port);
  unread_.clear();
}

bool Connection::ReadUntil(std::string_view end, std::string& text) {
  size_t at = 0;
  while ((at = unread_.find(end)) == std::string::npos) {
    const std::string more = socket_.Receive();
    if (more.empty()) return false;
    unread_ += more;
  }
  text = unread_.substr(0, at);
  unread_.erase(0, at + end.size());
  return true;
}

bool Connection::ReadBody(size_t size) {
  while (unread_.size() < size) {
    body_ += unread_;
    size -= unread_.size();
    unread_ = socket_.Receive();
    if (unread_.empty()) return false;
  }
  body_.append(unread_, 0, size);
  unread_.erase(0, size);
  return true;
}

int Connection::ReadAnswer() {
  constexpr std::string_view kLength = "content-length:";
  std::string head;
  body_.clear();
  if (!ReadUntil("\r\n\r\n", head)) return 0;
  if (const size_t at = Lowercase(head).find(kLength); at != std::string::npos) {
    return ReadBody(std::stoul(head.substr(at + kLength.size()))) ? test::StatusOf(head) : 0;
  }
  for (std::string line; ReadUntil("\r\n", line);) {
    const size_t chunk = std::stoul(line, nullptr, 16);
    if (!ReadBody(chunk) || !ReadUntil("\r\n", line)) break;
    if (chunk == 0) return test::StatusOf(head);
  }
  return 0;
}

int Connection::Call(const char* method, const std::string& path, const std::string& body) {
  if (!socket_) Connect();
  std::string request = method + (' ' + path) + " HTTP/1.1\r\nHost: 127.0.0.1\r\nUser-Agent: bench\r\n";
  if (!endpoint_.token.empty()) request += "Authorization: Bearer " + endpoint_.token + "\r\n";
  request += "Content-Type: application/json\r\nContent-Length: " + std::to_string(body.size()) + "\r\n\r\n";
  const int status = socket_.Send(request += body) ? ReadAnswer() : 0;
  if (status == 0) socket_ = {};
  return status;
}

bool Connection::Admits(const std::string& review) {
  return Call("POST", "/validate", review) == 200 && body_.find(R"("allowed":true)") != std::string::npos;
}

bool Connection::Creates(const std::string& ns, const std::string& binding) {
  return Call("POST", "/apis/work.karmada.io/v1alpha2/namespaces/" + ns + "/resourcebindings", binding) == 201;
}

size_t Connection::Download(const std::string& path) {
  constexpr std::string_view kContinue = R"("continue":")";
  size_t bytes = 0;
  std::string token;
  do {
    // The page size of kubectl and client-go.
    if (Call("GET", path + "?limit=500" + (token.empty() ? "" : "&continue=" + token)) != 200) {
      throw std::runtime_error("cannot list " + path + ": " + body_);
    }
    bytes += body_.size();
    // A custom resource's list has its metadata after the items.
    const size_t at = body_.rfind(kContinue);
    const size_t first = at + kContinue.size();
    token = at == std::string::npos ? "" : body_.substr(first, body_.find('"', first) - first);
  } while (!token.empty());
  return bytes;
}

Watcher::Watcher(const Endpoint& api, const std::string& path) {
  const test::Socket socket = test::Socket::ConnectTls(api.port);
  socket.Send("GET " + path + "?watch=true HTTP/1.1\r\nHost: 127.0.0.1\r\nAuthorization: Bearer " + api.token +
              "\r\n\r\n");
  if (test::StatusOf(socket.Receive()) != 200) throw std::runtime_error("cannot watch " + path);
  thread_ = std::jthread([this, socket](const std::stop_token& stop) {
    for (pollfd wanted{socket.descriptor(), POLLIN, 0}; !stop.stop_requested();) {
      if (poll(&wanted, 1, 500) <= 0) continue;
      const size_t size = socket.Receive().size();
      if (size == 0) return;
      bytes_ += size;
    }
  });
}

void TimeEach(Connection& connection, int count, const Call& call, std::vector<double>& seconds) {
  for (int i = 0; i < count; ++i) {
    const Clock::time_point start = Clock::now();
    if (!call(connection, i)) throw std::runtime_error("a timed request failed: " + connection.body());
    seconds.push_back(SecondsSince(start));
  }
}

Burst RunBurst(const Endpoint& endpoint, int clients, int count, std::chrono::seconds limit, const Call& call) {
  std::list<Connection> connections;
  for (int i = 0; i < clients; ++i) connections.emplace_back(endpoint);
  std::atomic<int> next = 0;
  std::atomic<int> succeeded = 0;
  std::atomic<int> failed = 0;
  const Clock::time_point start = Clock::now();
  std::list<std::jthread> threads;
  for (Connection& connection : connections) {
    threads.emplace_back([&, own = &connection] {
      for (int i = next++; i < count && Clock::now() - start < limit; i = next++)
        ++(call(*own, i) ? succeeded : failed);
    });
  }
  threads.clear();
  return {succeeded, failed, SecondsSince(start)};
}

}  // namespace fedquota::bench
