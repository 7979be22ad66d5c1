#include "tests/bench/generating_server.h"

#include <poll.h>

#include <list>
#include <sstream>

#include "tests/bench/payloads.h"

namespace fedquota::bench {
namespace {

using std::chrono::milliseconds;

constexpr milliseconds kPoll{50};

std::string NamespaceName(int64_t index) { return "team-" + std::to_string(100'000 + index); }

bool Has(const std::string& request, std::string_view text) { return request.find(text) != std::string::npos; }

int Parameter(const std::string& request, const std::string& name, int fallback) {
  const size_t at = request.find(name + '=');
  return at == std::string::npos ? fallback : std::stoi(request.substr(at + name.size() + 1));
}

void AppendPage(std::string& body, const std::string& request, int total, const std::function<void(int)>& append) {
  const int first = Parameter(request, "continue", 0);
  const int end = std::min(total, first + Parameter(request, "limit", total));
  body += R"({"items":[)";
  for (int i = first; i < end; ++i) {
    if (i > first) body += ',';
    append(i);
  }
  body += R"(],"metadata":{"continue":")" + (end < total ? std::to_string(end) : "") + R"(","resourceVersion":")" +
          kListRevision + "\"}}";
}

}  // namespace

GeneratingServer::GeneratingServer(int bindings, int namespaces, Extra extra)
    : bindings_(bindings), namespaces_(namespaces), extra_(extra) {
  if (!listener_) throw std::runtime_error("the generating server cannot listen");
  dir_.Write(
      "kubeconfig",
      "{current-context: c, contexts: [{name: c, context: {cluster: c, user: u}}], users: [{name: u, user: {}}], "
      "clusters: [{name: c, cluster: {server: 'http://127.0.0.1:" +
          std::to_string(port_) + "'}}]}");
  acceptor_ = std::jthread([this](const std::stop_token& stop) { Accept(stop); });
}

std::string GeneratingServer::NamespaceOf(int binding) const {
  return NamespaceName(int64_t{binding} * namespaces_ / bindings_);
}

void GeneratingServer::AwaitQuiet() const {
  for (int seen = -1; seen != status_writes_;) {
    seen = status_writes_;
    std::this_thread::sleep_for(std::chrono::seconds(1));
  }
}

void GeneratingServer::Accept(const std::stop_token& stop) {
  std::list<std::jthread> sessions;
  while (!stop.stop_requested()) {
    if (const test::Socket socket = listener_.Accept(kPoll)) {
      sessions.emplace_back([this, socket, stop] { Serve(socket, stop); });
    }
  }
}

void GeneratingServer::Serve(const test::Socket& socket, const std::stop_token& stop) {
  std::string body;
  while (!stop.stop_requested()) {
    pollfd wanted{socket.descriptor(), POLLIN, 0};
    if (poll(&wanted, 1, 500) <= 0) continue;
    const std::string message = socket.ReceiveMessage();
    if (message.empty()) return;
    const std::string request = message.substr(0, message.find('\r'));
    if (Has(request, "watch=true")) {
      Watch(socket, request, stop);
      continue;
    }
    body.clear();
    const std::string status = Answer(request, body) ? "200 OK" : "404 Not Found";
    socket.Send("HTTP/1.1 " + status +
                "\r\nContent-Type: application/json\r\nContent-Length: " + std::to_string(body.size()) + "\r\n\r\n");
    socket.Send(body);
  }
}

void GeneratingServer::Watch(const test::Socket& socket, const std::string& request, const std::stop_token& stop) {
  const bool of_bindings = Has(request, "/resourcebindings?");
  const int expiries = expiries_;
  if (of_bindings) ++watches_begun_;
  socket.Send("HTTP/1.1 200 OK\r\nContent-Type: application/json\r\nTransfer-Encoding: chunked\r\n\r\n");
  const Clock::time_point end = Clock::now() + std::chrono::seconds(Parameter(request, "timeoutSeconds", 30));
  std::ostringstream rest;
  while (!stop.stop_requested() && Clock::now() < end && !socket.Closes(of_bindings ? kPoll : 10 * kPoll)) {
    if (!of_bindings || expiries == expiries_) continue;
    const std::string event = R"({"type":"ERROR","object":{"kind":"Status","code":410,"message":"too old"}})";
    rest << std::hex << event.size() + 1 << "\r\n" << event << "\n\r\n";
    break;
  }
  socket.Send(rest.str() + "0\r\n\r\n");
}

bool GeneratingServer::AnswerAsMember(const std::string& request, std::string& body) const {
  constexpr std::string_view kOwners = "GET /apis/apps/v1/namespaces/team-";
  if (request.starts_with("GET /api/v1/pods?")) {
    AppendPage(body, request, bindings_, [&](int index) { AppendStoredPod(body, NamespaceOf(index), index); });
  } else if (request.starts_with("GET /apis/apps/v1 ")) {
    body =
        R"({"resources":[{"name":"deployments","kind":"Deployment","namespaced":true},{"name":"replicasets","kind":"ReplicaSet","namespaced":true}]})";
  } else if (request.starts_with(kOwners)) {
    const int each = bindings_ / namespaces_ / kPodsInDeployment;
    const int first = (std::stoi(request.substr(kOwners.size())) - 100'000) * each;
    AppendPage(body, request, each,
               [&](int index) { body += OwnerOfPods(first + index, Has(request, "/replicasets")); });
  }
  return !body.empty();
}

bool GeneratingServer::Answer(const std::string& request, std::string& body) {
  if (extra_ == Extra::kIsMember && AnswerAsMember(request, body)) return true;
  if (request.starts_with("PATCH ")) {
    ++status_writes_;
    body = "{}";
  } else if (request.starts_with("GET /apis ")) {
    body = R"({"groups":[]})";
  } else if (request.starts_with("GET /api ") || request.starts_with("GET /api/v1 ")) {
    body = "{}";
  } else if (request.starts_with("GET /api/v1/namespaces?")) {
    AppendPage(body, request, 1, [&](int /*index*/) { body += R"({"metadata":{"name":"kube-system","uid":"made"}})"; });
  } else if (Has(request, "/resourcebindings?")) {
    if (!Has(request, "continue=")) ++lists_begun_;
    AppendPage(body, request, bindings_, [&](int index) {
      AppendStoredBinding(body, NamespaceOf(index), index);
      if (index + 1 == bindings_) ++lists_ended_;
    });
  } else if (Has(request, "/federatedresourcequotas?")) {
    AppendPage(body, request, namespaces_, [&](int index) {
      body += RoomyQuota(NamespaceName(index), extra_ == Extra::kCountsPods ? "count" : "off");
    });
  } else if (Has(request, "/works?") && has_works()) {
    AppendPage(body, request, bindings_, [&](int index) { AppendStoredWork(body, NamespaceOf(index), index); });
  } else if (Has(request, "/resourceinterpretercustomizations?")) {
    AppendPage(body, request, 1, [&](int /*index*/) { body += EndlessScript(); });
  } else if (Has(request, "?limit=")) {
    AppendPage(body, request, 0, nullptr);
  } else {
    body = R"({"kind":"Status","code":404,"message":"not found"})";
    return false;
  }
  return true;
}

}  // namespace fedquota::bench
