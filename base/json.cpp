#include "base/json.h"

#include <algorithm>
#include <charconv>
#include <nlohmann/json.hpp>
#include <vector>

#include "base/text.h"

namespace fedquota {
namespace {

class Builder final : public nlohmann::json_sax<Json> {
 public:
  Builder(Json& root, TooDeep too_deep) : root_(root), too_deep_(too_deep) {}

  bool null() override { return Put(nullptr); }
  bool boolean(bool value) override { return Put(value); }
  bool number_integer(number_integer_t value) override { return Put(value); }
  bool number_unsigned(number_unsigned_t value) override { return Put(value); }
  bool number_float(number_float_t value, const string_t& /*text*/) override { return Put(value); }
  bool string(string_t& value) override { return Put(value); }
  bool binary(binary_t& /*value*/) override { return false; }
  bool start_object(size_t /*size*/) override { return Open(Json::value_t::object); }
  bool start_array(size_t /*size*/) override { return Open(Json::value_t::array); }
  bool end_object() override { return Close(); }
  bool end_array() override { return Close(); }

  bool key(string_t& name) override {
    if (open_.back() == nullptr) return true;
    member_ = open_.back() == metadata_ && name == "managedFields" ? nullptr : &(*open_.back())[name];
    if (name == "metadata") metadata_ = member_;
    return true;
  }

  bool parse_error(size_t position, const std::string& token, const nlohmann::detail::exception& /*cause*/) override {
    error_ = "invalid JSON at byte " + std::to_string(position) + ", near " + Quoted(token);
    return false;
  }

  const std::string& error() const { return error_; }

 private:
  // Where the next value goes, or null while it is being left out.
  Json* Slot() {
    if (open_.empty()) return &root_;
    if (open_.back() == nullptr) return nullptr;
    return open_.back()->is_array() ? &open_.back()->emplace_back() : member_;
  }

  template <typename T>
  bool Put(const T& value) {
    if (Json* slot = Slot()) *slot = value;
    return true;
  }

  bool Open(Json::value_t type) {
    const bool deep = open_.size() >= kMaxJsonDepth;
    if (deep && too_deep_ == TooDeep::kRefuse) {
      error_ = "JSON is nested more than " + std::to_string(kMaxJsonDepth) + " deep";
      return false;
    }
    Json* slot = deep ? nullptr : Slot();
    if (slot != nullptr) *slot = Json(type);
    open_.push_back(slot);
    return true;
  }

  bool Close() {
    open_.pop_back();
    return true;
  }

  Json& root_;
  const TooDeep too_deep_;
  const Json* metadata_ = nullptr;
  std::vector<Json*> open_;
  Json* member_ = nullptr;
  std::string error_;
};

// 1 for an escape of the first half of a surrogate pair at the start of `text`, 2 for the second half, else 0.
int SurrogateAt(std::string_view text) {
  unsigned unit = 0;
  if (text.size() < 6 || !text.starts_with("\\u")) return 0;
  std::from_chars(text.data() + 2, text.data() + 6, unit, 16);
  if (unit < 0xd800 || unit > 0xdfff) return 0;
  return unit < 0xdc00 ? 1 : 2;
}

// The API server passes a device driver's parameters on byte for byte, and Go reads broken Unicode as U+FFFD.
std::string RepairUnicode(std::string_view broken) {
  std::string text = Json::parse(DumpJson(broken));
  for (size_t at = 0; (at = text.find('\\', at)) != std::string::npos; at += 2) {
    const std::string_view rest = std::string_view(text).substr(at);
    if (SurrogateAt(rest) == 1 && SurrogateAt(rest.substr(6)) == 2) {
      at += 6;
    } else if (SurrogateAt(rest) != 0) {
      text.replace(at + 2, 4, "fffd");
    }
  }
  return text;
}

}  // namespace

Result<Json> ParseJson(std::string_view text, TooDeep too_deep) {
  Json root;

  Builder builder(root, too_deep);
  if (!Json::sax_parse(RepairUnicode(text), &builder)) return Failure(builder.error());
  return Result<Json>(tl::in_place, std::move(root));
}

const Json& At(const Json& root, JsonPath path) {
  static const Json kNull;
  const Json* node = &root;
  for (const std::string_view name : path) {
    const auto member = node->find(name);
    if (member == node->end()) return kNull;
    node = &*member;
  }
  return *node;
}

std::string TextAt(const Json& root, JsonPath path) {
  const Json& node = At(root, path);
  if (node.is_string()) return node.get<std::string>();
  return node.is_number() || node.is_boolean() ? node.dump() : "";
}

const Json& ItemsAt(const Json& root, JsonPath path) {
  static const Json kEmpty = Json::array();
  const Json& node = At(root, path);
  return node.is_array() ? node : kEmpty;
}

std::string DumpJson(const Json& value) { return value.dump(-1, ' ', false, Json::error_handler_t::replace); }

void AppendJson(const std::string& text, std::string& out) {
  const auto plain = [](unsigned char byte) { return byte >= ' ' && byte < 0x7f && byte != '"' && byte != '\\'; };
  if (std::all_of(text.begin(), text.end(), plain)) {
    (out += '"').append(text) += '"';
  } else {
    out += DumpJson(text);
  }
}

}  // namespace fedquota
