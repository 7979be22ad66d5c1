#include "kube/yaml.h"

#include <fmt/core.h>
#include <simdjson.h>
#include <yaml-cpp/eventhandler.h>
#include <yaml-cpp/yaml.h>

#include <nlohmann/json.hpp>
#include <set>
#include <sstream>

#include "base/json_repair.h"
#include "base/text.h"
#include "kube/yaml_faults.h"
#include "kube/yaml_scalars.h"

namespace fedquota::kube {
namespace {

// Builds one document from the parser's events, which unlike yaml-cpp's own tree lets expansion be bounded.
class Builder final : public YAML::EventHandler {
 public:
  // What all documents of a file have taken.
  struct Spent {
    size_t alias_bytes = 0;
    size_t memory_bytes = 0;
  };

  explicit Builder(Spent& spent) : spent_(spent) {}

  void OnDocumentStart(const YAML::Mark& /*mark*/) override {}
  void OnDocumentEnd() override {}
  void OnNull(const YAML::Mark& mark, YAML::anchor_t anchor) override { Add({nullptr, kNodeBytes, 1}, mark, anchor); }
  void OnScalar(const YAML::Mark& mark, const std::string& tag, YAML::anchor_t anchor,
                const std::string& text) override {
    if (const char* fault = tag == "?" ? FaultInPlainValue(text) : nullptr) throw YAML::ParserException(mark, fault);
    const bool typed = tag == "?" || tag == "tag:yaml.org,2002:int" || tag == "tag:yaml.org,2002:float" ||
                       tag == "tag:yaml.org,2002:bool";
    Add({typed ? PlainScalar(text) : Json(text), kNodeBytes + text.size(), 1, tag == "?" && text == "<<"}, mark,
        anchor);
  }
  void OnAlias(const YAML::Mark& mark, YAML::anchor_t anchor) override {
    const auto found = anchors_.find(anchor);
    if (found == anchors_.end()) throw YAML::ParserException(mark, "an alias refers to the value that contains it");
    if (open_.size() + found->second.depth > kMaxYamlDepth) TooDeep(mark);
    Spend(found->second, mark);
    Add(found->second, mark, YAML::NullAnchor);
  }
  void OnSequenceStart(const YAML::Mark& mark, const std::string& /*tag*/, YAML::anchor_t anchor,
                       YAML::EmitterStyle::value /*style*/) override {
    Open(Json::value_t::array, mark, anchor);
  }
  void OnMapStart(const YAML::Mark& mark, const std::string& /*tag*/, YAML::anchor_t anchor,
                  YAML::EmitterStyle::value /*style*/) override {
    Open(Json::value_t::object, mark, anchor);
  }
  void OnSequenceEnd() override { Close(); }
  void OnMapEnd() override { Close(); }

  YamlDocument document;

 private:
  static constexpr size_t kNodeBytes = 32;
  static constexpr size_t kMemoryOfNode = 96;
  static constexpr size_t kMaxWarnings = 8;

  struct Node {
    Json value;
    size_t bytes = 0;
    size_t depth = 0;
    bool merges = false;  // the key <<
  };
  struct Frame {
    Node node;
    YAML::Mark mark;
    int line = 0;      // that is recorded for its path: its key's, if it has one
    int key_line = 0;  // of its latest key
    YAML::anchor_t anchor = YAML::NullAnchor;
    std::string path;
    std::optional<std::string> key;
    bool merging = false;
    std::set<std::string> own_keys;
  };

  [[noreturn]] static void TooDeep(const YAML::Mark& mark) {
    throw YAML::ParserException(mark, fmt::format("nested more than {} deep", kMaxYamlDepth));
  }

  void Spend(const Node& copied, const YAML::Mark& mark) {
    spent_.alias_bytes += copied.bytes;
    if (spent_.alias_bytes <= kMaxYamlAliasBytes) return;
    throw YAML::ParserException(mark, fmt::format("aliases expand to more than {} MiB", kMaxYamlAliasBytes >> 20U));
  }

  void TakeMemory(size_t text_bytes, const YAML::Mark& mark) {
    spent_.memory_bytes += kMemoryOfNode + text_bytes;
    if (spent_.memory_bytes <= kMaxYamlMemoryBytes) return;
    throw YAML::ParserException(mark,
                                fmt::format("the values up to here may take more than {} MiB of memory; split the file",
                                            kMaxYamlMemoryBytes >> 20U));
  }

  // LineOf falls back on what contains a path, so a value on that same line needs no record.
  void NoteLine(const YAML::Mark& mark) {
    if (mark.line == open_.back().line) return;
    std::string path = NextPath();
    TakeMemory(path.size(), mark);
    document.lines[std::move(path)] = mark.line + 1;
  }

  std::string NextPath() const {
    if (open_.empty()) return "";
    const Frame& top = open_.back();
    if (top.node.value.is_array()) return fmt::format("{}[{}]", top.path, top.node.value.size());
    return (top.path.empty() ? "" : top.path + '.') + top.key.value_or("").substr(0, 320);
  }

  void Open(Json::value_t type, const YAML::Mark& mark, YAML::anchor_t anchor) {
    if (open_.size() >= kMaxYamlDepth) TooDeep(mark);
    if (!open_.empty() && open_.back().node.value.is_object() && !open_.back().key) {
      throw YAML::ParserException(mark, "a key must be a single value (is this a template that was not rendered?)");
    }
    std::string path = NextPath();
    const int line = !open_.empty() && open_.back().key ? open_.back().key_line : mark.line;
    Frame& frame = open_.emplace_back();
    frame.line = line;
    frame.node = {Json(type), kNodeBytes, 1};
    frame.mark = mark;
    frame.anchor = anchor;
    frame.path = std::move(path);
  }

  void Close() {
    Frame frame = std::move(open_.back());
    open_.pop_back();
    Add(std::move(frame.node), frame.mark, frame.anchor);
  }

  // As in kubectl, a merge replaces the keys before it, and of several maps the first wins.
  static void Merge(Json& into, const Json& from) {
    if (from.is_object()) into.update(from);
    if (!from.is_array()) return;
    for (auto item = from.rbegin(); item != from.rend(); ++item) Merge(into, *item);
  }

  void Add(Node node, const YAML::Mark& mark, YAML::anchor_t anchor) {
    TakeMemory(node.value.is_string() ? node.bytes : 0, mark);
    if (anchor != YAML::NullAnchor) {
      Spend(node, mark);
      anchors_[anchor] = node;
    }
    if (open_.empty()) {
      document.lines[""] = mark.line + 1;
      document.value = std::make_shared<const Json>(std::move(node.value));
      return;
    }
    Frame& top = open_.back();
    top.node.bytes += node.bytes;
    top.node.depth = std::max(top.node.depth, node.depth + 1);
    if (top.node.value.is_array()) {
      if (node.value.is_structured()) NoteLine(mark);
      top.node.value.push_back(std::move(node.value));
    } else if (!top.key) {
      top.key = node.value.is_null() ? "null" : TextAt(node.value, {});
      top.merging = node.merges;
      if (!top.merging && !top.own_keys.insert(*top.key).second && document.warnings.size() < kMaxWarnings) {
        document.warnings.push_back(fmt::format("{}: the key {} appears twice, and the last counts{}", mark.line + 1,
                                                Quoted(*top.key), open_.size() == 1 ? " (is a --- missing?)" : ""));
      }
      top.key_line = mark.line;
      NoteLine(mark);
    } else if (const std::string key = *std::exchange(top.key, std::nullopt); top.merging) {
      Merge(top.node.value, node.value);
    } else {
      top.node.value[key] = std::move(node.value);
    }
  }

  Spent& spent_;
  std::vector<Frame> open_;
  std::map<YAML::anchor_t, Node> anchors_;
};

// A JSON string with its characters in place of their \u escapes. One that cannot be read is left for yaml-cpp to
// refuse.
std::string Unescaped(const std::string& literal) {
  simdjson::dom::parser parser;
  std::string_view text;
  const bool read = parser.parse(literal).get(text) == simdjson::SUCCESS ||
                    parser.parse(RepairJson(literal, TooDeep::kPrune).value()).get(text) == simdjson::SUCCESS;
  return read ? DumpJson(text) : literal;
}

// JSON is YAML but for its surrogate pairs, which is how most programs write an emoji.
std::string WithoutSurrogates(std::string_view json) {
  std::string yaml;
  for (size_t open = 0; (open = json.find('"')) != json.npos;) {
    size_t close = open + 1;
    while (close < json.size() && json[close] != '"') close += json[close] == '\\' ? 2 : 1;
    const std::string literal(json.substr(open, close + 1 - open));
    yaml.append(json.substr(0, open))
        .append(Lowercase(literal).find("\\ud") == literal.npos ? literal : Unescaped(literal));
    json.remove_prefix(open + literal.size());
  }
  return yaml.append(json);
}

bool IsJson(std::string_view bytes) {
  if (bytes.starts_with("\ufeff")) bytes.remove_prefix(3);
  const std::string_view text = Trimmed(bytes);
  return (text.starts_with('{') || text.starts_with('[')) && text.find("\n---") == text.npos;
}

void Emit(const Json& value, YAML::Emitter& out) {
  if (value.is_structured()) {
    const bool flat = std::none_of(value.begin(), value.end(), [](const Json& item) { return item.is_structured(); });
    if (value.empty() || (value.is_array() && flat && value.dump().size() < 90)) out << YAML::Flow;
    out << (value.is_array() ? YAML::BeginSeq : YAML::BeginMap);
    for (auto item = value.begin(); item != value.end(); ++item) {
      if (value.is_object()) Emit(item.key(), out);
      Emit(*item, out);
    }
    out << (value.is_array() ? YAML::EndSeq : YAML::EndMap);
  } else if (value.is_string()) {
    const auto& text = value.get_ref<const std::string&>();
    const bool ambiguous =
        text.size() < 2 || !PlainScalar(text).is_string() || std::isalpha(static_cast<unsigned char>(text[0])) == 0;
    if (ambiguous) out << YAML::DoubleQuoted;
    out << text;
  } else if (value.is_null()) {
    out << YAML::Null;
  } else {
    out << value.dump();
  }
}

}  // namespace

int YamlDocument::LineOf(std::string path) const {
  while (!path.empty() && !lines.contains(path)) {
    const size_t last = path.find_last_of(".[");
    path.resize(last == std::string::npos ? 0 : last);
  }
  return lines.at(path);
}

Result<std::vector<YamlDocument>> ParseDocuments(std::string_view bytes) {
  if (const Result<> text = CheckText(bytes); !text) return Failure(text.error());
  const bool json = IsJson(bytes);
  if (json && bytes.starts_with("\ufeff")) bytes.remove_prefix(3);
  // Without the mark, a JSON value might be a key, and yaml-cpp would keep all its tokens until it has seen the end.
  std::istringstream stream(json ? "--- " + WithoutSurrogates(bytes) : std::string(bytes));
  std::vector<YamlDocument> documents;
  Builder::Spent spent;
  try {
    YAML::Parser parser(stream);
    // yaml-cpp yields empty documents for ever at a stray token, so one that makes no progress is an error.
    for (size_t empty = 0;;) {
      Builder builder(spent);
      if (!parser.HandleNextDocument(builder)) return documents;
      YamlDocument& document = builder.document;
      if (document.value->is_null()) {
        if (++empty > bytes.size() / 4 + 1)
          return Failure(fmt::format("line {}: unexpected text", document.LineOf("")));
        continue;
      }
      document.number = static_cast<int>(documents.size()) + 1;
      documents.push_back(std::move(document));
    }
  } catch (const YAML::Exception& error) {
    const int line = error.mark.line + 1;
    return Failure(fmt::format("line {}: {}{}", line, error.msg, LikelyCause(bytes, line, json)));
  } catch (const std::bad_alloc&) {
    documents = {};
    return Failure("line 1: there is not enough memory to read this file; split it");
  }
}

std::string ToYaml(const Json& value) {
  YAML::Emitter out;
  out.SetOutputCharset(YAML::EscapeNonAscii);
  Emit(value, out);
  return std::string(out.c_str()) + '\n';
}

}  // namespace fedquota::kube
