#include "kube/impersonation.h"

#include <algorithm>
#include <cctype>

#include "kube/client.h"

namespace fedquota::kube {

Result<Headers> ImpersonationHeaders(const Impersonation& as) {
  if (as == Impersonation()) return Headers();
  if (as.user.empty()) return Failure("--as-group, as-groups, as-uid and as-user-extra need a user in --as or as");
  // The server trims a header, and would take a blank one to mean ourselves.
  if (as.user.find_first_not_of(' ') == std::string::npos) return Failure("the user in --as or as is blank");
  Headers headers = {{"Impersonate-User", as.user}};
  if (!as.uid.empty()) headers.emplace_back("Impersonate-Uid", as.uid);
  for (const std::string& group : as.groups) headers.emplace_back("Impersonate-Group", group);
  for (const auto& [key, values] : as.extra) {
    for (const std::string& value : values) headers.emplace_back("Impersonate-Extra-" + Escape(key), value);
  }
  for (const auto& [name, value] : headers) {
    if (std::any_of(value.begin(), value.end(), [](unsigned char c) { return std::iscntrl(c) != 0; })) {
      return Failure("the value for " + name + " has characters that cannot be sent in a header");
    }
  }
  return headers;
}

}  // namespace fedquota::kube
