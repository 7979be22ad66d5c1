#pragma once

#include <string>
#include <vector>

namespace fedquota::cli {

// A command as its parser knows it, so that completions cannot drift from the flags.
struct Grammar {
  struct Flag {
    std::vector<std::string> names;  // none for a positional argument
    std::string value;               // as the help shows it, such as "FILE" or "TEXT:{json,yaml}"; empty for a switch
  };
  std::string name;
  std::vector<Flag> flags;
  std::vector<Grammar> commands;
};

// `fedquota completion`. Returns the exit code.
int RunCompletion(const std::string& shell);

// Prints what the last word can become, one a line, in the form that kubectl expects of a plugin: the last line is
// ":0" if file names are wanted, and ":4" if not.
int Complete(const Grammar& program, std::vector<std::string> words);

}  // namespace fedquota::cli
