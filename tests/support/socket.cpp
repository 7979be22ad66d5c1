#include "tests/support/socket.h"

#include <arpa/inet.h>
#include <netinet/tcp.h>
#include <openssl/ssl.h>
#include <poll.h>
#include <unistd.h>

#include <array>

#include "base/text.h"

namespace fedquota::test {
namespace {

sockaddr_in Loopback(int port) { return {AF_INET, htons(port), {htonl(INADDR_LOOPBACK)}, {}}; }

bool Readable(int descriptor, std::chrono::milliseconds patience) {
  pollfd wanted{descriptor, POLLIN, 0};
  return poll(&wanted, 1, static_cast<int>(patience.count())) > 0;
}

}  // namespace

Socket Socket::Own(int descriptor) {
  Socket owner;
  if (descriptor < 0) return owner;
  const int on = 1;
  const timeval patience{10, 0};
  setsockopt(descriptor, SOL_SOCKET, SO_REUSEADDR, &on, sizeof on);
  setsockopt(descriptor, IPPROTO_TCP, TCP_NODELAY, &on, sizeof on);
  setsockopt(descriptor, SOL_SOCKET, SO_RCVTIMEO, &patience, sizeof patience);
  setsockopt(descriptor, SOL_SOCKET, SO_SNDTIMEO, &patience, sizeof patience);
  owner.descriptor_.reset(new int(descriptor), [](const int* owned) {
    close(*owned);
    delete owned;
  });
  return owner;
}

Socket Socket::Listen(int port) {
  const Socket listener = Own(socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0));
  const sockaddr_in address = Loopback(port);
  const bool bound =
      listener && bind(listener.descriptor(), reinterpret_cast<const sockaddr*>(&address), sizeof address) == 0;
  return bound && listen(listener.descriptor(), SOMAXCONN) == 0 ? listener : Socket();
}

Socket Socket::Connect(int port) {
  const Socket client = Own(socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0));
  const sockaddr_in address = Loopback(port);
  return client && connect(client.descriptor(), reinterpret_cast<const sockaddr*>(&address), sizeof address) == 0
             ? client
             : Socket();
}

Socket Socket::ConnectTls(int port, const ClientTls& tls) {
  Socket client = Connect(port);
  if (!client) return client;
  const std::unique_ptr<SSL_CTX, decltype(&SSL_CTX_free)> context(SSL_CTX_new(TLS_client_method()), SSL_CTX_free);
  SSL_CTX_set_security_level(context.get(), 0);
  SSL_CTX_set_min_proto_version(context.get(), TLS1_VERSION);
  SSL_CTX_set_max_proto_version(context.get(), tls.max_version);
  if (!tls.certificate_file.empty()) {
    SSL_CTX_use_certificate_chain_file(context.get(), tls.certificate_file.c_str());
    SSL_CTX_use_PrivateKey_file(context.get(), tls.key_file.c_str(), SSL_FILETYPE_PEM);
  }
  client.tls_.reset(SSL_new(context.get()), SSL_free);
  std::string name = tls.server_name;
  if (!name.empty()) SSL_set_tlsext_host_name(client.tls_.get(), name.data());
  SSL_set_fd(client.tls_.get(), client.descriptor());
  return SSL_connect(client.tls_.get()) == 1 ? client : Socket();
}

Socket Socket::Accept(std::chrono::milliseconds patience) const {
  return Own(Readable(descriptor(), patience) ? accept4(descriptor(), nullptr, nullptr, SOCK_CLOEXEC) : -1);
}

Socket Socket::ServeTls(const std::string& certificate_file, const std::string& key_file) const {
  const std::unique_ptr<SSL_CTX, decltype(&SSL_CTX_free)> context(SSL_CTX_new(TLS_server_method()), SSL_CTX_free);
  SSL_CTX_use_certificate_chain_file(context.get(), certificate_file.c_str());
  SSL_CTX_use_PrivateKey_file(context.get(), key_file.c_str(), SSL_FILETYPE_PEM);
  Socket server = *this;
  server.tls_.reset(SSL_new(context.get()), SSL_free);
  SSL_set_fd(server.tls_.get(), descriptor());
  return SSL_accept(server.tls_.get()) == 1 ? server : Socket();
}

bool Socket::Send(std::string_view bytes) const {
  while (*this && !bytes.empty()) {
    const ssize_t sent = tls_ ? SSL_write(tls_.get(), bytes.data(), static_cast<int>(bytes.size()))
                              : send(descriptor(), bytes.data(), bytes.size(), MSG_NOSIGNAL);
    if (sent <= 0) break;
    bytes.remove_prefix(sent);
  }
  return bytes.empty();
}

std::string Socket::Receive() const {
  if (!*this) return "";
  thread_local std::array<char, 65536> block;
  const ssize_t size =
      tls_ ? SSL_read(tls_.get(), block.data(), block.size()) : recv(descriptor(), block.data(), block.size(), 0);
  return {block.data(), static_cast<size_t>(std::max<ssize_t>(size, 0))};
}

std::string Socket::ReceiveMessage() const {
  constexpr std::string_view kLength = "content-length:";
  std::string message;
  for (size_t whole = SIZE_MAX; message.size() < whole;) {
    const std::string more = Receive();
    if (more.empty()) break;
    message += more;
    const size_t end = message.find("\r\n\r\n");
    if (end == std::string::npos || whole != SIZE_MAX) continue;
    const size_t length = Lowercase(message.substr(0, end)).find(kLength);
    whole = end + 4 + (length == std::string::npos ? 0 : std::stoul(message.substr(length + kLength.size(), 20)));
  }
  return message;
}

std::string Socket::Post(const std::string& path, const std::string& body) const {
  Send("POST " + path + " HTTP/1.1\r\nHost: test\r\nContent-Length: " + std::to_string(body.size()) + "\r\n\r\n" +
       body);
  return ReceiveMessage();
}

bool Socket::Closes(std::chrono::milliseconds patience) const {
  return Readable(descriptor(), patience) && Receive().empty();
}

std::string Socket::ServerName() const {
  std::array<char, 128> name{};
  X509_NAME_get_text_by_NID(X509_get_subject_name(SSL_get0_peer_certificate(tls_.get())), NID_commonName, name.data(),
                            name.size());
  return name.data();
}

int StatusOf(const std::string& message) {
  return message.starts_with("HTTP/1.") ? std::stoi(message.substr(9, 3)) : 0;
}

std::string BodyOf(const std::string& message) {
  const size_t end = message.find("\r\n\r\n");
  return end == std::string::npos ? "" : message.substr(end + 4);
}

}  // namespace fedquota::test
