// What goes over the wire for a Config, as a server or a proxy on loopback sees it.

#include <gmock/gmock.h>
#include <netdb.h>

#include <thread>

#include "base/base64.h"
#include "kube/client.h"
#include "kube/following.h"
#include "tests/kube/scoped_variable.h"
#include "tests/support/authority.h"
#include "tests/support/process.h"
#include "tests/support/waiting.h"
#include "webhook/server.h"

namespace fedquota::test {
namespace {

using testing::AllOf;
using testing::HasSubstr;
using testing::Not;
using testing::StartsWith;

// Which of the names that these tests use is in the first message of a TLS handshake.
std::string AnnouncedName(const Socket& plain) {
  std::string hello(4096, '\0');
  recv(plain.descriptor(), hello.data(), hello.size(), MSG_PEEK);
  for (const char* name : {"api.test", "127.0.0.1", "[::1]"}) {
    if (hello.find(name) != std::string::npos) return name;
  }
  return "";
}

// Answers each request with its text, after that of any CONNECT and the TLS server name. It passes nothing on.
class Mirror {
 public:
  enum class Role { kServer, kProxy, kRefusingProxy };

  explicit Mirror(webhook::Tls::Files files, Role role = Role::kServer) : files_(std::move(files)), role_(role) {}
  std::string address() const { return "127.0.0.1:" + std::to_string(port_); }

 private:
  void Answer(const Socket& plain) const {
    std::string seen;
    if (role_ != Role::kServer) {
      seen = plain.Receive();
      plain.Send(role_ == Role::kProxy ? "HTTP/1.1 200 OK\r\n\r\n" : "HTTP/1.1 407 Who\r\n\r\n");
    }
    seen += "name=" + AnnouncedName(plain) + '\n';
    const Socket secure = plain.ServeTls(files_.certificate, files_.key);
    if (!secure) return;
    seen += secure.Receive();
    secure.Send("HTTP/1.1 200 OK\r\nConnection: close\r\nContent-Length: " + std::to_string(seen.size()) + "\r\n\r\n" +
                seen);
  }

  const webhook::Tls::Files files_;
  const Role role_;
  const int port_ = FreePort();
  const Socket listener_ = Socket::Listen(port_);
  const std::jthread thread_{[this](const std::stop_token& stop) {
    while (!stop.stop_requested()) {
      if (const Socket plain = listener_.Accept(20ms)) Answer(plain);
    }
  }};
};

std::string Ask(const kube::Result<kube::Client>& client) {
  const kube::Result<std::string> answer = client.and_then([](const kube::Client& one) {
    return one.Send({"GET", "/api"});
  });
  return answer ? *answer : "failed: " + answer.error().message;
}

class Connection : public testing::Test {
 protected:
  kube::Config To(const std::string& address) const {
    kube::Config config;
    config.server = "https://" + address;
    config.ca.data = Slurp(authority_.file());
    return config;
  }
  static std::string Call(const kube::Config& config) { return Ask(kube::Client::Connect(config)); }

  Authority authority_;
};

TEST_F(Connection, TheAuthorityMayBeAnIntermediate) {
  const TempDir dir;
  const server::KeyPair root = server::Issue({"root", {}, 1h, true}, nullptr).value();
  const server::KeyPair middle = server::Issue({"middle", {}, 1h, true}, &root).value();
  const server::KeyPair sibling = server::Issue({"sibling", {}, 1h, true}, &root).value();
  const server::KeyPair leaf = server::Issue({"leaf", {"127.0.0.1"}, 1h}, &middle).value();
  const Mirror server({dir.Write("crt", leaf.certificate + middle.certificate), dir.Write("key", leaf.key), ""});
  kube::Config config = To(server.address());
  for (const server::KeyPair& trusted : {root, middle, leaf}) {
    config.ca.data = trusted.certificate;
    EXPECT_THAT(Call(config), HasSubstr("GET /api "));
  }
  config.ca.data = sibling.certificate;
  EXPECT_THAT(Call(config), HasSubstr("the TLS handshake failed"));
}

TEST_F(Connection, AlternativeNamesOverruleTheCommonNameUnlessNothingIsVerified) {
  const Mirror server(authority_.ForServer(false, "api.test"));
  kube::Config config = To(server.address());
  config.server_name = "api.test";
  EXPECT_THAT(Call(config), StartsWith("name=api.test\n"));
  config.server_name = ".test";
  EXPECT_THAT(Call(config), HasSubstr("tls-server-name is not valid"));
  config.server_name = "server";  // the common name
  EXPECT_THAT(Call(config), HasSubstr("the TLS handshake failed"));
  config.insecure = true;
  EXPECT_THAT(Call(config), HasSubstr("GET /api "));
}

TEST_F(Connection, TheServerMayHaveAPathButNoPassword) {
  const Mirror server(authority_.ForServer(false));
  EXPECT_THAT(Call(To(server.address() + "/clusters/one/?a=b")),
              AllOf(StartsWith("name=\nGET /clusters/one/api "), HasSubstr("Host:" + server.address())));
  EXPECT_EQ(Call(To("me:hunter2@" + server.address())), "failed: server must not hold a user or a password");
  EXPECT_EQ(Call(To("::1:1")), "failed: server is not a valid URL");
}

// As the HTTP library asks, which leaves out IPv6 on a machine that has no address of it but loopback.
bool ResolvesIpv6Loopback() {
  addrinfo wanted{};
  wanted.ai_flags = AI_ADDRCONFIG | AI_NUMERICHOST;
  addrinfo* found = nullptr;
  if (getaddrinfo("::1", nullptr, &wanted, &found) != 0) return false;
  freeaddrinfo(found);
  return true;
}

TEST_F(Connection, TheServerMayBeAnIpv6Address) {
  for (const auto& [certified, expected] : {std::pair{"::1", "reached"}, {"127.0.0.1", "the TLS handshake failed"}}) {
    webhook::Tls tls(authority_.ForServer(false, certified));
    tls.Reload().value();
    const auto reply = [](const auto& exchange) { exchange->Reply({200, "reached"}); };
    const auto server = webhook::Server::Listen({{"::1", "0"}, &tls, reply});
    if (!server || !ResolvesIpv6Loopback()) GTEST_SKIP() << "this machine has no IPv6";
    EXPECT_THAT(Call(To("[::1]:" + std::to_string((*server)->port()))), HasSubstr(expected));
  }
}

TEST_F(Connection, EachImpersonatedValueHasALineOfItsOwn) {
  const Mirror server(authority_.ForServer(false));
  kube::Config config = To(server.address());
  EXPECT_THAT(Call(config), AllOf(HasSubstr("GET /api "), Not(HasSubstr("Impersonate"))));
  config.as = {"ann", "7", {"a", "b, c"}, {{"x.test/k", {"1", "2"}}}};
  EXPECT_THAT(Call(config), HasSubstr("\r\nImpersonate-Extra-x.test%2Fk:1\r\nImpersonate-Extra-x.test%2Fk:2\r\n"
                                      "Impersonate-Group:a\r\nImpersonate-Group:b, c\r\n"
                                      "Impersonate-Uid:7\r\nImpersonate-User:ann\r\n"));
  config.as.groups = {"a\r\nHost: b"};
  EXPECT_THAT(Call(config), HasSubstr("Impersonate-Group has characters that cannot be sent"));
  config.as.user = " ";
  EXPECT_THAT(Call(config), HasSubstr("is blank"));
  config.as.user = "";
  EXPECT_THAT(Call(config), HasSubstr("need a user in --as or as"));
}

TEST_F(Connection, AProxyIsGivenItsPasswordAndTheServerIsNot) {
  const Mirror proxy(authority_.ForServer(false, "::1"), Mirror::Role::kProxy);
  kube::Config config = To("[::1]:1");
  config.proxy = "http://me:p%2Fw@d@" + proxy.address();
  const std::string seen = Call(config);
  ASSERT_THAT(seen, StartsWith("CONNECT [::1]:1 HTTP/1.1\r\n"));
  EXPECT_THAT(seen, HasSubstr("Proxy-Authorization: Basic " + ToBase64("me:p/w@d") + "\r\n\r\nname=\nGET /api "));
  EXPECT_THAT(seen.substr(seen.find("GET")), AllOf(HasSubstr("Host:[::1]:1\r\n"), Not(HasSubstr("Proxy-"))));
  config.server = "https://127.0.0.1:1";
  EXPECT_THAT(Call(config), HasSubstr("the TLS handshake failed"));
}

TEST_F(Connection, TheEnvironmentNamesAProxy) {
  const Mirror proxy(authority_.ForServer(false, "api.test"), Mirror::Role::kProxy);
  const ScopedVariable named("HTTPS_PROXY", proxy.address());
  const ScopedVariable exempt("NO_PROXY", "other.test");
  EXPECT_THAT(Call(To("api.test")), AllOf(StartsWith("CONNECT api.test:443 "), HasSubstr("name=api.test\nGET /api ")));
}

TEST_F(Connection, AProxysRefusalNamesTheSettingAndNotThePassword) {
  const Mirror proxy(authority_.ForServer(false), Mirror::Role::kRefusingProxy);
  kube::Config config = To("127.0.0.1:1");
  config.proxy = "http://me:hunter2@" + proxy.address();
  EXPECT_THAT(Call(config),
              AllOf(HasSubstr("through the proxy in proxy-url"), HasSubstr("407"), Not(HasSubstr("hunter2"))));
}

TEST_F(Connection, AChangedConfigIsFollowedAndABadOneLeavesTheLast) {
  const Mirror first(authority_.ForServer(false));
  const Mirror second(authority_.ForServer(false));
  kube::Result<kube::Config> config = kube::Failure("gone");
  EXPECT_EQ(Ask(kube::Client::Follow([&] { return config; })), "failed: gone");
  config = To(first.address());
  const kube::Client client(kube::FollowConfig([&] { return config; }, 0s).value());
  EXPECT_THAT(Ask(client), HasSubstr("Host:" + first.address()));
  config = To(second.address());
  config->token.data = "new";
  const auto is_second = AllOf(HasSubstr("Host:" + second.address()), HasSubstr("Bearer new"));
  EXPECT_THAT(Ask(client), is_second);
  config = kube::Failure("gone");
  EXPECT_THAT(Ask(client), is_second);
  config = To(first.address());
  config->ca.data = "not PEM";
  EXPECT_THAT(Ask(client), is_second);
  config = To(first.address());
  EXPECT_THAT(Ask(client), HasSubstr("Host:" + first.address()));
}

TEST_F(Connection, AConfigIsNotLoadedEarlyNorConnectedAgainWhileItIsTheSame) {
  const Mirror server(authority_.ForServer(false));
  const TempDir dir;
  kube::Config config = To(server.address());
  config.exec = {"v1", "sh", {"-c", R"(echo >>"$0"; echo '{"status": {"token": "t"}}')", dir / "runs"}, {}};
  for (const auto& [interval, expected] : {std::pair{1h, 1}, {0h, 3}}) {
    dir.Write("runs", "");
    int loads = 0;
    const auto load = [&] {
      ++loads;
      return config;
    };
    const kube::Client client(kube::FollowConfig(load, interval).value());
    for (int i = 0; i < 2; ++i) EXPECT_THAT(Ask(client), HasSubstr("Bearer t"));
    EXPECT_EQ(loads, expected);
    EXPECT_EQ(Slurp(dir / "runs"), "\n");
  }
}

}  // namespace
}  // namespace fedquota::test
