#include "kube/yaml.h"

#include <yaml-cpp/eventhandler.h>
#include <yaml-cpp/yaml.h>

#include <nlohmann/json.hpp>
#include <set>
#include <sstream>

#include "kube/encoding.h"

namespace fedquota::kube {
namespace {

// The type of an unquoted scalar, as kubectl reads it. Numbers that a double would round stay text.
Json PlainScalar(const std::string& text) {
  static const std::set<std::string> kTrue = {"true", "True", "TRUE", "yes", "Yes", "YES", "on", "On", "ON"};
  static const std::set<std::string> kFalse = {"false", "False", "FALSE", "no", "No", "NO", "off", "Off", "OFF"};
  if (kTrue.contains(text)) return true;
  if (kFalse.contains(text)) return false;
  if (text.empty() || text.find_first_not_of("-.0123456789") != std::string::npos) return text;
  Json number = Json::parse(text, nullptr, false);
  return number.is_number() && number.dump() == text ? number : Json(text);
}

// Builds one document from the parser's events, which unlike yaml-cpp's own tree lets expansion be bounded.
class Builder final : public YAML::EventHandler {
 public:
  explicit Builder(size_t& alias_bytes) : alias_bytes_(alias_bytes) {}

  void OnDocumentStart(const YAML::Mark& /*mark*/) override {}
  void OnDocumentEnd() override {}
  void OnNull(const YAML::Mark& mark, YAML::anchor_t anchor) override {
    Add({nullptr, kNodeBytes, 1}, "null", mark, anchor);
  }
  void OnScalar(const YAML::Mark& mark, const std::string& tag, YAML::anchor_t anchor,
                const std::string& text) override {
    Add({tag == "?" ? PlainScalar(text) : Json(text), kNodeBytes + text.size(), 1}, text, mark, anchor);
  }
  void OnAlias(const YAML::Mark& mark, YAML::anchor_t anchor) override {
    const auto found = anchors_.find(anchor);
    if (found == anchors_.end()) throw YAML::ParserException(mark, "an alias refers to the value that contains it");
    if (open_.size() + found->second.depth > kMaxYamlDepth) TooDeep(mark);
    Spend(found->second, mark);
    Add(found->second, TextAt(found->second.value, {}), mark, YAML::NullAnchor);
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

  struct Node {
    Json value;
    size_t bytes = 0;
    size_t depth = 0;
  };
  struct Frame {
    Node node;
    YAML::Mark mark;
    YAML::anchor_t anchor = YAML::NullAnchor;
    std::string path;
    std::optional<std::string> key;
    std::set<std::string> own_keys;
  };

  [[noreturn]] static void TooDeep(const YAML::Mark& mark) {
    throw YAML::ParserException(mark, "nested more than " + std::to_string(kMaxYamlDepth) + " deep");
  }

  void Spend(const Node& copied, const YAML::Mark& mark) {
    alias_bytes_ += copied.bytes;
    if (alias_bytes_ <= kMaxYamlAliasBytes) return;
    throw YAML::ParserException(mark,
                                "aliases expand to more than " + std::to_string(kMaxYamlAliasBytes >> 20U) + " MiB");
  }

  std::string NextPath() const {
    if (open_.empty()) return "";
    const Frame& top = open_.back();
    if (top.node.value.is_array()) return top.path + '[' + std::to_string(top.node.value.size()) + ']';
    return (top.path.empty() ? "" : top.path + '.') + top.key.value_or("").substr(0, 320);
  }

  void Open(Json::value_t type, const YAML::Mark& mark, YAML::anchor_t anchor) {
    if (open_.size() >= kMaxYamlDepth) TooDeep(mark);
    if (!open_.empty() && open_.back().node.value.is_object() && !open_.back().key) {
      throw YAML::ParserException(mark, "a key must be a single value (is this a template that was not rendered?)");
    }
    std::string path = NextPath();
    Frame& frame = open_.emplace_back();
    frame.node = {Json(type), kNodeBytes, 1};
    frame.mark = mark;
    frame.anchor = anchor;
    frame.path = std::move(path);
  }

  void Close() {
    Frame frame = std::move(open_.back());
    open_.pop_back();
    Add(std::move(frame.node), "", frame.mark, frame.anchor);
  }

  static void Merge(Json& into, const Json& from) {
    if (from.is_array()) {
      for (const Json& item : from) Merge(into, item);
    }
    if (!from.is_object()) return;
    for (const auto& member : from.items()) into.emplace(member.key(), member.value());
  }

  void Add(Node node, const std::string& text, const YAML::Mark& mark, YAML::anchor_t anchor) {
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
      if (node.value.is_structured()) document.lines[NextPath()] = mark.line + 1;
      top.node.value.push_back(std::move(node.value));
    } else if (!top.key) {
      if (text != "<<" && !top.own_keys.insert(text).second) {
        throw YAML::ParserException(mark, "the key \"" + text.substr(0, 100) + "\" appears twice (is a --- missing?)");
      }
      top.key = text;
      document.lines[NextPath()] = mark.line + 1;
    } else if (const std::string key = *std::exchange(top.key, std::nullopt); key == "<<") {
      Merge(top.node.value, node.value);
    } else {
      top.node.value[key] = std::move(node.value);
    }
  }

  size_t& alias_bytes_;
  std::vector<Frame> open_;
  std::map<YAML::anchor_t, Node> anchors_;
};

// Moves the escape at the start of `json` to `yaml`, and returns its length. YAML has no surrogate pairs, and half of
// one is read as the replacement character.
size_t CopyEscape(std::string_view json, std::string& yaml) {
  if (json.size() < 6 || json[1] != 'u' || (json[2] | 0x20) != 'd' || json[3] < '8') {
    yaml += json.substr(0, 2);
    return 2;
  }
  const Json pair = Json::parse('"' + std::string(json.substr(0, 12)) + '"', nullptr, false);
  yaml += pair.is_string() ? pair.get<std::string>() : "\\uFFFD";
  return pair.is_string() ? 12 : 6;
}

// Makes JSON into YAML with the same line numbers: values that follow one another become documents, and tabs between
// tokens become spaces.
std::string JsonAsYaml(std::string_view json, std::vector<int>& added_lines) {
  std::string yaml;
  int depth = 0;
  int documents = 0;
  bool quoted = false;
  for (size_t i = 0; i < json.size(); ++i) {
    const char c = json[i];
    if (quoted && c == '\\') {
      i += CopyEscape(json.substr(i), yaml) - 1;
      continue;
    }
    if (c == '"') quoted = !quoted;
    if (!quoted && (c == '{' || c == '[') && depth++ == 0) {
      if (documents > 0) yaml += "\n---\n";
      added_lines.push_back(2 * documents++);
    }
    if (!quoted && (c == '}' || c == ']')) --depth;
    yaml += !quoted && c == '\t' ? ' ' : c;
  }
  return yaml;
}

// The parser's words seldom name the cause when text was pasted or typed in the wrong editor. It often stops a line
// after the fault.
std::string LikelyCause(const std::string& text, int line) {
  std::istringstream lines(text);
  int number = 0;
  for (std::string content; ++number <= line && std::getline(lines, content);) {
    if (number < line - 1) continue;
    const std::string where = " (line " + std::to_string(number);
    const size_t first = content.find_first_not_of(' ');
    if (content.starts_with("```")) return where + " is a Markdown fence; remove it)";
    if (first != std::string::npos && content[first] == '\t') return where + " is indented with a tab; use spaces)";
    if (content.find("\xc2\xa0") != std::string::npos) return where + " has a no-break space; use a plain one)";
  }
  return "";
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
  Result<std::string> text = ToUtf8Lines(bytes);
  if (!text) return Failure(text.error());
  const size_t first = text->find_first_not_of(" \t\n");
  const bool json = first != std::string::npos && ((*text)[first] == '{' || (*text)[first] == '[') &&
                    text->find("\n---") == std::string::npos;
  std::vector<int> added_lines;
  std::istringstream stream(json ? JsonAsYaml(*text, added_lines) : *text);
  std::vector<YamlDocument> documents;
  const auto added = [&] { return documents.size() < added_lines.size() ? added_lines[documents.size()] : 0; };
  size_t alias_bytes = 0;
  try {
    YAML::Parser parser(stream);
    // yaml-cpp yields empty documents for ever at a stray token, so one that makes no progress is an error.
    for (size_t empty = 0;;) {
      Builder builder(alias_bytes);
      if (!parser.HandleNextDocument(builder)) return documents;
      YamlDocument& document = builder.document;
      if (document.value->is_null()) {
        if (++empty > text->size() / 4 + 1)
          return Failure("line " + std::to_string(document.LineOf("") - added()) + ": unexpected text");
        continue;
      }
      for (auto& [path, line] : document.lines) line -= added();
      document.number = static_cast<int>(documents.size()) + 1;
      documents.push_back(std::move(document));
    }
  } catch (const YAML::Exception& error) {
    const int line = error.mark.line + 1 - added();
    return Failure("line " + std::to_string(line) + ": " + error.msg + (json ? "" : LikelyCause(*text, line)));
  }
}

std::string ToYaml(const Json& value) {
  YAML::Emitter out;
  Emit(value, out);
  return std::string(out.c_str()) + '\n';
}

}  // namespace fedquota::kube
