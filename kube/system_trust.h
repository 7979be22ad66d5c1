#pragma once

#include <map>
#include <string>

namespace fedquota::kube {

// cpprestsdk parses the system's whole CA bundle for each new connection, even one that will not use it. This points
// OpenSSL's default at an empty file. Call it before any thread starts.
void SkipSystemTrustByDefault();

// The bundle that OpenSSL would have used.
std::string SystemTrustFile();

// The process's environment without that change, for a child process.
std::map<std::string, std::string> OriginalEnvironment();

}  // namespace fedquota::kube
