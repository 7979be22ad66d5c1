#include "tests/support/process.h"

#include <fcntl.h>
#include <netinet/in.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <sys/wait.h>
#include <unistd.h>

#include <random>

#include "kube/system_trust.h"
#include "tests/support/paths.h"
#include "tests/support/socket.h"

namespace fedquota::test {
namespace {

std::vector<char*> Pointers(Arguments& strings) {
  std::vector<char*> pointers;
  pointers.reserve(strings.size() + 1);
  for (std::string& text : strings) pointers.push_back(text.data());
  pointers.push_back(nullptr);
  return pointers;
}

}  // namespace

Process::Process(Arguments arguments, const std::string& output, const std::string& errors,
                 const Environment& environment, const std::string& input) {
  Environment variables = environment;
  variables.merge(kube::OriginalEnvironment());
  Arguments assignments;
  for (const auto& [name, value] : variables) assignments.push_back((name + '=').append(value));
  const std::vector<char*> argv = Pointers(arguments);
  const std::vector<char*> envp = Pointers(assignments);
  pid_ = fork();
  if (pid_ < 0) throw std::runtime_error("cannot start " + arguments[0]);
  if (pid_ > 0) return;
  prctl(PR_SET_PDEATHSIG, SIGKILL);
  std::signal(SIGPIPE, SIG_DFL);
  dup2(open(input.c_str(), O_RDONLY), STDIN_FILENO);
  dup2(open(output.c_str(), O_WRONLY | O_CREAT | O_APPEND, 0600), STDOUT_FILENO);
  dup2(open(errors.c_str(), O_WRONLY | O_CREAT | O_APPEND, 0600), STDERR_FILENO);
  closefrom(STDERR_FILENO + 1);
  execvpe(argv[0], argv.data(), envp.data());
  perror(argv[0]);
  _exit(127);
}

void Process::Signal(int signal) const {
  if (!code_) kill(pid_, signal);
}

bool Process::Reap(int flags) {
  int status = 0;
  if (!code_ && waitpid(pid_, &status, flags) == pid_)
    code_ = WIFEXITED(status) ? WEXITSTATUS(status) : 128 + WTERMSIG(status);
  return code_.has_value();
}

bool Process::Running() { return !Reap(WNOHANG); }

int Process::Wait() { return Reap(0) ? *code_ : -1; }

int Process::Stop(int signal) {
  Signal(signal);
  return Wait();
}

Outcome RunProgram(Arguments arguments, const std::string& input, const Environment& environment) {
  const TempDir dir;
  const int code = Process(std::move(arguments), dir / "out", dir / "err", environment, dir.Write("in", input)).Wait();
  return {code, Slurp(dir / "out"), Slurp(dir / "err")};
}

Outcome RunFedquota(Arguments arguments, const std::string& input, const Environment& environment) {
  arguments.insert(arguments.begin(), BuildPath("fedquota"));
  return RunProgram(std::move(arguments), input, environment);
}

Arguments operator+(Arguments first, const Arguments& second) {
  first.insert(first.end(), second.begin(), second.end());
  return first;
}

int FreePort() {
  for (std::random_device random;;) {
    // Below the ephemeral range. An abstract socket, kept until this process ends, tells other tests that it is taken.
    const int port = std::uniform_int_distribution(20000, 32000)(random);
    sockaddr_un name{AF_UNIX, {}};
    ("fedquota-port-" + std::to_string(port)).copy(&name.sun_path[1], sizeof name.sun_path - 1);
    const int claim = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0);
    if (bind(claim, reinterpret_cast<sockaddr*>(&name), sizeof name) == 0 && Socket::Listen(port)) return port;
    close(claim);
  }
}

Environment FalseClock(const std::string& offset_file) {
  const std::string library = RunProgram({"faketime", "-m", "-f", "+0", "printenv", "LD_PRELOAD"}).out;
  if (library.find("libfaketime") == std::string::npos) throw std::runtime_error("scripts/test installs faketime");
  return {{"LD_PRELOAD", library.substr(0, library.find('\n'))},
          {"FAKETIME_TIMESTAMP_FILE", offset_file},
          {"FAKETIME_CACHE_DURATION", "1"},
          {"FAKETIME_DONT_FAKE_MONOTONIC", "1"},
          {"FAKETIME_FORCE_MONOTONIC_FIX", "0"},
          {"ASAN_OPTIONS", "verify_asan_link_order=0"}};
}

int Setting(const char* name, int fallback) {
  const char* value = std::getenv(name);
  return value != nullptr ? std::stoi(value) : fallback;
}

}  // namespace fedquota::test
