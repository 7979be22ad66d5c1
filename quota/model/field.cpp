#include "quota/model/field.h"

#include <fmt/core.h>
#include <simdjson.h>

#include <algorithm>
#include <bit>
#include <nlohmann/json.hpp>

#include "base/json_repair.h"
#include "base/text.h"
#include "base/time.h"

namespace fedquota::quota {
namespace {

using Element = simdjson::dom::element;
using Type = simdjson::dom::element_type;
using Bytes = std::array<uintptr_t, 2>;

constexpr size_t kMaxProblems = 16;
// A parser keeps buffers of several times its largest input, so only one that has read small inputs is used again.
constexpr size_t kMaxKeptBytes = size_t{32} << 10U;

Element ElementOf(Bytes node) { return std::bit_cast<Element>(node); }
Bytes NodeOf(Element element) { return std::bit_cast<Bytes>(element); }

// Paths are needed only for messages, so they are found by a search instead of being carried along.
bool FindPath(Element from, Bytes target, std::string& path) {
  if (NodeOf(from) == target) return true;
  if (from.is_object()) {
    for (const auto [name, value] : simdjson::dom::object(from)) {
      if (!FindPath(value, target, path)) continue;
      path.insert(0, '.' + Printable(name));
      return true;
    }
  } else if (from.is_array()) {
    size_t index = 0;
    for (const Element item : simdjson::dom::array(from)) {
      if (FindPath(item, target, path)) {
        path.insert(0, fmt::format("[{}]", index));
        return true;
      }
      ++index;
    }
  }
  return false;
}

Json Copy(Element from, bool is_metadata) {
  switch (from.type()) {
    case Type::OBJECT: {
      Json members = Json::object();
      for (const auto [name, value] : simdjson::dom::object(from)) {
        if (!is_metadata || name != "managedFields") members.emplace(name, Copy(value, name == "metadata"));
      }
      return members;
    }
    case Type::ARRAY: {
      Json items = Json::array();
      for (const Element item : simdjson::dom::array(from)) items.push_back(Copy(item, false));
      return items;
    }
    case Type::STRING:
      return std::string_view(from);
    case Type::INT64:
      return static_cast<int64_t>(from);
    case Type::UINT64:
      return static_cast<uint64_t>(from);
    case Type::DOUBLE:
      return static_cast<double>(from);
    case Type::BOOL:
      return static_cast<bool>(from);
    default:
      return nullptr;
  }
}

void AddOnce(Problem problem, std::vector<Problem>& problems) {
  if (std::find(problems.begin(), problems.end(), problem) == problems.end()) problems.push_back(std::move(problem));
}

}  // namespace

struct Document::Parser : simdjson::dom::parser {
  static std::unique_ptr<Parser>& Spare() {
    thread_local std::unique_ptr<Parser> spare;
    return spare;
  }
};

void Document::Recycle::operator()(Parser* parser) const {
  std::unique_ptr<Parser> owned(parser);
  if (owned->capacity() <= kMaxKeptBytes) Parser::Spare() = std::move(owned);
}

Result<> Document::Load(std::string_view text) {
  if (!parser_) parser_.reset(Parser::Spare().release());
  if (!parser_) {
    parser_.reset(new Parser());
    if (parser_->allocate(0, kMaxJsonDepth + 1) != simdjson::SUCCESS) throw std::bad_alloc();
  }
  Element root;
  if (const simdjson::error_code error = parser_->parse(text.data(), text.size()).get(root)) {
    return Failure(fmt::format("invalid JSON: {}", simdjson::error_message(error)));
  }
  root_ = NodeOf(root);
  return {};
}

Result<Document> Document::Parse(std::string_view text, TooDeep too_deep) {
  Document document;
  if (document.Load(text)) return document;
  const Result<> loaded =
      RepairJson(text, too_deep).and_then([&](const std::string& repaired) { return document.Load(repaired); });
  if (!loaded) return Failure(loaded.error());
  return document;
}

Document::Document(const Json& root) {
  Result<Document> parsed = Parse(DumpJson(root), TooDeep::kPrune);
  if (parsed) {
    *this = std::move(*parsed);
  } else {
    problems_.push_back({"", parsed.error()});
  }
}

Document::Document(const Field& root) : root_(root.node_) {}

Field Document::Root() { return {this, root_}; }

Field::Field(Document* document, Document::Node node) : document_(document), node_(node) {
  if (*this && ElementOf(node_).is_null()) node_ = {};
}

bool Field::IsObject() const { return *this && ElementOf(node_).is_object(); }

Field Field::operator[](std::string_view name) const {
  if (!IsObject()) {
    if (*this) Reject("must be a mapping");
    return {document_, {}};
  }
  Element member;
  return {document_, ElementOf(node_).at_key(name).get(member) == simdjson::SUCCESS ? NodeOf(member) : Bytes()};
}

std::vector<Field> Field::Items() const {
  std::vector<Field> items;
  if (!*this) return items;
  if (!ElementOf(node_).is_array()) {
    Reject("must be a list");
    return items;
  }
  const simdjson::dom::array array(ElementOf(node_));
  items.reserve(array.size());
  for (const Element item : array) items.push_back({document_, NodeOf(item)});
  return items;
}

std::vector<std::pair<std::string, Field>> Field::Members() const {
  std::vector<std::pair<std::string, Field>> members;
  if (!IsObject()) {
    if (*this) Reject("must be a mapping");
    return members;
  }
  for (const auto [name, value] : simdjson::dom::object(ElementOf(node_))) {
    members.emplace_back(name, Field(document_, NodeOf(value)));
  }
  return members;
}

std::string Field::Text(std::string_view fallback) const {
  if (!*this) return std::string(fallback);
  const Element value = ElementOf(node_);
  switch (value.type()) {
    case Type::STRING:
      return std::string(std::string_view(value));
    case Type::INT64:
      return std::to_string(static_cast<int64_t>(value));
    case Type::BOOL:
      return static_cast<bool>(value) ? "true" : "false";
    case Type::OBJECT:
    case Type::ARRAY:
      Reject("must be a single value, not a list or a mapping");
      return std::string(fallback);
    default:
      return ToJson().dump();
  }
}

Json Field::ToJson() const { return *this ? Copy(ElementOf(node_), false) : Json(); }

std::string Field::Dump() const { return *this ? simdjson::minify(ElementOf(node_)) : ""; }

std::vector<std::string> Field::Texts() const {
  std::vector<std::string> texts;
  for (const Field& item : Items()) texts.push_back(item.Text());
  return texts;
}

bool Field::Flag() const {
  const std::string text = Lowercase(Text("false"));
  if (text != "true" && text != "false") Reject(Quoted(text) + " is neither true nor false");
  return text == "true";
}

std::optional<int64_t> Field::Count() const {
  if (!*this) return std::nullopt;
  if (int64_t count = 0; ElementOf(node_).get(count) == simdjson::SUCCESS && count >= 0) return count;
  const std::string text = Text("0");
  const Result<Quantity> value = Quantity::Parse(text);
  if (!value || !value->IsWhole() || value->IsNegative()) {
    Reject(Quoted(text) + " is not a whole number of 0 or more");
    return std::nullopt;
  }
  return value->CeilDivide(Quantity::Of(1));
}

std::optional<Quantity> Field::Amount() const {
  if (!*this) return std::nullopt;
  const std::string text = Text("0");
  const Result<Quantity> value = Quantity::Parse(text);
  if (value && !value->IsNegative()) return *value;
  Reject(value ? Quoted(text) + " must not be negative" : value.error());
  return std::nullopt;
}

int64_t Field::Seconds() const {
  const auto time = ParseTimestamp(Text());
  return time ? std::chrono::floor<std::chrono::seconds>(*time).time_since_epoch().count() : 0;
}

ResourceList Field::Resources() const {
  ResourceList list;
  for (const auto& [name, value] : Members()) {
    if (const std::optional<Quantity> amount = value.Amount()) list[name] = *amount;
  }
  return list;
}

void Field::Reject(std::string cause) const { Record("", std::move(cause)); }

void Field::RejectPastLimit(std::string cause) const {
  std::vector<Problem>& problems = document_->problems_;
  // The first is kept however many others there are, since it alone may decide the verdict.
  if (problems.size() >= kMaxProblems && std::ranges::any_of(problems, &Problem::past_limit)) return;
  AddOnce({Path(), std::move(cause), true}, problems);
}

Field Field::Require(std::string_view name) const {
  const Field member = (*this)[name];
  if (!member && IsObject()) Record(name, "is required");
  return member;
}

void Field::Record(std::string_view member, std::string cause) const {
  std::vector<Problem>& problems = document_->problems_;
  if (problems.size() >= kMaxProblems) return;
  Problem problem{Path(), std::move(cause)};
  if (!member.empty()) problem.path.append(problem.path.empty() ? "" : ".").append(member);
  AddOnce(std::move(problem), problems);
}

std::string Field::Path() const {
  std::string path;
  if (*this) FindPath(ElementOf(document_->root_), node_, path);
  return path.starts_with('.') ? path.substr(1) : path;
}

}  // namespace fedquota::quota
