#pragma once

#include <functional>
#include <string>
#include <string_view>

#include "kube/json.h"

namespace fedquota::kube {

inline constexpr size_t kMaxWatchEventBytes = size_t{16} << 20U;

enum class Change { kUpdated, kDeleted, kBookmark };

using WatchHandler = std::function<void(Change change, const Json& object, const std::string& version)>;

// Takes the whole lines off the front of `buffer` and hands each event on. An ERROR event is an error with its code.
Result<> DecodeWatchEvents(std::string& buffer, JsonParser parse, const WatchHandler& handle);

}  // namespace fedquota::kube
