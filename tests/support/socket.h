#pragma once

#include <chrono>
#include <memory>
#include <string>
#include <string_view>

struct ssl_st;

namespace fedquota::test {

struct ClientTls {
  std::string certificate_file{};
  std::string key_file{};
  std::string server_name{};
  int max_version = 0;
};

// A blocking TCP socket on loopback, for what an HTTP library would not send.
class Socket {
 public:
  // These give a socket that is false on failure.
  static Socket Listen(int port);
  static Socket Connect(int port);
  // ConnectTls does not verify the server.
  static Socket ConnectTls(int port, const ClientTls& tls = {});
  Socket Accept(std::chrono::milliseconds patience) const;
  // An accepted socket, after a handshake as the server.
  Socket ServeTls(const std::string& certificate_file, const std::string& key_file) const;

  explicit operator bool() const { return descriptor_ != nullptr; }
  int descriptor() const { return *descriptor_; }

  bool Send(std::string_view bytes) const;
  // Empty at the end, or after ten seconds of nothing.
  std::string Receive() const;
  // Returns the next HTTP message, whose body must have a Content-Length, or what came before the end.
  std::string ReceiveMessage() const;
  std::string Post(const std::string& path, const std::string& body) const;
  // Whether the other end closes it within that time.
  bool Closes(std::chrono::milliseconds patience) const;
  std::string ServerName() const;

 private:
  static Socket Own(int descriptor);

  std::shared_ptr<const int> descriptor_;
  std::shared_ptr<ssl_st> tls_;
};

// Of an HTTP response, or 0 for anything else.
int StatusOf(const std::string& message);
std::string BodyOf(const std::string& message);

}  // namespace fedquota::test
