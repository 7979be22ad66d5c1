#pragma once

#include <functional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "base/json.h"
#include "kube/error.h"

// Takes objects out of list pages and watch events. They stay JSON text, for the caller's own decoder, which is also
// the one to find any damage inside them. No depth of nesting is refused here.

namespace fedquota::kube {

// An answer of the server, whole.
Result<Json> ParseJson(std::string_view text);

using Texts = std::span<const std::string_view>;

struct ListPage {
  std::vector<std::string_view> items;
  std::string version;
  std::string token;  // of the next page
};

// The items point into `text`, which is given room to spare for the parser.
Result<ListPage> SplitListPage(std::string& text);

inline constexpr size_t kMaxWatchEventBytes = size_t{16} << 20U;

enum class Change { kUpdated, kDeleted, kBookmark };

using WatchHandler = std::function<Result<>(Change change, std::string_view object, const std::string& version)>;

// Takes the whole lines off the front of `buffer` and hands each event on. An ERROR event is an error with its code.
Result<> DecodeWatchEvents(std::string& buffer, const WatchHandler& handle);

}  // namespace fedquota::kube
