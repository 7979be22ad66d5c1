#pragma once

#include <chrono>
#include <string>
#include <tl/expected.hpp>
#include <utility>

namespace fedquota::kube {

struct Error {
  std::string message;
  int code = 0;  // the HTTP status, or 0 if there was no answer
  std::chrono::seconds retry_after{0};
};

inline constexpr int kBadRequest = 400;
inline constexpr int kUnauthorized = 401;
inline constexpr int kForbidden = 403;
inline constexpr int kNotFound = 404;
inline constexpr int kConflict = 409;
inline constexpr int kGone = 410;
inline constexpr int kTooManyRequests = 429;

template <typename T = void>
using Result = tl::expected<T, Error>;

inline tl::unexpected<Error> Failure(std::string message, int code = 0) {
  return tl::make_unexpected(Error{std::move(message), code});
}
inline tl::unexpected<Error> Failure(Error error) { return tl::make_unexpected(std::move(error)); }

}  // namespace fedquota::kube
