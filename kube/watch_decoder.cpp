#include "kube/watch_decoder.h"

#include <nlohmann/json.hpp>

namespace fedquota::kube {
namespace {

Result<> DecodeLine(std::string_view line, JsonParser parse, const WatchHandler& handle) {
  if (line.find_first_not_of(" \r") == std::string_view::npos) return {};
  const Result<Json> event = parse(line);
  if (!event) return Failure("a watch event cannot be read: " + event.error().message);
  const std::string type = TextAt(*event, {"type"});
  const Json& object = At(*event, {"object"});
  if (type == "ERROR") {
    const auto number = [](const Json& value) {
      return value.is_number_unsigned() && value < 1000 ? value.get<int>() : 0;
    };
    return Failure({TextAt(object, {"message"}), number(At(object, {"code"})),
                    std::chrono::seconds(number(At(object, {"details", "retryAfterSeconds"})))});
  }
  const std::string version = TextAt(object, {"metadata", "resourceVersion"});
  if (version.empty()) return Failure("a watch event has no resourceVersion");
  if (type == "ADDED" || type == "MODIFIED") {
    handle(Change::kUpdated, object, version);
  } else if (type == "DELETED" || type == "BOOKMARK") {
    handle(type == "DELETED" ? Change::kDeleted : Change::kBookmark, object, version);
  } else {
    return Failure("a watch event has an unknown type");
  }
  return {};
}

}  // namespace

Result<> DecodeWatchEvents(std::string& buffer, JsonParser parse, const WatchHandler& handle) {
  Result<> result;
  size_t start = 0;
  for (size_t end = buffer.find('\n'); result && end != std::string::npos; end = buffer.find('\n', start)) {
    result = DecodeLine(std::string_view(buffer).substr(start, end - start), parse, handle);
    start = end + 1;
  }
  buffer.erase(0, start);
  if (result && buffer.size() > kMaxWatchEventBytes) return Failure("a watch event is larger than 16 MiB");
  return result;
}

}  // namespace fedquota::kube
