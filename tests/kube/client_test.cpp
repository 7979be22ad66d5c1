#include "kube/client.h"

#include <gmock/gmock.h>

#include <deque>
#include <nlohmann/json.hpp>

#include "base/text.h"
#include "kube/backoff.h"
#include "kube/reflector.h"
#include "tests/support/authority.h"
#include "tests/support/waiting.h"
#include "webhook/server.h"

namespace fedquota::test {
namespace {

using testing::HasSubstr;

TEST(Transport, TheServerIsVerifiedAndTheClientCertificatePresented) {
  const Authority authority;
  const Authority stranger;
  const ClientTls client = authority.Issue("admin");
  const auto call = [&](const std::string& certified_host, const std::string& ca, const std::string& server_name = "") {
    webhook::Tls tls(authority.ForServer(true, certified_host));
    tls.Reload().value();
    const auto echo = [](const auto& exchange) { exchange->Reply({200, exchange->request().caller.name}); };
    const auto server = webhook::Server::Listen({{"127.0.0.1", "0"}, &tls, echo}).value();
    kube::Config config;
    config.server = "https://127.0.0.1:" + std::to_string(server->port());
    config.server_name = server_name;
    config.ca.file = ca;
    config.certificate.file = client.certificate_file;
    config.key.file = client.key_file;
    const kube::Result<std::string> answer = kube::Client::Connect(config)->Send({"GET", "/"});
    return answer ? *answer : answer.error().message;
  };
  EXPECT_EQ(call("127.0.0.1", authority.file()), "admin");
  EXPECT_THAT(call("127.0.0.1", stranger.file()), HasSubstr("the TLS handshake failed"));
  EXPECT_THAT(call("127.0.0.1", ""), HasSubstr("the TLS handshake failed"));
  EXPECT_THAT(call("api.example.com", authority.file()), HasSubstr("the TLS handshake failed"));
  EXPECT_EQ(call("api.example.com", authority.file(), "api.example.com"), "admin");
}

TEST(Paths, NamesStayNames) {
  EXPECT_EQ((kube::Resource{"apps", "v1", "deployments"}.Path("..", "a/b?c")),
            "/apis/apps/v1/namespaces/%2E%2E/deployments/a%2Fb%3Fc");
}

TEST(Backoff, ItGrowsToACeilingAndHonoursRetryAfter) {
  kube::Backoff backoff;
  EXPECT_LE(backoff.Next({}), 100ms);
  for (int i = 0; i < 10; ++i) backoff.Next({});
  EXPECT_THAT(backoff.Next({}), testing::AllOf(testing::Ge(2s), testing::Le(4s)));
  EXPECT_EQ(backoff.Next({"", 429, 9s}), 9s);
}

// Answers that a real API server cannot be made to give on cue. When they run out, it asks for a stop.
class ScriptedServer final : public kube::Transport {
 public:
  struct Reply final : kube::Stream {
    Reply(int status, std::deque<std::string> pieces) : status(status), pieces(std::move(pieces)) {}
    int code() const override { return status; }
    std::chrono::seconds retry_after() const override { return 0s; }
    kube::Result<Status> Read(std::string& into, Duration /*patience*/) override {
      if (pieces.empty()) return Status::kEnd;
      into += pieces.front();
      pieces.pop_front();
      return Status::kData;
    }

    int status;
    std::deque<std::string> pieces;
  };

  kube::Result<std::unique_ptr<kube::Stream>> Open(const kube::Request& request,
                                                   const std::stop_token& /*stop*/) override {
    if (paths.size() == replies.size()) {
      stop.request_stop();
      return kube::Failure("stopped");
    }
    paths.push_back(request.path.substr(0, request.path.find("&timeout")).substr(request.path.find('?')));
    return std::make_unique<Reply>(replies[paths.size() - 1]);
  }

  std::vector<Reply> replies;
  std::vector<std::string> paths;
  std::stop_source stop;
};

class Transcript final : public kube::WatchSink {
 public:
  void WillList() override {}
  void BeginList() override { text += "begin "; }
  kube::Result<> Listed(kube::Texts items) override {
    text += '[' + Join({items.begin(), items.end()}, ",") + "] ";
    return {};
  }
  void EndList(const std::string& version) override { text += "end@" + version + ' '; }
  kube::Result<> Changed(kube::Change change, std::string_view /*object*/, const std::string& version) override {
    text += std::array{"updated@", "deleted@", "bookmark@"}[static_cast<int>(change)] + version + ' ';
    return {};
  }
  void Flush() override {}
  void CaughtUp() override {}
  void Watching() override {}
  bool CatchingUp() override { return false; }
  // Discovery confirms only the first.
  bool NotFound() override {
    text += text.empty() ? "absent " : "";
    return text == "absent ";
  }
  void Failed(const kube::Error& error) override { text += "failed:" + std::to_string(error.code) + ' '; }
  bool WantsList() override { return false; }

  std::string text;
};

std::string Page(const std::string& items, const std::string& token, const std::string& version) {
  return R"({"items": )" + items + R"(, "metadata": {"continue": ")" + token + R"(", "resourceVersion": ")" + version +
         "\"}}";
}

std::string Event(const std::string& type, const std::string& version) {
  return R"({"type": ")" + type + R"(", "object": {"metadata": {"resourceVersion": ")" + version + "\"}}}\n";
}

TEST(Reflector, ItListsWatchesResumesAndListsAgainAsTheServerRequires) {
  const auto server = std::make_shared<ScriptedServer>();
  const std::string split = Event("MODIFIED", "8");
  server->replies = {
      {404, {}},
      {429, {}},
      {200, {Page("[1]", "a+b", "5")}},
      {410, {}},
      {200, {Page("[]", "c", "6")}},
      {200, {Page("[2]", "", "6")}},
      {200, {Event("ADDED", "7") + split.substr(0, 9), split.substr(9), Event("BOOKMARK", "9"), "{\"type\": \"cut"}},
      {401, {}},
      {404, {}},
      {200, {Event("DELETED", "10"), "not JSON\n"}},
      {200,
       {R"({"type": "ERROR", "object": {"code": 410}})"
        "\n"}},
      {200, {Page("[]", "", "20")}}};
  Transcript sink;
  kube::Reflect(kube::Client(server).Until(server->stop.get_token()),
                {.resource = {"", "v1", "pods"}, .absent_retry = 1ms}, "", sink);
  EXPECT_EQ(
      sink.text,
      "absent begin [1] failed:410 begin [] [2] end@6 updated@7 updated@8 bookmark@9 failed:404 deleted@10 failed:0 "
      "failed:410 begin [] end@20 ");
  const std::string list = "?limit=250";
  const std::string watch = "?watch=true&allowWatchBookmarks=true&resourceVersion=";
  EXPECT_EQ(server->paths,
            (std::vector<std::string>{list, list, list, list + "&continue=a%2Bb", list, list + "&continue=c",
                                      watch + "6", watch + "9", watch + "9", watch + "9", watch + "10", list}));
}

}  // namespace
}  // namespace fedquota::test
