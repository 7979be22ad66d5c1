#include "quota/field.h"

#include <algorithm>
#include <limits>
#include <nlohmann/json.hpp>

#include "quota/text.h"

namespace fedquota::quota {
namespace {

constexpr size_t kMaxProblems = 16;

// Paths are needed only for messages, so they are found by a search instead of being carried along.
bool FindPath(const Json& from, const Json* target, std::string& path) {
  if (&from == target) return true;
  if (!from.is_structured()) return false;
  size_t index = 0;
  for (auto child = from.begin(); child != from.end(); ++child, ++index) {
    if (!FindPath(*child, target, path)) continue;
    path.insert(0, from.is_array() ? '[' + std::to_string(index) + ']' : '.' + Printable(child.key()));
    return true;
  }
  return false;
}

}  // namespace

Field Document::Root() { return {this, &root_}; }

Field::Field(Document* document, const Json* node)
    : document_(document), node_(node != nullptr && node->is_null() ? nullptr : node) {}

bool Field::IsObject() const { return node_ != nullptr && node_->is_object(); }

Field Field::operator[](std::string_view name) const {
  if (!IsObject()) {
    if (node_ != nullptr) Reject("must be a mapping");
    return {document_, nullptr};
  }
  const auto found = node_->find(name);
  return {document_, found == node_->end() ? nullptr : &*found};
}

std::vector<Field> Field::Items() const {
  std::vector<Field> items;
  if (node_ == nullptr) return items;
  if (!node_->is_array()) {
    Reject("must be a list");
    return items;
  }
  items.reserve(node_->size());
  for (const Json& item : *node_) items.push_back({document_, &item});
  return items;
}

std::vector<std::pair<std::string, Field>> Field::Members() const {
  std::vector<std::pair<std::string, Field>> members;
  if (!IsObject()) {
    if (node_ != nullptr) Reject("must be a mapping");
    return members;
  }
  for (auto member = node_->begin(); member != node_->end(); ++member) {
    members.emplace_back(member.key(), Field(document_, &*member));
  }
  return members;
}

std::string Field::Text(std::string_view fallback) const {
  if (node_ == nullptr) return std::string(fallback);
  if (node_->is_string()) return node_->get<std::string>();
  if (node_->is_primitive()) return node_->dump();
  Reject("must be a single value, not a list or a mapping");
  return std::string(fallback);
}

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
  if (node_ == nullptr) return std::nullopt;
  const std::string text = Text("0");
  const Result<Quantity> value = Quantity::Parse(text);
  if (!value || !value->IsWhole() || value->IsNegative()) {
    Reject(Quoted(text) + " is not a whole number of 0 or more");
    return std::nullopt;
  }
  return value->CeilDivide(Quantity::Of(1));
}

std::optional<Quantity> Field::Amount() const {
  if (node_ == nullptr) return std::nullopt;
  const std::string text = Text("0");
  const Result<Quantity> value = Quantity::Parse(text);
  if (value && !value->IsNegative()) return *value;
  Reject(value ? Quoted(text) + " must not be negative" : value.error());
  return std::nullopt;
}

ResourceList Field::Resources() const {
  ResourceList list;
  for (const auto& [name, value] : Members()) {
    if (const std::optional<Quantity> amount = value.Amount()) list[name] = *amount;
  }
  return list;
}

void Field::Reject(std::string cause) const { Record("", std::move(cause)); }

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
  if (std::find(problems.begin(), problems.end(), problem) == problems.end()) problems.push_back(std::move(problem));
}

std::string Field::Path() const {
  std::string path;
  if (node_ != nullptr) FindPath(document_->root_, node_, path);
  return path.starts_with('.') ? path.substr(1) : path;
}

}  // namespace fedquota::quota
