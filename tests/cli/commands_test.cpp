// What all commands share: the reference, completions, colour, and the name of the plugin.

#include <gmock/gmock.h>

#include <filesystem>

#include "tests/support/paths.h"
#include "tests/support/process.h"

namespace fedquota::test {
namespace {

using testing::HasSubstr;
using testing::Not;

TEST(Commands, TheReferenceIsWhatTheHelpSays) {
  const Outcome outcome = RunProgram({SourcePath("scripts/cli-reference"), "--check", BuildPath("fedquota")});
  EXPECT_EQ(outcome.code, 0) << outcome.out << outcome.err;
}

TEST(Commands, CompletionsComeFromTheFlags) {
  EXPECT_EQ(RunFedquota({"__complete", "d"}).out, "devices\ndoctor\n:4\n");
  EXPECT_EQ(RunFedquota({"__complete", "usage", "--al"}).out, "--all-namespaces\n:4\n");
  EXPECT_EQ(RunFedquota({"__complete", "usage", "-A", "-o", ""}).out, "table\nwide\njson\nyaml\n:4\n");
  EXPECT_EQ(RunFedquota({"__complete", "usage", "--output", "=", "j"}).out, "json\n:4\n");
  EXPECT_EQ(RunFedquota({"__complete", "check", "-f", ""}).out, ":0\n");
  EXPECT_EQ(RunFedquota({"__complete", "completion", "z"}).out, "zsh\n:4\n");
  EXPECT_EQ(RunFedquota({"__complete", "serve", "--unsafe"}).out, ":4\n");
}

TEST(Commands, TheBashScriptCompletes) {
  const char* script = R"sh(source <("$0" completion bash)
      COMP_WORDS=("$0" check --q) COMP_CWORD=2; _fedquota; echo "${COMPREPLY[*]}")sh";
  EXPECT_EQ(RunProgram({"bash", "-c", script, BuildPath("fedquota")}).out, "--quota\n");
}

TEST(Commands, ItAnswersToKubectlsNames) {
  const TempDir dir;
  for (const char* name : {"kubectl-fedquota", "kubectl_complete-fedquota"}) {
    std::filesystem::create_symlink(BuildPath("fedquota"), dir / name);
  }
  EXPECT_THAT(RunProgram({dir / "kubectl-fedquota", "usage", "--help"}).out,
              HasSubstr("Usage: kubectl fedquota usage"));
  EXPECT_EQ(RunProgram({dir / "kubectl_complete-fedquota", "ex"}).out, "explain\n:4\n");
}

TEST(Commands, OnlyATerminalThatWantsColourGetsIt) {
  const std::string examples = SourcePath("manifests/examples/");
  const std::string command =
      "'" + BuildPath("fedquota") + "' check -f '" + examples + "deployment.yaml' --quota '" + examples + "quota.yaml'";
  const Arguments on_terminal = {"script", "-qec", command, "/dev/null"};
  const auto plain = testing::AllOf(HasSubstr("fits"), Not(HasSubstr("\x1b")));
  EXPECT_THAT(RunProgram(on_terminal, "", {{"TERM", "xterm"}, {"NO_COLOR", ""}}).out, HasSubstr("\x1b[32mfits\x1b[0m"));
  EXPECT_THAT(RunProgram(on_terminal, "", {{"TERM", "xterm"}, {"NO_COLOR", "1"}}).out, plain);
  EXPECT_THAT(RunProgram({"sh", "-c", command}, "", {{"TERM", "xterm"}, {"NO_COLOR", ""}}).out, plain);
}

}  // namespace
}  // namespace fedquota::test
