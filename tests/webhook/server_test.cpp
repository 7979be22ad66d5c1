#include "webhook/server.h"

#include <gmock/gmock.h>
#include <openssl/ssl.h>
#include <sys/resource.h>

#include "tests/support/authority.h"
#include "tests/support/waiting.h"

namespace fedquota::test {
namespace {

using testing::HasSubstr;

class Server : public testing::Test {
 protected:
  void Listen(const webhook::ServerLimits& limits = {}) {
    tls_.Reload().value();
    const auto echo = [](const auto& exchange) {
      exchange->Reply({200, exchange->request().path + ' ' + exchange->request().body.substr(0, 9)});
    };
    server_ = webhook::Server::Listen({{"127.0.0.1", "0"}, &tls_, echo, nullptr, 2, limits}).value();
  }
  Socket Connect(const ClientTls& tls = {}) const { return Socket::ConnectTls(server_->port(), tls); }
  Socket Sent(const std::string& bytes) const {
    Socket socket = Connect();
    socket.Send(bytes);
    return socket;
  }

  Authority authority_;
  webhook::Tls tls_{authority_.ForServer(false)};
  std::unique_ptr<webhook::Server> server_;
};

TEST_F(Server, AConnectionIsKeptForRequestsOfAnyFraming) {
  Listen();
  const Socket socket = Connect();
  EXPECT_EQ(BodyOf(socket.Post("/a?timeout=10s", "one")), "/a one");
  socket.Send("POST /b HTTP/1.1\r\nTransfer-Encoding: chunked\r\n\r\n2\r\ntw\r\n1\r\no\r\n0\r\n\r\n");
  EXPECT_EQ(BodyOf(socket.ReceiveMessage()), "/b two");
  socket.Send("POST /c HTTP/1.1\r\nExpect: 100-continue\r\nContent-Length: 5\r\n\r\n");
  EXPECT_EQ(StatusOf(socket.ReceiveMessage()), 100);
  socket.Send("three");
  EXPECT_EQ(BodyOf(socket.ReceiveMessage()), "/c three");
  EXPECT_EQ(StatusOf(socket.Post("/large", std::string(8 << 20, 'x'))), 200);
  server_->SetKeepAlive(false);
  EXPECT_THAT(socket.Post("/last", ""), HasSubstr("Connection: close"));
}

TEST_F(Server, WhatIsPastALimitIsRefusedWithoutWaitingForTheRest) {
  Listen({.body_bytes = 1000});
  EXPECT_THAT(Sent("POST / HTTP/1.1\r\nContent-Length: 300000000\r\n\r\n").ReceiveMessage(),
              HasSubstr("413 Payload Too Large"));
  EXPECT_THAT(Sent("POST / HTTP/1.1\r\nContent-Length: 1001\r\n\r\nx").ReceiveMessage(),
              HasSubstr("larger than 1000 bytes"));
  EXPECT_EQ(StatusOf(Sent("POST / HTTP/1.1\r\nTransfer-Encoding: chunked\r\n\r\nFFFF\r\nx").ReceiveMessage()), 413);
  EXPECT_EQ(StatusOf(Sent("POST / HTTP/1.1\r\nX: " + std::string(40000, 'x')).ReceiveMessage()), 431);
  std::string many_headers = "POST / HTTP/1.1\r\n";
  for (int i = 0; i < 20000; ++i) many_headers += "X: y\r\n";
  EXPECT_EQ(StatusOf(Sent(many_headers).ReceiveMessage()), 431);
  EXPECT_EQ(StatusOf(Sent("\x01\x02 nonsense\r\n\r\n").ReceiveMessage()), 400);
}

TEST_F(Server, LargeBodiesShareABudgetThatSmallOnesDoNotNeed) {
  Listen({.buffered_bytes = 1 << 20});
  const std::string half_sent = "POST / HTTP/1.1\r\nContent-Length: 900000\r\n\r\n" + std::string(800000, 'x');
  const Socket first = Sent(half_sent);
  EXPECT_SOON_EQ(StatusOf(Connect().Post("/", std::string(500000, 'x'))), 429);
  EXPECT_EQ(StatusOf(Connect().Post("/", "small")), 200);
}

TEST_F(Server, ACallerThatStallsIsDropped) {
  Listen({.io_timeout = 300ms, .idle_timeout = 600ms});
  for (const Socket& stalled : {Socket::Connect(server_->port()), Connect(), Sent("POST / HT"),
                                Sent("POST / HTTP/1.1\r\nContent-Length: 9\r\n\r\nx")}) {
    EXPECT_TRUE(stalled.Closes(20s));
  }
}

TEST_F(Server, AThousandIdleOrHalfSentConnectionsKeepNobodyOut) {
  rlimit files{};
  getrlimit(RLIMIT_NOFILE, &files);
  files.rlim_cur = files.rlim_max;
  setrlimit(RLIMIT_NOFILE, &files);
  // Nothing times out during the test, so a server that waited for any of them would never answer.
  Listen({.connections = 600, .io_timeout = 10min, .idle_timeout = 10min});
  std::vector<Socket> idle;
  for (int i = 0; i < 1000; ++i)
    idle.push_back(i % 10 == 0 ? Sent("POST / HTTP/1.1\r\nContent-Le") : Socket::Connect(server_->port()));
  EXPECT_EQ(StatusOf(Connect().Post("/", "review")), 200);
  EXPECT_TRUE(idle.front().Closes(20s)) << "the oldest makes room";
  EXPECT_SOON_EQ(server_->connections() <= 600, true);
}

TEST_F(Server, TlsIsAtLeastVersion12) {
  Listen();
  EXPECT_FALSE(Connect({.max_version = TLS1_1_VERSION}));
  EXPECT_TRUE(Connect({.max_version = TLS1_2_VERSION}));
}

TEST_F(Server, ABusyAddressAndAMismatchedKeyAreNamed) {
  Listen();
  const std::string port = std::to_string(server_->port());
  EXPECT_THAT(webhook::Server::Listen({{"127.0.0.1", port}, nullptr, nullptr}).error(),
              HasSubstr(port + ": Address already in use"));
  webhook::Tls mismatched({authority_.Issue("a").certificate_file, authority_.Issue("b").key_file, ""});
  EXPECT_THAT(mismatched.Reload().error(), HasSubstr("the key does not match"));
}

}  // namespace
}  // namespace fedquota::test
