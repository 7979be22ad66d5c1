#pragma once

namespace fedquota::cli {

inline constexpr const char* kVersion = FEDQUOTA_VERSION;

}  // namespace fedquota::cli
