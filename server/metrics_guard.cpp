#include "server/metrics_guard.h"

#include <spdlog/spdlog.h>

#include <nlohmann/json.hpp>

#include "base/text.h"
#include "controller/api.h"

namespace fedquota::server {
namespace {

constexpr int kLetIn = 200;
constexpr int kCannotTell = 503;
constexpr size_t kMostKnownTokens = 128;
constexpr std::chrono::seconds kTokenStaysKnown{60};

webhook::Response RefusalWith(int status) {
  if (status == kCannotTell) return {status, "the token cannot be checked at the moment; the log has the cause\n"};
  return {status, "/metrics needs HTTPS and a bearer token that may get the non-resource URL /metrics\n"};
}

}  // namespace

bool MetricsGuard::Remembers(const std::string& token) {
  const std::lock_guard lock(mutex_);
  std::erase_if(known_, [](const auto& item) { return controller::Now() >= item.second; });
  return known_.contains(token);
}

int MetricsGuard::Ask(const std::string& token, const std::stop_token& stop) {
  const kube::Client client = host_.Until(stop).Within(std::chrono::seconds(5));
  const kube::Result<int> status =
      client
          .Create(kube::Resource{"authentication.k8s.io", "v1", "tokenreviews"}.Path(), {{"spec", {{"token", token}}}})
          .and_then([&](const Json& review) -> kube::Result<int> {
            if (At(review, {"status", "authenticated"}) != true) return kube::kUnauthorized;
            return controller::IsAllowed(client, At(review, {"status", "user"}),
                                         {{"nonResourceAttributes", {{"path", "/metrics"}, {"verb", "get"}}}})
                .map([](bool allowed) { return allowed ? kLetIn : kube::kForbidden; });
          });
  if (!status) spdlog::warn("cannot check a token for /metrics: {}", status.error().message);

  const std::lock_guard lock(mutex_);
  if (status == kLetIn && known_.size() < kMostKnownTokens) known_[token] = controller::Now() + kTokenStaysKnown;
  return status.value_or(kCannotTell);
}

void MetricsGuard::Check(const std::shared_ptr<webhook::Exchange>& exchange, const webhook::Handler& pass) {
  constexpr std::string_view kScheme = "bearer ";
  const webhook::Request& request = exchange->request();
  const bool bears = request.encrypted && Lowercase(request.authorization.substr(0, kScheme.size())) == kScheme;
  const std::string token(bears ? Trimmed(std::string_view(request.authorization).substr(kScheme.size())) : "");
  const auto answer = [exchange, pass](int status) {
    status == kLetIn ? pass(exchange) : exchange->Reply(RefusalWith(status));
  };
  if (token.empty()) return answer(kube::kUnauthorized);
  if (Remembers(token)) return answer(kLetIn);
  reviews_.Submit("", [this, token, answer](const std::stop_token& stop) { answer(Ask(token, stop)); });
}

}  // namespace fedquota::server
