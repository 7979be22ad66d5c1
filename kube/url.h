#pragma once

#include <string>
#include <string_view>

#include "kube/error.h"

namespace fedquota::kube {

// The address of a server or a proxy.
struct Url {
  std::string scheme;
  std::string user;      // decoded
  std::string password;  // decoded
  std::string host;      // in lower case, and without brackets
  int port = 0;          // the scheme's, if none was given
  std::string path;

  // The host and the port, with brackets around an IPv6 address.
  std::string Authority() const;
};

// Percent-encodes one segment of a path, or one value of a query.
std::string Escape(std::string_view text);

// The error does not quote the text, which may hold a password.
Result<Url> ParseUrl(std::string text);

}  // namespace fedquota::kube
