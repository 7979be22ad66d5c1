#include "kube/exec_plugin.h"

#include <fcntl.h>
#include <fmt/core.h>
#include <poll.h>
#include <spawn.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <csignal>
#include <nlohmann/json.hpp>
#include <system_error>

#include "base/base64.h"
#include "base/json.h"
#include "base/text.h"
#include "base/time.h"
#include "kube/envelopes.h"
#include "kube/system_trust.h"

namespace fedquota::kube {
namespace {

using Clock = std::chrono::steady_clock;

constexpr std::chrono::seconds kTimeLimit{30};
constexpr std::chrono::hours kLongestLifetime{48};
constexpr size_t kMaxOutputBytes = size_t{1} << 20U;

// As `NAME=value`.
std::vector<std::string> PluginEnvironment(const Config& config, const Credential& credential) {
  Json info = {
      {"apiVersion", config.exec->api_version}, {"kind", "ExecCredential"}, {"spec", {{"interactive", false}}}};
  if (config.exec->wants_cluster) {
    info["spec"]["cluster"] = {{"server", config.server},
                               {"tls-server-name", config.server_name},
                               {"insecure-skip-tls-verify", config.insecure},
                               {"certificate-authority-data", ToBase64(credential.ca)}};
    if (!config.proxy.empty()) info["spec"]["cluster"]["proxy-url"] = config.proxy;
    if (const Result<Json> own = ParseJson(config.exec->cluster_config)) info["spec"]["cluster"]["config"] = *own;
  }
  std::map<std::string, std::string> variables = config.exec->env;
  variables["KUBERNETES_EXEC_INFO"] = info.dump(-1, ' ', false, Json::error_handler_t::replace);
  variables.merge(OriginalEnvironment());
  std::vector<std::string> environment;
  environment.reserve(variables.size());
  for (const auto& [name, value] : variables) environment.push_back(fmt::format("{}={}", name, value));
  return environment;
}

// As exec takes a list of strings.
std::vector<char*> NullTerminated(std::vector<std::string>& texts) {
  std::vector<char*> pointers(texts.size() + 1, nullptr);
  std::ranges::transform(texts, pointers.begin(), [](std::string& text) { return text.data(); });
  return pointers;
}

// The child has no input, no blocked signal, and of our descriptors only standard error.
Result<pid_t> Spawn(std::vector<std::string> command, std::vector<std::string> environment, int output) {
  posix_spawn_file_actions_t files;
  posix_spawn_file_actions_init(&files);
  posix_spawn_file_actions_adddup2(&files, output, STDOUT_FILENO);
  posix_spawn_file_actions_addopen(&files, STDIN_FILENO, "/dev/null", O_RDONLY, 0);
  posix_spawn_file_actions_addclosefrom_np(&files, STDERR_FILENO + 1);
  sigset_t none;
  sigemptyset(&none);
  posix_spawnattr_t attributes;
  posix_spawnattr_init(&attributes);
  posix_spawnattr_setsigmask(&attributes, &none);
  posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETSIGMASK);
  pid_t child = 0;
  const int error = posix_spawnp(&child, command[0].c_str(), &files, &attributes, NullTerminated(command).data(),
                                 NullTerminated(environment).data());
  posix_spawnattr_destroy(&attributes);
  posix_spawn_file_actions_destroy(&files);
  if (error != 0) return Failure("cannot be started: " + std::generic_category().message(error));
  return child;
}

Result<std::string> Collect(pid_t child, int pipe, const std::stop_token& stop) {
  const Clock::time_point deadline = Clock::now() + kTimeLimit;
  std::string output;
  std::array<char, 4096> block{};
  int status = 0;
  for (bool open = true; open || waitpid(child, &status, WNOHANG) == 0;) {
    if (Clock::now() > deadline || output.size() > kMaxOutputBytes || stop.stop_requested()) {
      kill(child, SIGKILL);
      TEMP_FAILURE_RETRY(waitpid(child, nullptr, 0));
      return Failure("took more than 30 s or printed more than 1 MiB");
    }
    pollfd readable{open ? pipe : -1, POLLIN, 0};
    if (poll(&readable, 1, open ? 100 : 2) <= 0) continue;
    const ssize_t size = read(pipe, block.data(), block.size());
    open = size > 0;
    if (open) output.append(block.data(), size);
  }
  if (!WIFEXITED(status)) return Failure("was killed");
  if (WEXITSTATUS(status) != 0) return Failure(fmt::format("exited with status {}", WEXITSTATUS(status)));
  return output;
}

Result<std::string> OutputOf(const Config& config, const Credential& credential, const std::stop_token& stop) {
  std::vector<std::string> command = config.exec->args;
  command.insert(command.begin(), config.exec->command);
  std::array<int, 2> ends{};
  if (pipe2(ends.data(), O_CLOEXEC) != 0)
    return Failure("cannot be started: " + std::generic_category().message(errno));
  const Result<pid_t> child = Spawn(std::move(command), PluginEnvironment(config, credential), ends[1]);
  close(ends[1]);
  const std::string& hint = config.exec->install_hint;
  Result<std::string> output =
      child ? Collect(*child, ends[0], stop)
            : Failure(child.error().message + (hint.empty() ? "" : "; " + Printable(Trimmed(hint))));
  close(ends[0]);
  return output;
}

Result<std::chrono::seconds> Run(const Config& config, Credential& credential, const std::stop_token& stop) {
  const Result<std::string> output = OutputOf(config, credential, stop);
  if (!output) return Failure(output.error());

  const Json answer = ParseJson(*output).value_or(Json());
  const Json& status = At(answer, {"status"});
  credential.token = TextAt(status, {"token"});
  if (const std::string certificate = TextAt(status, {"clientCertificateData"}); !certificate.empty()) {
    credential.certificate = certificate;
    credential.key = TextAt(status, {"clientKeyData"});
    if (credential.key.empty()) return Failure("printed a certificate without its key");
  } else if (credential.token.empty()) {
    return Failure("did not print an ExecCredential with a token or a certificate");
  }
  const auto expiry = ParseTimestamp(TextAt(status, {"expirationTimestamp"}));
  if (!expiry) return kLongestLifetime;
  const auto now = std::chrono::ceil<std::chrono::milliseconds>(std::chrono::system_clock::now());
  return std::clamp<std::chrono::seconds>(std::chrono::floor<std::chrono::seconds>(*expiry - now), {},
                                          kLongestLifetime);
}

}  // namespace

Result<std::chrono::seconds> RunExecPlugin(const Config& config, Credential& credential, const std::stop_token& stop) {
  return Run(config, credential, stop).map_error([&](const Error& error) {
    return Error{fmt::format("credential plugin {} {}", config.exec->command, error.message)};
  });
}

}  // namespace fedquota::kube
