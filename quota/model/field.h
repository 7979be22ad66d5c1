#pragma once

#include <array>
#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "base/json.h"
#include "quota/model/tally.h"

namespace fedquota::quota {

// Something wrong at one place in an object.
struct Problem {
  std::string path;  // "spec.containers[0].resources.requests.cpu"
  std::string cause;
  // The object names more than a stated limit allows. It is refused in any namespace, for the neighbours' sake.
  bool past_limit = false;

  std::string ToString() const { return path.empty() ? cause : path + ": " + cause; }
  bool operator==(const Problem&) const = default;
};

class Field;

// A Document is an object that is being read, with the problems found in it so far. A Document must not be moved or
// destroyed while its Fields are in use.
class Document {
 public:
  static Result<Document> Parse(std::string_view text, TooDeep too_deep = TooDeep::kRefuse);
  explicit Document(const Json& root);
  // A part of another Document, which must outlive it. It has paths and problems of its own.
  explicit Document(const Field& root);

  Field Root();
  const std::vector<Problem>& problems() const { return problems_; }

 private:
  friend class Field;
  struct Parser;
  struct Recycle {
    void operator()(Parser* parser) const;
  };
  // A simdjson element, as bytes, so that its slow header stays out of this one. All zeros is no element.
  using Node = std::array<uintptr_t, 2>;

  Document() = default;
  Result<> Load(std::string_view text);

  std::unique_ptr<Parser, Recycle> parser_;
  Node root_{};
  std::vector<Problem> problems_;
};

// A place in a Document, which may be absent. A getter that meets a bad value records a Problem and answers as if
// the value were absent. So a decoder needs no error paths, and one bad field does not hide the cost of the others.
class Field {
 public:
  // Null counts as absent.
  explicit operator bool() const { return node_[0] != 0; }

  Field operator[](std::string_view name) const;
  Field Absent() const { return {document_, {}}; }
  Field Or(const Field& other) const { return *this ? *this : other; }
  std::vector<Field> Items() const;
  std::vector<std::pair<std::string, Field>> Members() const;
  bool IsObject() const;

  // Numbers and booleans are read as their text, and the other way round.
  std::string Text(std::string_view fallback = "") const;
  std::vector<std::string> Texts() const;
  bool Flag() const;
  // Whole and not negative.
  std::optional<int64_t> Count() const;
  // Not negative.
  std::optional<Quantity> Amount() const;
  // A timestamp as the API server writes it, in seconds since 1970. Anything else is 0.
  int64_t Seconds() const;
  ResourceList Resources() const;

  void Reject(std::string cause) const;
  // Records a problem with `past_limit` set. See size_caps.h.
  void RejectPastLimit(std::string cause) const;
  // Rejects the member `name` if it is absent, and returns it.
  Field Require(std::string_view name) const;
  // Path searches the whole document, so keep it out of loops.
  std::string Path() const;
  // A copy of the value, without `metadata.managedFields`.
  Json ToJson() const;
  // The value as compact JSON, or nothing if it is absent.
  std::string Dump() const;

 private:
  friend class Document;
  Field(Document* document, Document::Node node);
  void Record(std::string_view member, std::string cause) const;

  Document* document_;
  Document::Node node_;
};

}  // namespace fedquota::quota
