#include "tests/support/cluster_api.h"

#include <fmt/format.h>

#include <future>
#include <list>
#include <sstream>

#include "base/base64.h"
#include "base/text.h"
#include "tests/support/waiting.h"

namespace fedquota::test {
namespace {

const std::string kServedClusters = "cluster.karmada.io/v1alpha1";
const std::string kStoredClusters = "cluster.karmada.io/v1alpha0";

struct AggregatedCall {
  kube::Request request;
  kube::Impersonation caller;
};

AggregatedCall ParseCall(const std::string& message) {
  AggregatedCall call;
  std::istringstream head(message.substr(0, message.find("\r\n\r\n") + 2));
  head >> call.request.method >> call.request.path;
  for (std::string line; std::getline(head, line);) {
    const size_t colon = line.find(": ");
    if (colon == std::string::npos) continue;
    const std::string name = Lowercase(line.substr(0, colon));
    const std::string value = line.substr(colon + 2, line.size() - colon - 3);
    if (name == "accept") call.request.accept = value;
    if (name == "content-type") call.request.content_type = value;
    if (name == "x-remote-user") call.caller.user = value;
    if (name == "x-remote-group" && value != "system:authenticated") call.caller.groups.push_back(value);
  }
  call.request.body = BodyOf(message);
  return call;
}

bool SendHead(const Socket& caller, int code) {
  return caller.Send(fmt::format(
      "HTTP/1.1 {} -\r\nContent-Type: application/json\r\nTransfer-Encoding: chunked\r\nConnection: close\r\n\r\n",
      code));
}

// An empty one ends the response.
bool SendChunk(const Socket& caller, const std::string& bytes) {
  return caller.Send(fmt::format("{:x}\r\n{}\r\n", bytes.size(), bytes));
}

void SendFailure(const Socket& caller, int code, const std::string& message) {
  const Json status = {
      {"apiVersion", "v1"}, {"kind", "Status"}, {"status", "Failure"}, {"code", code}, {"message", message}};
  if (SendHead(caller, code) && SendChunk(caller, status.dump())) SendChunk(caller, "");
}

// Passes on whole lines as they come, so that a watch works and `replacements` miss nothing.
void PassOn(const kube::Config& server, const kube::Request& request, const Strings& replacements, const Socket& caller,
            const std::stop_token& stop) {
  const auto transport = kube::Transport::Connect(server);
  const auto stream = transport.and_then([&](const auto& connected) { return connected->Open(request, stop); });
  if (!stream) return SendFailure(caller, 503, "error trying to reach service: " + stream.error().message);
  SendHead(caller, (*stream)->code());
  for (std::string buffer; !caller.Closes(0ms);) {
    const kube::Result<kube::Stream::Status> status = (*stream)->Read(buffer, 200ms);
    if (!status) return;
    const bool ended = *status == kube::Stream::Status::kEnd;
    const size_t whole = ended ? buffer.size() : buffer.rfind('\n') + 1;
    if (whole > 0) SendChunk(caller, Substituted(buffer.substr(0, whole), replacements));
    buffer.erase(0, whole);
    if (!ended) continue;
    SendChunk(caller, "");
    return;
  }
}

}  // namespace

ClusterApi::ClusterApi(const Cluster& control_plane)
    : api_(control_plane), acceptor_([this](const std::stop_token& stop) { Accept(stop); }) {
  Json crd = With(Crd("cluster.karmada.io", "Cluster"), "spec: {scope: Cluster}");
  crd["spec"]["versions"][0]["name"] = "v1alpha0";
  crd["spec"]["versions"][0]["subresources"].erase("scale");
  api_.InstallCrd(crd);
  api_.AggregateClusterApi(port_);
}

void ClusterApi::Accept(const std::stop_token& stop) const {
  std::list<std::future<void>> calls;
  while (!stop.stop_requested()) {
    calls.remove_if([](const std::future<void>& call) { return call.wait_for(0s) == std::future_status::ready; });
    const Socket caller = listener_.Accept(50ms);
    if (!caller) continue;
    calls.push_back(std::async(std::launch::async, [this, socket = caller, stop]() mutable {
      Serve(std::exchange(socket, {}).ServeTls(api_.certificate(), api_.key()), stop);
    }));
  }
}

void ClusterApi::Serve(const Socket& caller, const std::stop_token& stop) const {
  auto [request, user] = ParseCall(caller.ReceiveMessage());
  const std::string prefix = "/apis/" + kServedClusters;
  if (!request.path.starts_with(prefix)) return SendFailure(caller, 404, "not found");
  const size_t proxy = request.path.find("/proxy/");
  if (proxy == std::string::npos) {
    request.path = Substituted(request.path, {{kServedClusters, kStoredClusters}});
    request.body = Substituted(request.body, {{kServedClusters, kStoredClusters}});
    return PassOn(kube::LoadConfig(api_.kubeconfig()).value(), request, {{kStoredClusters, kServedClusters}}, caller,
                  stop);
  }
  if (request.path.find("dryRun=") != std::string::npos) return SendFailure(caller, 400, "dryRun is not supported");
  const size_t name = (prefix + "/clusters/").size();
  kube::Result<kube::Config> member = RouteTo(request.path.substr(name, proxy - name));
  if (!member) return SendFailure(caller, member.error().code == 404 ? 404 : 500, member.error().message);
  member->as = user;
  request.path.erase(0, proxy + std::string_view("/proxy").size());
  PassOn(*member, request, {}, caller, stop);
}

kube::Result<kube::Config> ClusterApi::RouteTo(const std::string& member) const {
  const kube::Result<Json> cluster = api_.client().Get("/apis/" + kStoredClusters + "/clusters/" + member);
  if (!cluster) return kube::Failure(cluster.error());
  kube::Config config;
  config.server = TextAt(*cluster, {"spec", "apiEndpoint"});
  if (config.server.empty()) return kube::Failure("API endpoint of cluster " + member + " should not be empty");
  const Json& reference = At(*cluster, {"spec", "impersonatorSecretRef"});
  if (reference.is_null()) return kube::Failure("the impersonatorSecretRef of cluster " + member + " is nil");
  const Json name = InNamespace(Named("v1", "Secret", reference["name"]), reference["namespace"]);
  return api_.client().Get(PathOf(name)).map([&](const Json& secret) {
    config.token.data = FromBase64(TextAt(secret, {"data", "token"})).value_or("");
    config.ca.data = FromBase64(TextAt(secret, {"data", "caBundle"})).value_or("");
    return config;
  });
}

}  // namespace fedquota::test
