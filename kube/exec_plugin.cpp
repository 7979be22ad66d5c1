#include "kube/exec_plugin.h"

#include <fcntl.h>
#include <poll.h>
#include <spawn.h>
#include <sys/wait.h>
#include <unistd.h>

#include <array>
#include <csignal>
#include <nlohmann/json.hpp>
#include <thread>

#include "base/json.h"
#include "kube/base64.h"
#include "kube/envelopes.h"
#include "kube/system_trust.h"
#include "kube/timestamps.h"

namespace fedquota::kube {
namespace {

using Clock = std::chrono::steady_clock;

constexpr std::chrono::seconds kTimeLimit{30};
constexpr size_t kMaxOutputBytes = size_t{1} << 20U;

std::vector<std::string> PluginEnvironment(const Config& config, const Credential& credential) {
  Json info = {
      {"apiVersion", config.exec->api_version}, {"kind", "ExecCredential"}, {"spec", {{"interactive", false}}}};
  if (config.exec->wants_cluster) {
    info["spec"]["cluster"] = {{"server", config.server},
                               {"tls-server-name", config.server_name},
                               {"insecure-skip-tls-verify", config.insecure},
                               {"certificate-authority-data", ToBase64(credential.ca)}};
  }
  std::map<std::string, std::string> variables = config.exec->env;
  variables["KUBERNETES_EXEC_INFO"] = info.dump(-1, ' ', false, Json::error_handler_t::replace);
  variables.merge(OriginalEnvironment());
  std::vector<std::string> list;
  list.reserve(variables.size());
  for (const auto& [name, value] : variables) list.push_back((name + '=').append(value));
  return list;
}

std::vector<char*> Pointers(std::vector<std::string>& strings) {
  std::vector<char*> pointers(strings.size() + 1, nullptr);
  std::transform(strings.begin(), strings.end(), pointers.begin(), [](std::string& text) { return text.data(); });
  return pointers;
}

// Starts the program with its standard output on `output`, and with no signal blocked.
Result<pid_t> Spawn(std::vector<std::string> arguments, std::vector<std::string> environment, int output) {
  posix_spawn_file_actions_t actions;
  posix_spawn_file_actions_init(&actions);
  posix_spawn_file_actions_addopen(&actions, STDIN_FILENO, "/dev/null", O_RDONLY, 0);
  posix_spawn_file_actions_adddup2(&actions, output, STDOUT_FILENO);
  posix_spawn_file_actions_addclosefrom_np(&actions, STDERR_FILENO + 1);
  posix_spawnattr_t attributes;
  posix_spawnattr_init(&attributes);
  sigset_t none;
  sigemptyset(&none);
  posix_spawnattr_setsigmask(&attributes, &none);
  posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETSIGMASK);
  pid_t child = 0;
  const int error = posix_spawnp(&child, arguments[0].c_str(), &actions, &attributes, Pointers(arguments).data(),
                                 Pointers(environment).data());
  posix_spawn_file_actions_destroy(&actions);
  posix_spawnattr_destroy(&attributes);
  if (error != 0) return Failure("cannot be started: " + std::generic_category().message(error));
  return child;
}

Result<std::string> Collect(pid_t child, int input) {
  const Clock::time_point deadline = Clock::now() + kTimeLimit;
  std::string output;
  std::array<char, 4096> block{};
  bool open = true;
  int status = 0;
  while (open || waitpid(child, &status, WNOHANG) == 0) {
    if (Clock::now() > deadline || output.size() > kMaxOutputBytes) {
      kill(child, SIGKILL);
      waitpid(child, nullptr, 0);
      return Failure("took more than 30 s or printed more than 1 MiB");
    }
    pollfd readable{open ? input : -1, POLLIN, 0};
    if (poll(&readable, 1, open ? 100 : 2) <= 0) continue;
    const ssize_t size = read(input, block.data(), block.size());
    open = size > 0;
    if (open) output.append(block.data(), size);
  }
  if (status != 0)
    return Failure(WIFEXITED(status) ? "exited with status " + std::to_string(WEXITSTATUS(status)) : "was killed");
  return output;
}

Result<std::chrono::seconds> Run(const Config& config, Credential& credential) {
  std::array<int, 2> ends{};
  if (pipe2(ends.data(), O_CLOEXEC) != 0) return Failure("cannot be given a pipe");
  std::vector<std::string> arguments = config.exec->args;
  arguments.insert(arguments.begin(), config.exec->command);
  const Result<pid_t> child = Spawn(std::move(arguments), PluginEnvironment(config, credential), ends[1]);
  close(ends[1]);
  const Result<std::string> output = child.and_then([&](pid_t pid) { return Collect(pid, ends[0]); });
  close(ends[0]);
  if (!output) return Failure(output.error());

  const Json answer = ParseJson(*output).value_or(Json());
  const Json& status = At(answer, {"status"});
  credential.token = TextAt(status, {"token"});
  if (const std::string certificate = TextAt(status, {"clientCertificateData"}); !certificate.empty()) {
    credential.certificate = certificate;
    credential.key = TextAt(status, {"clientKeyData"});
  } else if (credential.token.empty()) {
    return Failure("did not print an ExecCredential with a token or a certificate");
  }
  const auto expiry = ParseTimestamp(TextAt(status, {"expirationTimestamp"}));
  if (!expiry) return std::chrono::hours(24);
  return std::chrono::duration_cast<std::chrono::seconds>((*expiry - std::chrono::system_clock::now()) * 0.9);
}

}  // namespace

Result<std::chrono::seconds> RunExecPlugin(const Config& config, Credential& credential) {
  return Run(config, credential).map_error([&](const Error& error) {
    return Error{"credential plugin " + config.exec->command + ' ' + error.message};
  });
}

}  // namespace fedquota::kube
