#include "kube/client.h"

#include <fmt/core.h>

#include <nlohmann/json.hpp>

#include "kube/backoff.h"
#include "kube/following.h"

namespace fedquota::kube {
namespace {

using Clock = std::chrono::steady_clock;

constexpr size_t kMaxResponseBytes = size_t{512} << 20U;
constexpr int kPageSize = 250;
constexpr std::chrono::seconds kReloadInterval{2};

Result<std::string> ReadToEnd(Stream& stream, Clock::time_point deadline) {
  std::string body;
  for (;;) {
    const Result<Stream::Status> status = stream.Read(body, deadline - Clock::now());
    if (!status) return Failure(status.error());
    if (*status == Stream::Status::kEnd) return body;
    if (*status == Stream::Status::kIdle) return Failure("the answer did not finish in time");
    if (body.size() > kMaxResponseBytes) return Failure("the answer is larger than 512 MiB");
  }
}

// The server's own words name the cause, and for a 403 the verb that RBAC lacks.
Error ErrorOf(Stream& stream, Clock::time_point deadline) {
  const std::string body = ReadToEnd(stream, deadline).value_or("");
  std::string message = TextAt(ParseJson(body).value_or(Json()), {"message"});
  if (message.empty()) message = body.substr(0, std::min<size_t>(body.find('\n'), 200));
  return {fmt::format("{} (HTTP {})", message, stream.code()), stream.code(), stream.retry_after()};
}

}  // namespace

std::string Resource::Path(const std::string& ns, const std::string& object) const {
  std::string path = (group.empty() ? "/api/" : "/apis/" + Escape(group) + '/') + Escape(version);
  if (!ns.empty()) path += "/namespaces/" + Escape(ns);
  if (!name.empty()) path += '/' + Escape(name);
  return object.empty() ? path : path + '/' + Escape(object);
}

Result<Client> Client::Connect(const Config& config) {
  return Transport::Connect(config).map(
      [](std::shared_ptr<Transport> transport) { return Client(std::move(transport)); });
}

Result<Client> Client::Follow(std::function<Result<Config>()> load) {
  return FollowConfig(std::move(load), kReloadInterval).map([](std::shared_ptr<Transport> transport) {
    return Client(std::move(transport));
  });
}

Client Client::Until(std::stop_token stop) const {
  Client client = *this;
  client.stop_ = std::move(stop);
  return client;
}

Client Client::Within(Duration timeout) const {
  Client client = *this;
  client.timeout_ = timeout;
  return client;
}

Client Client::Under(std::string prefix) const {
  Client client = *this;
  client.prefix_ = std::move(prefix);
  return client;
}

Result<std::unique_ptr<Stream>> Client::Open(Request request) const {
  const Clock::time_point deadline = Clock::now() + std::min(timeout_, request.timeout);
  request.path.insert(0, prefix_);
  for (bool refreshed = false;;) {
    request.timeout = deadline - Clock::now();
    Result<std::unique_ptr<Stream>> stream = transport_->Open(request, stop_);
    if (!stream || (*stream)->code() / 100 == 2) return stream;
    const Error error = ErrorOf(**stream, deadline);
    if (error.code == kUnauthorized && !std::exchange(refreshed, true)) continue;
    const Duration wait = std::max<Duration>(error.retry_after, std::chrono::milliseconds(250));
    if (error.code != kTooManyRequests || Clock::now() + wait >= deadline || !Sleep(wait, stop_)) return Failure(error);
  }
}

Result<std::string> Client::Send(Request request) const {
  const Clock::time_point deadline = Clock::now() + std::min(timeout_, request.timeout);
  return Open(std::move(request)).and_then([&](const std::unique_ptr<Stream>& stream) {
    return ReadToEnd(*stream, deadline);
  });
}

Result<Json> Client::Exchange(const char* method, const std::string& path, const Json& body,
                              const char* content_type) const {
  return Send({method, path, body.dump(-1, ' ', false, Json::error_handler_t::replace), content_type})
      .and_then(ParseJson);
}

Result<Json> Client::Get(const std::string& path) const { return Send({"GET", path}).and_then(ParseJson); }

Result<Json> Client::Create(const std::string& path, const Json& object) const {
  return Exchange("POST", path, object, "application/json");
}

Result<Json> Client::Replace(const std::string& path, const Json& object) const {
  return Exchange("PUT", path, object, "application/json");
}

Result<Json> Client::Patch(const std::string& path, const char* patch_type, const Json& patch) const {
  return Exchange("PATCH", path, patch, patch_type);
}

Result<> Client::Delete(const std::string& path) const {
  const Result<std::string> answer = Send({"DELETE", path});
  if (!answer && answer.error().code != kNotFound) return Failure(answer.error());
  return {};
}

Result<std::string> Client::List(const std::string& path, const std::function<void(const Json&)>& page,
                                 const ListOptions& options) const {
  const auto parse = [&](Texts texts) -> Result<> {
    Json items = Json::array();
    for (const std::string_view text : texts) {
      Result<Json> item = ParseJson(text);
      if (!item) return Failure(item.error());
      items.push_back(std::move(*item));
    }
    page(items);
    return {};
  };
  return ListTexts(path, parse, options);
}

// Pages are fetched and handled in turn, on one thread. The server takes many times longer to make a page than we take
// to handle it, so overlapping the two would gain little, and would take a second core from the reviews.
Result<std::string> Client::ListTexts(const std::string& path, const std::function<Result<>(Texts)>& page,
                                      const ListOptions& options) const {
  std::string token;
  for (;;) {
    Request request{"GET", path + "?limit=" + std::to_string(kPageSize)};
    if (!options.selectors.empty()) request.path += '&' + options.selectors;
    if (!token.empty()) request.path += "&continue=" + Escape(token);
    request.accept = options.accept;
    Result<std::string> text = Send(std::move(request));
    if (!text) return text;
    const Result<ListPage> list = SplitListPage(*text);
    if (!list) return Failure(list.error());
    if (const Result<> handled = page(list->items); !handled) return Failure(handled.error());
    // Only an empty token ends the list; a page can be empty.
    if (list->token.empty()) return list->version;
    token = list->token;
  }
}

}  // namespace fedquota::kube
