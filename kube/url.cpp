#include "kube/url.h"

// Otherwise cpprestsdk defines a macro named U.
#define _TURN_OFF_PLATFORM_STRING

#include <cpprest/base_uri.h>

namespace fedquota::kube {
namespace {

constexpr const char* kInvalid = "is not a valid URL";

// The library would end a password at its first '@', and Go ends it at the last.
void TakeUser(std::string& text, size_t start, Url& url) {
  const std::string authority = text.substr(start, text.find_first_of("/?#", start) - start);
  const size_t at = authority.rfind('@');
  if (at == std::string::npos) return;
  const size_t colon = std::min(authority.find(':'), at);
  url.user = web::uri::decode(authority.substr(0, colon));
  if (colon < at) url.password = web::uri::decode(authority.substr(colon + 1, at - colon - 1));
  text.erase(start, at + 1);
}

}  // namespace

std::string Escape(std::string_view text) {
  // As parts of a path, these two would lead elsewhere.
  if (text == ".") return "%2E";
  if (text == "..") return "%2E%2E";
  return web::uri::encode_data_string(std::string(text));
}

std::string Url::Authority() const {
  return (host.find(':') == std::string::npos ? host : '[' + host + ']') + ':' + std::to_string(port);
}

Result<Url> ParseUrl(std::string text) try {
  const size_t separator = text.find("://");
  if (separator == std::string::npos) return Failure(kInvalid);
  Url url;
  TakeUser(text, separator + 3, url);
  const web::uri parsed(text);
  url.scheme = parsed.scheme();
  url.host = parsed.host();
  url.path = parsed.path();
  url.port = parsed.port();
  if (url.port == 0) url.port = url.scheme == "https" ? 443 : 80;
  const bool bracketed = url.host.starts_with('[') && url.host.ends_with(']');
  if (bracketed) url.host = url.host.substr(1, url.host.size() - 2);
  if (bracketed && url.host.find('%') != std::string::npos) return Failure("has an IPv6 zone, which is not supported");
  if (url.host.empty() || url.host.find_first_of(bracketed ? "[]" : "[]:") != std::string::npos || url.port > 65535) {
    return Failure(kInvalid);
  }
  return url;
} catch (const web::uri_exception&) {
  return Failure(kInvalid);
}

}  // namespace fedquota::kube
