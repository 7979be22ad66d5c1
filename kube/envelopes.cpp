#include "kube/envelopes.h"

#include <simdjson.h>

#include <nlohmann/json.hpp>

#include "base/json_repair.h"

namespace fedquota::kube {
namespace {

namespace ondemand = simdjson::ondemand;

// A parser keeps buffers of several times its largest input, so a thread keeps one only for small events.
constexpr size_t kMaxKeptBytes = size_t{32} << 10U;

// The text with room to spare for the parser. Of all that is repaired, only invalid UTF-8 stops an envelope.
std::string Repaired(std::string_view text) {
  std::string repaired = RepairJson(text, TooDeep::kPrune).value();
  repaired.reserve(repaired.size() + simdjson::SIMDJSON_PADDING);
  return repaired;
}

// These throw simdjson_error at damaged JSON.

// Empty unless it is a string.
std::string TextOf(ondemand::value value) {
  return value.type() == ondemand::json_type::string ? std::string(value.get_string().value()) : "";
}

void ReadListMetadata(ondemand::object metadata, ListPage& page) {
  for (ondemand::field field : metadata) {
    if (field.key() == "resourceVersion") page.version = TextOf(field.value());
    if (field.key() == "continue") page.token = TextOf(field.value());
  }
}

struct WatchEvent {
  std::string type;
  std::string_view object;
  std::string version;
};

// The parser reads a little past the end of `line`.
WatchEvent ReadEvent(std::string_view line) {
  thread_local ondemand::parser kept;
  ondemand::parser passing;
  ondemand::document document = (line.size() <= kMaxKeptBytes ? kept : passing)
                                    .iterate(line.data(), line.size(), line.size() + simdjson::SIMDJSON_PADDING);
  WatchEvent event;
  for (ondemand::field field : document.get_object()) {
    if (field.key() == "type") event.type = TextOf(field.value());
    if (field.key() == "object") event.object = simdjson::to_json_string(field.value());
  }
  document.rewind();
  std::string_view version;
  if (document["object"]["metadata"]["resourceVersion"].get(version) == simdjson::SUCCESS) event.version = version;
  return event;
}

Error ErrorOf(std::string_view status) {
  const Json object = ParseJson(status).value_or(Json());
  const auto number = [](const Json& value) {
    return value.is_number_unsigned() && value < 1000 ? value.get<int>() : 0;
  };
  return {TextAt(object, {"message"}), number(At(object, {"code"})),
          std::chrono::seconds(number(At(object, {"details", "retryAfterSeconds"})))};
}

Result<> DecodeLine(std::string_view line, const WatchHandler& handle) {
  if (line.find_first_not_of(" \r") == std::string_view::npos) return {};
  WatchEvent event;
  try {
    event = ReadEvent(line);
  } catch (const simdjson::simdjson_error& error) {
    if (error.error() == simdjson::UTF8_ERROR) return DecodeLine(Repaired(line), handle);
    return Failure("a watch event is not JSON");
  }
  if (event.type == "ERROR") return Failure(ErrorOf(event.object));
  if (event.version.empty()) return Failure("a watch event has no resourceVersion");
  if (event.type == "ADDED" || event.type == "MODIFIED") return handle(Change::kUpdated, event.object, event.version);
  if (event.type == "DELETED") return handle(Change::kDeleted, event.object, event.version);
  if (event.type == "BOOKMARK") return handle(Change::kBookmark, event.object, event.version);
  return Failure("a watch event has an unknown type");
}

}  // namespace

Result<Json> ParseJson(std::string_view text) {
  Json json = Json::parse(text, nullptr, false);
  if (json.is_discarded()) return Failure("the answer is not JSON");
  return Result<Json>(tl::in_place, std::move(json));
}

Result<ListPage> SplitListPage(std::string& text) try {
  text.reserve(text.size() + simdjson::SIMDJSON_PADDING);
  ondemand::parser parser;
  ondemand::document document = parser.iterate(text.data(), text.size(), text.capacity());
  ListPage page;
  for (ondemand::field field : document.get_object()) {
    if (field.key() == "metadata") ReadListMetadata(field.value().get_object(), page);
    if (field.key() != "items" || field.value().type() == ondemand::json_type::null) continue;
    for (ondemand::value item : field.value().get_array()) page.items.push_back(simdjson::to_json_string(item));
  }
  if (page.version.empty()) return Failure("the answer is not a list");
  return page;
} catch (const simdjson::simdjson_error& error) {
  if (error.error() != simdjson::UTF8_ERROR) return Failure("the answer is not a list in JSON");
  text = Repaired(text);
  return SplitListPage(text);
}

Result<> DecodeWatchEvents(std::string& buffer, const WatchHandler& handle) {
  buffer.reserve(buffer.size() + simdjson::SIMDJSON_PADDING);
  Result<> result;
  size_t start = 0;
  for (size_t end = buffer.find('\n'); result && end != std::string::npos; end = buffer.find('\n', start)) {
    result = DecodeLine(std::string_view(buffer).substr(start, end - start), handle);
    start = end + 1;
  }
  buffer.erase(0, start);
  if (result && buffer.size() > kMaxWatchEventBytes) return Failure("a watch event is larger than 16 MiB");
  return result;
}

}  // namespace fedquota::kube
