#pragma once

#include <sys/types.h>

#include <csignal>
#include <map>
#include <optional>
#include <string>
#include <vector>

namespace fedquota::test {

using Arguments = std::vector<std::string>;
using Environment = std::map<std::string, std::string>;

// A child process. It dies with this object, and with the thread that started it.
class Process {
 public:
  // Output is appended to the files, which may be the same one.
  Process(Arguments arguments, const std::string& output, const std::string& errors,
          const Environment& environment = {}, const std::string& input = "/dev/null");
  Process(const Process&) = delete;
  Process& operator=(const Process&) = delete;
  ~Process() { Stop(SIGKILL); }

  pid_t pid() const { return pid_; }
  void Signal(int signal) const;
  bool Running();
  // These return the exit code, or 128 plus the signal.
  int Wait();
  int Stop(int signal);

 private:
  bool Reap(int flags);

  pid_t pid_;
  std::optional<int> code_;
};

struct Outcome {
  int code = 0;
  std::string out;
  std::string err;
};

Outcome RunProgram(Arguments arguments, const std::string& input = "", const Environment& environment = {});
// Runs the fedquota that was built.
Outcome RunFedquota(Arguments arguments, const std::string& input = "", const Environment& environment = {});

Arguments operator+(Arguments first, const Arguments& second);

// Sets a program's wall clock off by what the file says from time to time, such as "+2d".
Environment FalseClock(const std::string& offset_file);
// A number from this program's environment.
int Setting(const char* name, int fallback);

// A loopback port that neither another test nor an outgoing connection will take.
int FreePort();

}  // namespace fedquota::test
