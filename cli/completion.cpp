#include "cli/completion.h"

#include <algorithm>
#include <iostream>
#include <sstream>

#include "cli/terminal.h"

namespace fedquota::cli {
namespace {

constexpr const char* kBash = R"sh(_fedquota() {
  mapfile -t COMPREPLY < <("${COMP_WORDS[0]}" __complete "${COMP_WORDS[@]:1:COMP_CWORD}" 2>/dev/null)
  [[ ${#COMPREPLY[@]} -gt 0 ]] || return
  [[ ${COMPREPLY[-1]} == :0 ]] && compopt -o default
  unset 'COMPREPLY[-1]'
}
complete -F _fedquota fedquota kubectl-fedquota
)sh";

constexpr const char* kZsh = R"sh(#compdef fedquota kubectl-fedquota
_fedquota() {
  local -a lines
  lines=("${(@f)$(${words[1]} __complete "${(@)words[2,CURRENT]}" 2>/dev/null)}")
  if [[ ${lines[-1]} == :0 ]]; then _files; else compadd -- ${lines[1,-2]}; fi
}
if [[ ${funcstack[1]} == _fedquota ]]; then _fedquota; else compdef _fedquota fedquota kubectl-fedquota; fi
)sh";

constexpr const char* kFish = R"sh(function __fedquota_complete
  set -l words (commandline -opc)
  set -l word (commandline -ct)
  set -l lines ($words[1] __complete $words[2..] "$word" 2>/dev/null)
  if test "$lines[-1]" = :0
    __fish_complete_path "$word"
  else
    string match -v -- ':*' $lines
  end
end
complete -c fedquota -f -a '(__fedquota_complete)'
complete -c kubectl-fedquota -f -a '(__fedquota_complete)'
)sh";

std::vector<std::string> Choices(const std::string& value) {
  const size_t open = value.find('{');
  if (open == std::string::npos) return {};
  std::vector<std::string> choices;
  std::istringstream list(value.substr(open + 1, value.find('}') - open - 1));
  for (std::string choice; std::getline(list, choice, ',');) choices.push_back(choice);
  return choices;
}

// The flag that takes its value from the word after `previous`, or else the positional argument, if there is one.
const Grammar::Flag* Awaiting(const Grammar& command, const std::string& previous, const std::string& word) {
  const Grammar::Flag* positional = nullptr;
  for (const Grammar::Flag& flag : command.flags) {
    if (!flag.value.empty() && std::count(flag.names.begin(), flag.names.end(), previous) > 0) return &flag;
    if (flag.names.empty() && !word.starts_with('-')) positional = &flag;
  }
  return positional;
}

}  // namespace

int RunCompletion(const std::string& shell) {
  std::cout << (shell == "bash" ? kBash : shell == "zsh" ? kZsh : kFish);
  return kSuccess;
}

int Complete(const Grammar& program, std::vector<std::string> words) {
  // Bash splits --flag=value into three words.
  if (!words.empty() && words.back() == "=") words.back().clear();
  std::erase(words, "=");
  if (words.empty()) words.emplace_back();
  const Grammar* command = &program;
  for (const Grammar& named : program.commands) {
    if (words.size() > 1 && named.name == words.front()) command = &named;
  }
  const std::string& word = words.back();
  const Grammar::Flag* awaiting = Awaiting(*command, words.size() > 1 ? words[words.size() - 2] : "", word);
  std::vector<std::string> candidates;
  if (awaiting != nullptr) {
    candidates = Choices(awaiting->value);
  } else if (word.starts_with('-') || command->commands.empty()) {
    for (const Grammar::Flag& flag : command->flags) {
      if (!flag.names.empty()) candidates.push_back(flag.names.front());
    }
  } else {
    for (const Grammar& named : command->commands) candidates.push_back(named.name);
  }
  for (const std::string& candidate : candidates) {
    if (candidate.starts_with(word)) std::cout << candidate << '\n';
  }
  const bool files = awaiting != nullptr && (awaiting->value == "FILE" || awaiting->value == "DIR");
  std::cout << (files ? ":0\n" : ":4\n");
  return kSuccess;
}

}  // namespace fedquota::cli
