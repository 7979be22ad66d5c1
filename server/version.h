#pragma once

namespace fedquota::server {

inline constexpr const char* kVersion = FEDQUOTA_VERSION;

}  // namespace fedquota::server
