#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "quota/json.h"
#include "quota/tally.h"

namespace fedquota::quota {

// Something wrong at one place in an object.
struct Problem {
  std::string path;  // "spec.containers[0].resources.requests.cpu"
  std::string cause;

  std::string ToString() const { return path.empty() ? cause : path + ": " + cause; }
  bool operator==(const Problem&) const = default;
};

class Field;

// One object being read, and the problems found in it so far. It must outlive its Fields, and `root` must outlive it.
class Document {
 public:
  explicit Document(const Json& root) : root_(root) {}

  Field Root();
  const std::vector<Problem>& problems() const { return problems_; }

 private:
  friend class Field;
  const Json& root_;
  std::vector<Problem> problems_;
};

// A place in a Document, which may be absent. A getter that meets a bad value records a Problem and answers as if
// the value were absent. So a decoder needs no error paths, and one bad field does not hide the cost of the others.
class Field {
 public:
  // Null counts as absent.
  explicit operator bool() const { return node_ != nullptr; }

  Field operator[](std::string_view name) const;
  Field Or(const Field& other) const { return node_ != nullptr ? *this : other; }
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
  ResourceList Resources() const;

  void Reject(std::string cause) const;
  // Rejects the member `name` if it is absent, and returns it.
  Field Require(std::string_view name) const;
  std::string Path() const;
  // Only for a field that is present.
  const Json& json() const { return *node_; }

 private:
  friend class Document;
  Field(Document* document, const Json* node);
  void Record(std::string_view member, std::string cause) const;

  Document* document_;
  const Json* node_;
};

}  // namespace fedquota::quota
