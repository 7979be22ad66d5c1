#pragma once

#include <string>

namespace fedquota::server {

// Sends the log to standard error, one line a record whatever text it carries. `format` is "text" or "json".
void ConfigureLogging(const std::string& format, const std::string& level);

}  // namespace fedquota::server
