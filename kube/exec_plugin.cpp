#include "kube/exec_plugin.h"

#include <fmt/core.h>
#include <poll.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <boost/process/args.hpp>
#include <boost/process/child.hpp>
#include <boost/process/exe.hpp>
#include <boost/process/extend.hpp>
#include <boost/process/io.hpp>
#include <boost/process/pipe.hpp>
#include <csignal>
#include <filesystem>
#include <nlohmann/json.hpp>
#include <sstream>

#include "base/base64.h"
#include "base/json.h"
#include "base/text.h"
#include "base/time.h"
#include "kube/envelopes.h"
#include "kube/system_trust.h"

namespace fedquota::kube {
namespace {

namespace process = boost::process;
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

// Boost's own searches need Boost.Filesystem's library, or look in the working directory first.
Result<std::string> FindProgram(const std::string& command) {
  if (command.find('/') != std::string::npos) return command;
  const char* path = std::getenv("PATH");
  std::istringstream directories(path != nullptr ? path : "/bin:/usr/bin");
  for (std::string directory; std::getline(directories, directory, ':');) {
    const std::filesystem::path program = std::filesystem::path(directory) / command;
    std::error_code ignored;
    if (is_regular_file(program, ignored) && access(program.c_str(), X_OK) == 0) return program.string();
  }
  return Failure("cannot be started: " + std::generic_category().message(ENOENT));
}

// Leaves the child no blocked signal and none of our descriptors. It runs between fork and exec, where nothing may
// allocate. Boost reports a failed exec through a descriptor, so they are closed only by the exec if the kernel can.
struct CleanStart : process::extend::handler {
  template <typename Executor>
  void on_exec_setup(Executor& /*executor*/) const {
    sigset_t none;
    sigemptyset(&none);
    sigprocmask(SIG_SETMASK, &none, nullptr);
    if (close_range(STDERR_FILENO + 1, ~0U, CLOSE_RANGE_CLOEXEC) != 0) closefrom(STDERR_FILENO + 1);
  }
};

// Boost's timed waits replace the process's handler of SIGCHLD, so this polls.
Result<std::string> Collect(process::child& child, process::pipe& pipe, const std::stop_token& stop) {
  const Clock::time_point deadline = Clock::now() + kTimeLimit;
  std::string output;
  std::array<char, 4096> block{};
  for (bool open = true; open || child.running();) {
    if (Clock::now() > deadline || output.size() > kMaxOutputBytes || stop.stop_requested()) {
      // terminate() does not wait, and would leave a zombie.
      kill(child.id(), SIGKILL);
      child.wait();
      return Failure("took more than 30 s or printed more than 1 MiB");
    }
    pollfd readable{open ? pipe.native_source() : -1, POLLIN, 0};
    if (poll(&readable, 1, open ? 100 : 2) <= 0) continue;
    const int size = pipe.read(block.data(), block.size());
    output.append(block.data(), size);
    open = size > 0;
  }
  if (!WIFEXITED(child.native_exit_code())) return Failure("was killed");
  if (child.exit_code() != 0) return Failure(fmt::format("exited with status {}", child.exit_code()));
  return output;
}

Result<std::string> OutputOf(const Config& config, const Credential& credential, const std::stop_token& stop) try {
  const Result<std::string> program = FindProgram(config.exec->command);
  const std::string& hint = config.exec->install_hint;
  if (!program) return Failure(program.error().message + (hint.empty() ? "" : "; " + Printable(Trimmed(hint))));
  process::pipe pipe;
  // Boost's own class for an environment reads past the end of a variable that is shorter than the next one's name.
  std::vector<std::string> environment = PluginEnvironment(config, credential);
  std::vector<char*> variables(environment.size() + 1, nullptr);
  std::ranges::transform(environment, variables.begin(), [](std::string& variable) { return variable.data(); });
  const auto set_environment = [&](auto& executor) { executor.env = variables.data(); };
  process::child child(process::exe = *program, process::args = config.exec->args,
                       process::extend::on_setup = set_environment, (process::std_in < process::null),
                       (process::std_out > pipe), CleanStart());
  return Collect(child, pipe, stop);
} catch (const std::system_error& error) {
  return Failure("cannot be started: " + error.code().message());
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
