#include "kube/proxy.h"

#include <fmt/core.h>

#include <boost/asio/ip/address.hpp>
#include <boost/asio/ip/network_v4.hpp>
#include <boost/asio/ip/network_v6.hpp>
#include <sstream>

#include "base/text.h"

namespace fedquota::kube {
namespace {

namespace ip = boost::asio::ip;

struct Setting {
  std::string name;
  std::string value;
};

Setting Variable(const std::map<std::string, std::string>& environment, const std::string& upper) {
  for (const std::string& name : {upper, Lowercase(upper)}) {
    const auto found = environment.find(name);
    if (found != environment.end() && !found->second.empty()) return {name, found->second};
  }
  return {};
}

std::optional<ip::address> AddressOf(const std::string& host) {
  boost::system::error_code error;
  const ip::address address = ip::make_address(host, error);
  return error ? std::nullopt : std::optional(address);
}

bool InNetwork(const ip::address& address, const std::string& cidr) {
  boost::system::error_code error;
  if (address.is_v4()) {
    const ip::network_v4 network = ip::make_network_v4(cidr, error);
    return !error && ip::network_v4(address.to_v4(), network.prefix_length()).network() == network.network();
  }
  const ip::network_v6 network = ip::make_network_v6(cidr, error);
  return !error && ip::network_v6(address.to_v6(), network.prefix_length()).network() == network.network();
}

// Whether one entry of NO_PROXY covers the server. One that makes no sense covers nothing.
bool Covers(std::string entry, const Url& server) {
  if (entry == "*") return true;
  const std::optional<ip::address> address = AddressOf(server.host);
  if (entry.find('/') != std::string::npos) return address && InNetwork(*address, entry);
  if (const size_t colon = entry.rfind(':'); colon != std::string::npos && !AddressOf(entry)) {
    if (entry.substr(colon + 1) != std::to_string(server.port)) return false;
    entry.erase(colon);
    if (entry.starts_with('[') && entry.ends_with(']')) entry = entry.substr(1, entry.size() - 2);
  }
  if (address) return address == AddressOf(entry);
  if (entry.starts_with("*.")) entry.erase(0, 1);
  if (entry.starts_with('.')) return server.host.ends_with(entry);
  return !entry.empty() && ('.' + server.host).ends_with('.' + entry);
}

bool IsExempt(const Url& server, const std::string& no_proxy) {
  const std::optional<ip::address> address = AddressOf(server.host);
  if (server.host == "localhost" || (address && address->is_loopback())) return true;
  std::istringstream entries(no_proxy);
  for (std::string entry; std::getline(entries, entry, ',');) {
    if (Covers(Lowercase(Trimmed(entry)), server)) return true;
  }
  return false;
}

}  // namespace

Result<std::optional<Proxy>> ProxyFor(const Url& server, const std::string& proxy_url,
                                      const std::map<std::string, std::string>& environment) {
  Setting setting{"proxy-url", proxy_url};
  if (proxy_url.empty()) {
    setting = Variable(environment, server.scheme == "https" ? "HTTPS_PROXY" : "HTTP_PROXY");
    if (setting.value.empty() || IsExempt(server, Variable(environment, "NO_PROXY").value)) return std::nullopt;
    if (setting.value.find("://") == std::string::npos) setting.value.insert(0, "http://");
  }
  const Result<Url> url = ParseUrl(setting.value);
  if (!url) return Failure(setting.name + ' ' + url.error().message);
  if (url->scheme != "http") {
    return Failure(fmt::format("{}: {}:// proxies are not supported; use an http:// proxy{}", setting.name, url->scheme,
                               proxy_url.empty() ? ", or add " + server.host + " to NO_PROXY" : ""));
  }
  return Proxy{setting.name, *url};
}

}  // namespace fedquota::kube
