#include "kube/proxy.h"

#include <gmock/gmock.h>

namespace fedquota::test {
namespace {

// Nothing is connected to.
std::string Route(const std::string& server, const std::map<std::string, std::string>& environment,
                  const std::string& proxy_url = "") {
  const auto proxy = kube::ProxyFor(kube::ParseUrl(server).value(), proxy_url, environment);
  if (!proxy) return proxy.error().message;
  return *proxy ? (*proxy)->setting + ' ' + (*proxy)->url.Authority() : "direct";
}

TEST(Proxy, TheKubeconfigComesFirstAndThenTheVariableForTheScheme) {
  EXPECT_EQ(Route("https://localhost", {{"HTTPS_PROXY", "a"}, {"NO_PROXY", "*"}}, "http://[::1]"),
            "proxy-url [::1]:80");
  EXPECT_EQ(Route("https://api.test", {{"HTTPS_PROXY", "a:1"}, {"https_proxy", "b"}}), "HTTPS_PROXY a:1");
  EXPECT_EQ(Route("https://api.test", {{"HTTPS_PROXY", ""}, {"https_proxy", "http://b/"}}), "https_proxy b:80");
  EXPECT_EQ(Route("https://api.test", {{"HTTP_PROXY", "a"}, {"ALL_PROXY", "b"}}), "direct");
  EXPECT_EQ(Route("http://api.test", {{"HTTP_PROXY", "a"}, {"HTTPS_PROXY", "b"}}), "HTTP_PROXY a:80");
}

TEST(Proxy, LoopbackAndNoProxyAreReachedDirectly) {
  using Cases = std::vector<std::pair<std::string, std::string>>;
  const auto route = [](const auto& one) {
    return Route("https://" + one.first, {{"HTTPS_PROXY", "p"}, {"no_proxy", one.second}});
  };
  const Cases direct = {{"localhost", ""},
                        {"127.0.0.2", ""},
                        {"[::1]", ""},
                        {"a.test", "*"},
                        {"a.test", "x, A.Test "},
                        {"b.a.test", "a.test"},
                        {"b.a.test", ".a.test"},
                        {"b.a.test", "*.a.test"},
                        {"a.test", "a.test:443"},
                        {"192.0.2.9", "192.0.2.9"},
                        {"192.0.2.9", "192.0.2.1/28"},
                        {"192.0.2.9", "0.0.0.0/0"},
                        {"[2001:db8::1]", "2001:db8:0::1"},
                        {"[2001:db8::1]:1", "[2001:db8::1]:1"},
                        {"[2001:db8::1]", "2001:db8::/33"}};
  for (const auto& one : direct) EXPECT_EQ(route(one), "direct") << one.first << ' ' << one.second;
  const Cases proxied = {{"a.test", ",,:443"},
                         {"ba.test", "a.test"},
                         {"a.test", ".a.test"},
                         {"a.test", "a.test:1"},
                         {"a.test", "0.0.0.0/0"},
                         {"192.0.2.9", "2.9"},
                         {"192.0.2.16", "192.0.2.0/28"},
                         {"192.0.2.9", "192.0.2.0/99,::/0,/"},
                         {"[2001:db8:8000::1]", "2001:db8::/33,::/999,0.0.0.0/0"}};
  for (const auto& one : proxied) EXPECT_EQ(route(one), "HTTPS_PROXY p:80") << one.first << ' ' << one.second;
}

TEST(Proxy, OneThatCannotBeUsedIsNamedWithoutItsPassword) {
  EXPECT_EQ(Route("https://a.test", {}, "socks5://me:hunter2@p"),
            "proxy-url: socks5:// proxies are not supported; use an http:// proxy");
  EXPECT_EQ(Route("https://a.test", {{"https_proxy", "https://me:hunter2@p"}}),
            "https_proxy: https:// proxies are not supported; use an http:// proxy, or add a.test to NO_PROXY");
  EXPECT_EQ(Route("https://a.test", {{"HTTPS_PROXY", "socks5://p"}, {"NO_PROXY", "a.test"}}), "direct");
  for (const char* url :
       {"me:hunter2@p", "http://me:hunter%zz@p", "http://me:hunter/2@p", "http://p:99999", "http://"}) {
    EXPECT_EQ(Route("https://a.test", {}, url), "proxy-url is not a valid URL");
  }
}

}  // namespace
}  // namespace fedquota::test
