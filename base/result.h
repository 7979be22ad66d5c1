#pragma once

#include <string>
#include <tl/expected.hpp>
#include <utility>

namespace fedquota {

// A value, or a sentence that names what was wrong.
template <typename T = void>
using Result = tl::expected<T, std::string>;

inline tl::unexpected<std::string> Failure(std::string cause) { return tl::make_unexpected(std::move(cause)); }

}  // namespace fedquota
