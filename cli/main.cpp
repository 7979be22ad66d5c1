#include <CLI/CLI.hpp>
#include <filesystem>

#include "cli/commands.h"
#include "cli/completion.h"
#include "cli/cost.h"
#include "cli/crds.h"
#include "cli/terminal.h"
#include "cli/webhook_config.h"
#include "kube/transport.h"
#include "server/version.h"

namespace fedquota::cli {
namespace {

void AddCostCommand(CLI::App& app, Action& action) {
  const auto options = std::make_shared<CostOptions>();
  CLI::App& cost = *app.add_subcommand("cost", "Show what manifests cost and why, without a cluster");
  cost.add_option("-f,--filename", options->inputs,
                  "YAML or JSON: a file, a directory, or - for standard input; repeatable")
      ->required()
      ->type_name("FILE");
  cost.add_option("-o,--output", options->output, "The format")
      ->capture_default_str()
      ->check(CLI::IsMember({"table", "json", "yaml"}));
  cost.add_option("-n,--namespace", options->ns, "For objects that name none")
      ->capture_default_str()
      ->type_name("NAME");
  cost.callback([&action, options] { action = [options] { return RunCost(*options); }; });
}

void AddWebhookConfigCommand(CLI::App& app, Action& action) {
  const auto options = std::make_shared<WebhookConfigOptions>();
  server::Registration& registration = options->registration;
  CLI::App& config =
      *app.add_subcommand("webhook-config", "Print the ValidatingWebhookConfiguration that registers fedquota");
  config.add_option("--url", registration.url, "Where the API server finds the webhook")
      ->type_name("https://HOST:PORT");
  config.add_option("--service", registration.service, "A Service, in place of --url")
      ->type_name("NAMESPACE/NAME[:PORT]");
  config.add_option("--ca-file", options->ca_file, "The CA of the serving certificate")->required()->type_name("FILE");
  config
      .add_option("--secret-file", options->secret_file,
                  "The file of serve's --webhook-secret-file; its first line is used")
      ->type_name("FILE");
  config.add_option("--member", registration.member, "Print the one for this member cluster")->type_name("NAME");
  config.add_flag("--pods", registration.pods, "Review that member's pods too, for fedquota.io/member-pods: enforce");
  config.add_flag("--workloads", registration.workloads,
                  "Review its pods and the workloads that are applied straight to it; also for a hub without Karmada");
  config
      .add_option("--kind", registration.extra_resources,
                  "Also judge this resource at apply, such as widgets.example.com; repeatable")
      ->type_name("RESOURCE.GROUP");
  config.add_option("--exempt-namespace", registration.exempt_namespaces, "Never review this namespace; repeatable")
      ->type_name("NAME");
  config.add_flag("--mutating", options->mutating,
                  "Print the MutatingWebhookConfiguration, for status, old pods, the queue and partial scale");
  config.add_flag("--fail-open", registration.fail_open, "Let writes through while fedquota is down; for audit mode");
  config.add_option("--name", registration.name, "The configuration's name")->capture_default_str()->type_name("NAME");
  config.add_option("-o,--output", options->output, "The format")
      ->capture_default_str()
      ->check(CLI::IsMember({"yaml", "json"}));
  config.callback([&action, options] { action = [options] { return RunWebhookConfig(*options); }; });
}

void AddCrdsCommand(CLI::App& app, Action& action) {
  app.add_subcommand("crds", "Print the CustomResourceDefinitions of Budgets and what goes with them")
      ->callback([&action] {
        action = [] {
          std::cout << Crds();
          return kSuccess;
        };
      });
}

void AddCompletionCommand(CLI::App& app, Action& action) {
  const auto shell = std::make_shared<std::string>();
  CLI::App& completion = *app.add_subcommand("completion", "Print the completion script for a shell");
  completion.add_option("shell", *shell, "The shell")->required()->check(CLI::IsMember({"bash", "zsh", "fish"}));
  completion.callback([&action, shell] { action = [shell] { return RunCompletion(*shell); }; });
}

Grammar GrammarOf(const CLI::App& app) {
  Grammar grammar{app.get_name(), {}, {}};
  for (const CLI::Option* option : app.get_options()) {
    if (option->get_group().empty()) continue;
    Grammar::Flag& flag = grammar.flags.emplace_back();
    for (const std::string& name : option->get_lnames()) flag.names.push_back("--" + name);
    for (const std::string& name : option->get_snames()) flag.names.push_back("-" + name);
    if (option->get_items_expected_max() > 0) flag.value = option->get_type_name();
  }
  for (const CLI::App* command : app.get_subcommands({})) {
    if (!command->get_group().empty()) grammar.commands.push_back(GrammarOf(*command));
  }
  return grammar;
}

int Run(int argc, char** argv) {
  kube::InitializeTransport();
  const std::string program = argc > 0 ? std::filesystem::path(argv[0]).filename() : "";
  CLI::App app("One quota for a namespace across all its clusters.",
               program == "kubectl-fedquota" ? "kubectl fedquota" : "fedquota");
  app.set_version_flag("--version", std::string("fedquota ") + fedquota::server::kVersion);
  app.require_subcommand(0, 1);
  app.get_formatter()->column_width(42);
  Action action = [&app] {
    std::cerr << app.help();
    return kBadUsage;
  };
  AddServeCommand(app, action);
  AddWebhookConfigCommand(app, action);
  AddCrdsCommand(app, action);
  AddCostCommand(app, action);
  AddQueryCommands(app, action);
  AddCompletionCommand(app, action);
  // The second name is the one that kubectl runs to complete a plugin's arguments.
  if (program == "kubectl_complete-fedquota") return Complete(GrammarOf(app), {argv + 1, argv + argc});
  if (argc > 1 && std::string_view(argv[1]) == "__complete") return Complete(GrammarOf(app), {argv + 2, argv + argc});
  try {
    app.parse(argc, argv);
  } catch (const CLI::Success& asked) {
    return app.exit(asked);
  } catch (const CLI::ParseError& error) {
    Fail(error.what() + std::string("; see --help"));
    return kBadUsage;
  }
  const int code = action();
  return std::cout.flush() ? code : Fail("the output could not be written");
}

}  // namespace
}  // namespace fedquota::cli

int main(int argc, char** argv) try { return fedquota::cli::Run(argc, argv); } catch (const std::exception& error) {
  return fedquota::cli::Fail(error.what());
}
