#pragma once

#include <map>
#include <optional>
#include <string>

#include "kube/url.h"

namespace fedquota::kube {

struct Proxy {
  std::string setting;  // where it was named, for messages
  Url url;
};

// The proxy that client-go would use for a server: `proxy_url` if there is one, and else the environment's, unless the
// server is on loopback or in NO_PROXY. One that we cannot speak to is an error that names the setting.
Result<std::optional<Proxy>> ProxyFor(const Url& server, const std::string& proxy_url,
                                      const std::map<std::string, std::string>& environment);

}  // namespace fedquota::kube
