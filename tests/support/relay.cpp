#include "tests/support/relay.h"

#include <openssl/ssl.h>
#include <poll.h>

#include <array>
#include <utility>

#include "tests/support/waiting.h"

namespace fedquota::test {
namespace {

bool IsWhole(const std::string& response) {
  constexpr std::string_view kLength = "Content-Length: ";
  const size_t end = response.find("\r\n\r\n");
  return end != std::string::npos &&
         response.size() >= end + 4 + std::stoul(response.substr(response.find(kLength) + kLength.size(), 12));
}

}  // namespace

Relay::Relay(std::vector<int> backends, Inspection inspection)
    : inspection_(std::move(inspection)),
      backends_(std::move(backends)),
      acceptor_([this](const std::stop_token& stop) { Accept(stop); }) {}

void Relay::SetBackends(std::vector<int> backends) {
  const std::lock_guard lock(mutex_);
  backends_ = std::move(backends);
}

void Relay::Accept(const std::stop_token& stop) {
  for (size_t turn = 0; !stop.stop_requested();) {
    links_.remove_if([](const Link& link) { return link.done.load(); });
    Socket near = listener_.Accept(50ms);
    if (!near) continue;
    const std::lock_guard lock(mutex_);
    Socket far;
    int port = 0;
    for (size_t i = 0; i < backends_.size() && !far; ++i) {
      port = backends_[turn++ % backends_.size()];
      // TLS 1.3 sends tickets after the handshake, which would look like something to read.
      far = inspection_.pass && inspection_.backends_have_tls
                ? Socket::ConnectTls(port, {.max_version = TLS1_2_VERSION})
                : Socket::Connect(port);
    }
    if (!far) continue;
    Link& link = links_.emplace_back();
    link.thread = std::jthread([this, &link, near, far, port](const std::stop_token& own) mutable {
      if (inspection_.pass) near = near.ServeTls(inspection_.certificate_file, inspection_.key_file);
      Exchanged exchange{port};
      if (near) Carry(near, far, exchange, own);
      if (!exchange.request.empty()) inspection_.exchanged(exchange);
      near = {};
      far = {};
      link.done = true;
    });
  }
  for (Link& link : links_) link.thread.request_stop();
}

void Relay::Record(bool of_request, const std::string& bytes, Exchanged& exchange) const {
  if (exchange.request.empty()) exchange.began = std::chrono::steady_clock::now();
  (of_request ? exchange.request : exchange.response) += bytes;
  if (!of_request && IsWhole(exchange.response)) inspection_.exchanged(std::exchange(exchange, {exchange.backend}));
}

void Relay::Carry(const Socket& near, const Socket& far, Exchanged& exchange, const std::stop_token& stop) const {
  const int cuts = cuts_;
  const int silences = silences_;
  while (!stop.stop_requested() && cuts == cuts_) {
    std::array<pollfd, 2> ends = {{{near.descriptor(), POLLIN, 0}, {far.descriptor(), POLLIN, 0}}};
    poll(ends.data(), ends.size(), 50);
    if (silences != silences_) {
      std::this_thread::sleep_for(50ms);
      continue;
    }
    for (size_t i = 0; i < ends.size(); ++i) {
      if (ends[i].revents == 0) continue;
      const std::string bytes = (i == 0 ? near : far).Receive();
      exchange.caller_left = i == 0 && bytes.empty();
      if (bytes.empty() || (i == 0 && inspection_.pass && !inspection_.pass(bytes, near, stop))) return;
      if (inspection_.exchanged) Record(i == 0, bytes, exchange);
      if (!(i == 0 ? far : near).Send(bytes)) return;
    }
  }
}

}  // namespace fedquota::test
