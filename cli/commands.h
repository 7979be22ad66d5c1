#pragma once

#include <functional>
#include <optional>

#include "controller/members/secrets.h"
#include "quota/model/pod_mode.h"

namespace CLI {
class App;
}  // namespace CLI

namespace fedquota::cli {

// The chosen subcommand, ready to run. It returns the exit code.
using Action = std::function<int()>;

// Each adds subcommands with their flags. The one that is chosen sets `action`.
void AddServeCommand(CLI::App& app, Action& action);
void AddQueryCommands(CLI::App& app, Action& action);

void AddMemberSecretsFlags(CLI::App& command, controller::MemberSecrets::Options& secrets);
void AddMemberPodsFlag(CLI::App& command, std::optional<quota::PodMode>& mode, const std::string& help);

}  // namespace fedquota::cli
