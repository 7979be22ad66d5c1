#include "kube/yaml.h"

#include <gmock/gmock.h>

#include <nlohmann/json.hpp>

namespace fedquota::kube {
namespace {

using testing::AllOf;
using testing::HasSubstr;
using testing::StartsWith;

// The documents as one JSON array, or else the error.
std::string Read(const std::string& bytes) {
  const Result<std::vector<YamlDocument>> documents = ParseDocuments(bytes);
  if (!documents) return documents.error().message;
  Json all = Json::array();
  for (const YamlDocument& document : *documents) all.push_back(*document.value);
  return all.dump();
}

std::string Utf16(const std::u16string& text, bool big_endian) {
  std::string bytes;
  for (const char16_t unit : text) {
    const char high = static_cast<char>(unit >> 8U);
    const char low = static_cast<char>(unit & 0xffU);
    bytes += {big_endian ? high : low, big_endian ? low : high};
  }
  return bytes;
}

TEST(Yaml, ASurrogatePairInJsonIsOneCharacter) {
  EXPECT_EQ(Read(R"({"a": "\ud83d\uDE00 \ud83d\n\\ud83d"})"), "[{\"a\":\"\U0001f600 \ufffd\\n\\\\ud83d\"}]");
}

TEST(Yaml, FilesAsEditorsSaveThemReadAlike) {
  const std::map<std::string, std::string> files = {
      {"clean", "a: é\n---\nb: 2\n"},
      {"no final newline", "a: é\n---\nb: 2"},
      {"CRLF", "a: é\r\n---\r\nb: 2\r\n"},
      {"BOM",
       "\xef\xbb\xbf"
       "a: é\n---\nb: 2\n"},
      {"UTF-16LE", Utf16(u"\ufeffa: é\r\n---\r\nb: 2\r\n", false)},
      {"UTF-16BE", Utf16(u"\ufeffa: é\n---\nb: 2\n", true)},
      {"UTF-16LE without a mark", Utf16(u"a: é\n---\nb: 2\n", false)},
      {"empty documents", "---\n# nothing\n---\na: é\n---\n---\nb: 2\n...\n---\n"},
      {"JSON lines", "{\"a\": \"é\"}\n{\"b\": 2}\n"},
      {"JSON with tabs", "{\n\t\"a\":\t\"\\u00e9\"\n}{\"b\":2}"},
      {"JSON with a BOM and CRLF", "\ufeff{\r\n\"a\": \"é\"\r\n}\r\n{\"b\": 2\t}\r\n"},
      {"JSON in UTF-16", Utf16(u"\ufeff{\r\n\t\"a\": \"é\"\r\n}\r\n{\"b\": 2}\r\n", false)},
      {"JSON documents", "{\"a\": \"é\"}\n---\n{\"b\": 2}\n"},
  };
  for (const auto& [name, bytes] : files) EXPECT_EQ(Read(bytes), R"([{"a":"é"},{"b":2}])") << name;
}

TEST(Yaml, AFileThatWouldBeMisreadIsRefusedWithItsCause) {
  const std::string lone_return = "a line ends in a carriage return alone; save the file with LF or CRLF";
  EXPECT_EQ(Read("a: é\r---\rb: 2\r"), "line 1: " + lone_return);
  EXPECT_EQ(Read("a: 1\n# a comment\rb: 2\n"), "line 2: " + lone_return);
  EXPECT_EQ(Read(Utf16(u"\ufeff# a comment\rb: 2\r", false)), "line 1: " + lone_return);
  EXPECT_EQ(Read("a: \xe9\n---\nb: 2\n"), "line 1: not UTF-8; save the file as UTF-8");
  EXPECT_EQ(Read("a: é\r\n---\r\nb: 2\r\n\x1a"), "line 4: a DOS end-of-file mark (Ctrl-Z); remove it");
  EXPECT_EQ(Read("\ufeffa: é\n\ufeff---\nb: 2\n"), "line 2: a byte order mark, as where files were joined; remove it");
  EXPECT_EQ(Read(Utf16(u"\ufeffa: é\n\ufeffb: 2\n", false)),
            "line 2: a byte order mark, as where files were joined; remove it");
  EXPECT_EQ(Read(Utf16(u"\ufeffa: 1\nb: \x01\n", true)), "line 2: a control character; this is not a text file");
}

TEST(Yaml, NothingIsNoDocuments) {
  for (const char* text : {"", "\n", "# a comment\n", "---\n---\n", "\xef\xbb\xbf"})
    EXPECT_EQ(Read(text), "[]") << text;
}

TEST(Yaml, ScalarsAreWhatKubectlTakesThemFor) {
  EXPECT_EQ(Read("[1, '1', 0.5, 1e3, 2048m, 0.10000000000000000001, yes, 'no', ~]"),
            R"([[1,"1",0.5,1000,"2048m",0.1,true,"no",null]])");
  EXPECT_EQ(Read("[010, 0x10, 1_0, 0o17, -0b11, 08, +.5, 5E, 1.2.3, 0x, _1, y, N]"),
            R"([[8,16,10,15,-3,8,0.5,"5E","1.2.3","0x","_1",true,false]])");
}

TEST(Yaml, AMergeReplacesTheKeysBeforeItAndNotThoseAfter) {
  EXPECT_EQ(Read("a: &x {p: 1, q: 1}\nb: {q: 2, <<: *x}\nc: {<<: [*x], p: 3}"),
            R"([{"a":{"p":1,"q":1},"b":{"p":1,"q":1},"c":{"p":3,"q":1}}])");
}

TEST(Yaml, AliasesCannotExpandWithoutBound) {
  std::string text = "a0: &a0 " + std::string(100'000, 'x') + '\n';
  for (int i = 1; i < 30; ++i) {
    const std::string name = "a" + std::to_string(i);
    const std::string previous = "*a" + std::to_string(i - 1);
    text += name + ": &" + name + " [" + previous + ", " + previous + "]\n";
  }
  EXPECT_THAT(Read(text), AllOf(StartsWith("line "), HasSubstr("aliases expand to more than 32 MiB")));
  EXPECT_EQ(Read("a: &x [*x]"), "line 1: an alias refers to the value that contains it");
}

TEST(Yaml, DepthIsBounded) {
  const auto nested = [](size_t depth, const std::string& core = "") {
    return std::string(depth, '[') + core + std::string(depth, ']');
  };
  EXPECT_EQ(Read(nested(kMaxYamlDepth)), nested(kMaxYamlDepth + 1));
  EXPECT_EQ(Read(nested(kMaxYamlDepth + 1)), "line 1: nested more than 128 deep");
  EXPECT_EQ(Read(nested(100'000)), "line 1: nested more than 128 deep");
  EXPECT_EQ(Read("a: &x " + nested(100) + "\nb: " + nested(100, "*x")), "line 2: nested more than 128 deep");
}

TEST(Yaml, ErrorsNameTheLineAndTheCause) {
  EXPECT_EQ(Read("kind: A\nname: x\nkind: B\n"), R"([{"kind":"B","name":"x"}])");
  EXPECT_THAT(kube::ParseDocuments("kind: A\nname: x\nkind: B\n")->front().warnings,
              testing::ElementsAre("3: the key \"kind\" appears twice, and the last counts (is a --- missing?)"));
  EXPECT_THAT(Read("a: 1\nb: {{ .Values.b }}\n"), AllOf(StartsWith("line 2: "), HasSubstr("template")));
  EXPECT_EQ(Read("a: 1\r\nb: \x01\r\n"), "line 2: a control character; this is not a text file");
  EXPECT_THAT(Read("a: 1\n---\nb: *nowhere\n"), StartsWith("line 3: "));
  EXPECT_THAT(Read("{\"a\": 1}\n{\"b\": 1,\n\"b\": 2]"), StartsWith("line 3: "));
  EXPECT_THAT(Read("{\"a\": [1, 2"), StartsWith("line 1: "));
  EXPECT_THAT(Read(","), StartsWith("line 1: "));
}

TEST(Yaml, PastedTextIsRecognised) {
  EXPECT_THAT(Read("// a note\n{\n  \"a\": 1\n}"), HasSubstr("line 1 is a comment, which JSON cannot have"));
  EXPECT_THAT(Read("{\n\t// a note\n\t\"a\": 1\n}"), HasSubstr("line 2 is a comment, which JSON cannot have"));
  EXPECT_THAT(Read("```yaml\na: 1\n```\n"), HasSubstr("line 1 is a Markdown fence"));
  EXPECT_THAT(Read("a:\n\tb: 1\n"), HasSubstr("line 2 is indented with a tab"));
  EXPECT_THAT(Read("a:\u00a0x\nb: y\n"), HasSubstr("line 1 has a no-break space"));
}

TEST(Yaml, AFieldIsFoundAtItsLineOrItsParents) {
  const auto documents = ParseDocuments("a: 1\n---\n---\nspec:\n  list:\n    - x: 1\n    - y: 2\n").value();
  ASSERT_EQ(documents.size(), 2U);
  EXPECT_EQ(documents[1].number, 2);
  EXPECT_EQ(documents[1].LineOf("spec.list[1].y"), 7);
  EXPECT_EQ(documents[1].LineOf("spec.list[0].absent"), 6);
  EXPECT_EQ(documents[1].LineOf("absent"), 4);
  EXPECT_EQ(ParseDocuments("{\"a\": 1}\n{\n\"b\": 2}").value().at(1).LineOf("b"), 3);
}

TEST(Yaml, WhatIsWrittenReadsBackTheSame) {
  const Json value = Json::parse(R"({"texts": ["4", "1e3", "yes", "null", "Null", "", "a: b", "a #b", "two\nlines"],
      "no": {}, "list": [], "numbers": [4, 0.5], "nothing": null, "flag": true, "escape": "a\u001b[0m"})");
  EXPECT_EQ(Read(ToYaml(value)), Json::array({value}).dump());
}

}  // namespace
}  // namespace fedquota::kube
