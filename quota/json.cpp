#include "quota/json.h"

#include <algorithm>
#include <bit>
#include <charconv>
#include <cstring>
#include <nlohmann/json.hpp>
#include <vector>

#include "quota/text.h"

namespace fedquota::quota {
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

// Reads what API servers nearly always send, several times faster than the library's parser: ASCII text, whole
// numbers and short escapes. It gives up on anything else, errors included, and the library then has the last word.
class PlainReader {
 public:
  explicit PlainReader(std::string_view text) : at_(text.data()), end_(text.data() + text.size()) {}

  bool Read(Json& root) { return Value(&root, 0, false) && Peek() == '\0' && at_ == end_; }

 private:
  // After any white space; '\0' at the end.
  char Peek() {
    for (; at_ != end_; ++at_) {
      if (*at_ > ' ' || (*at_ != ' ' && *at_ != '\n' && *at_ != '\r' && *at_ != '\t')) return *at_;
    }
    return '\0';
  }

  bool Take(char wanted) {
    if (Peek() != wanted) return false;
    ++at_;
    return true;
  }

  // A null `slot` checks the value and leaves it out.
  bool Value(Json* slot, int depth, bool is_metadata) {
    switch (Peek()) {
      case '{':
        return depth < kMaxJsonDepth && Members(slot, depth + 1, is_metadata);
      case '[':
        return depth < kMaxJsonDepth && Items(slot, depth + 1);
      case '"': {
        std::string_view text;
        if (!Text(text)) return false;
        if (slot != nullptr) *slot = std::string(text);
        return true;
      }
      case 't':
        return Word("true", true, slot);
      case 'f':
        return Word("false", false, slot);
      case 'n':
        return Word("null", nullptr, slot);
      case '-':
        return Number<Json::number_integer_t>(slot);
      default:
        return Number<Json::number_unsigned_t>(slot);
    }
  }

  bool Members(Json* slot, int depth, bool is_metadata) {
    ++at_;
    Json::object_t* members = slot == nullptr ? nullptr : (*slot = Json::value_t::object).get_ptr<Json::object_t*>();
    if (Take('}')) return true;
    do {
      std::string_view name;
      if (Peek() != '"' || !Text(name) || !Take(':')) return false;
      Json* member = nullptr;
      // Most objects come with their members in order.
      if (members != nullptr && !(is_metadata && name == "managedFields")) {
        member = &members->emplace_hint(members->end(), name, nullptr)->second;
      }
      if (!Value(member, depth, name == "metadata")) return false;
    } while (Take(','));
    return Take('}');
  }

  bool Items(Json* slot, int depth) {
    ++at_;
    Json::array_t* items = slot == nullptr ? nullptr : (*slot = Json::value_t::array).get_ptr<Json::array_t*>();
    if (Take(']')) return true;
    if (items != nullptr) items->reserve(4);
    do {
      if (!Value(items == nullptr ? nullptr : &items->emplace_back(), depth, false)) return false;
    } while (Take(','));
    return Take(']');
  }

  // Moves on to the next quote, backslash, control character or byte that is not ASCII.
  void SkipOrdinary() {
    constexpr uint64_t kEach = 0x0101010101010101;
    const char* at = at_;
    for (uint64_t word = 0; std::endian::native == std::endian::little && end_ - at >= 8; at += 8) {
      std::memcpy(&word, at, 8);
      // A byte below what is taken from it gains its top bit. The borrow can only mark later bytes wrongly.
      const uint64_t marks =
          word | (word - kEach * ' ') | ((word ^ kEach * '"') - kEach) | ((word ^ kEach * '\\') - kEach);
      if ((marks & kEach * 0x80) == 0) continue;
      at_ = at + std::countr_zero(marks & kEach * 0x80) / 8;
      return;
    }
    at_ = std::find_if(at, end_,
                       [](unsigned char byte) { return byte < ' ' || byte > 0x7f || byte == '"' || byte == '\\'; });
  }

  // `text` lasts until the next call.
  bool Text(std::string_view& text) {
    constexpr std::string_view kEscapes = "\"\\/bfnrt";
    constexpr std::string_view kMeanings = "\"\\/\b\f\n\r\t";
    unescaped_.clear();
    for (++at_;; at_ += 2) {
      const char* first = at_;
      SkipOrdinary();
      text = {first, at_};
      if (at_ != end_ && *at_ == '"') break;
      const size_t escape = end_ - at_ >= 2 && *at_ == '\\' ? kEscapes.find(at_[1]) : std::string_view::npos;
      if (escape == std::string_view::npos) return false;
      unescaped_.append(text) += kMeanings[escape];
    }
    ++at_;
    if (!unescaped_.empty()) text = unescaped_.append(text);
    return true;
  }

  bool Word(std::string_view word, Json value, Json* slot) {
    if (!std::string_view(at_, end_).starts_with(word)) return false;
    at_ += word.size();
    if (slot != nullptr) *slot = std::move(value);
    return true;
  }

  // A fraction or an exponent is left unread, so the caller gives up.
  template <typename Integer>
  bool Number(Json* slot) {
    Integer value = 0;
    const auto [after, error] = std::from_chars(at_, end_, value);
    if (error != std::errc()) return false;
    const char* digits = *at_ == '-' ? at_ + 1 : at_;
    at_ = after;
    if (slot != nullptr) *slot = value;
    return *digits != '0' || after == digits + 1;
  }

  const char* at_;
  const char* const end_;
  std::string unescaped_;
};

}  // namespace

Result<Json> ParseJson(std::string_view text, TooDeep too_deep) {
  Json root;
  if (PlainReader(text).Read(root)) return Result<Json>(tl::in_place, std::move(root));
  root = nullptr;
  Builder builder(root, too_deep);
  if (!Json::sax_parse(text, &builder)) return Failure(builder.error());
  return Result<Json>(tl::in_place, std::move(root));
}

std::string DumpJson(const Json& value) { return value.dump(-1, ' ', false, Json::error_handler_t::replace); }

}  // namespace fedquota::quota
