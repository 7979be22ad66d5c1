#include <CLI/CLI.hpp>

#include "cli/commands.h"
#include "cli/query/query.h"

namespace fedquota::cli {
namespace {

void AddSharedFlags(CLI::App& command, QueryOptions& options, const std::string& namespace_help) {
  command.add_option("-n,--namespace", options.ns, namespace_help)->type_name("NAME");
  command.add_option("-o,--output", options.output, "The format")
      ->capture_default_str()
      ->check(CLI::IsMember({"table", "json", "yaml"}));
  command.add_option("--kubeconfig", options.kubeconfig, "The control plane; else $KUBECONFIG, ~/.kube/config")
      ->type_name("FILE");
  command.add_option("--context", options.context, "The kubeconfig's context to use")->type_name("NAME");
  command.add_option("--as", options.as, "Ask the control plane as this user")->type_name("USER");
  command.add_option("--as-group", options.as_groups, "And as a member of this group; repeatable")
      ->allow_extra_args(false)
      ->type_name("GROUP");
  command.add_option("--member", options.members, "Also read this member cluster's claims and devices; repeatable")
      ->allow_extra_args(false)
      ->type_name("NAME=KUBECONFIG");
  command.add_flag("--discover-members", options.discover_members,
                   "The same for each of Karmada's Cluster objects, by its Secret");
}

void AddAllNamespaces(CLI::App& command, QueryOptions& options) {
  command.add_flag("-A,--all-namespaces", options.all_namespaces, "Every namespace, whatever -n says");
}

// Adds a command whose options are kept until `run` has used them.
template <typename Options>
std::pair<CLI::App&, Options&> AddCommand(CLI::App& app, Action& action, int (*run)(const Options&),
                                          const std::string& name, const std::string& help) {
  const auto options = std::make_shared<Options>();
  CLI::App& command = *app.add_subcommand(name, help);
  command.callback([&action, options, run] { action = [options, run] { return run(*options); }; });
  return {command, *options};
}

void AddUsage(CLI::App& app, Action& action) {
  const auto [usage, options] =
      AddCommand(app, action, RunUsage, "usage", "Show use against each limit, and the largest consumers");
  AddSharedFlags(usage, options, "The namespace; else the context's");
  AddAllNamespaces(usage, options);
  usage.add_option("--top", options.top, "How many consumers to show for each quota")
      ->capture_default_str()
      ->check(CLI::Range(0, 1'000'000).description(""))
      ->type_name("N");
}

void AddCheck(CLI::App& app, Action& action) {
  const auto [check, options] =
      AddCommand(app, action, RunCheck, "check", "Say whether manifests would fit together, without applying them");
  check
      .add_option("-f,--filename", options.inputs,
                  "YAML or JSON: a file, a directory, or - for standard input; repeatable")
      ->required()
      ->type_name("FILE");
  CLI::Option* offline = check
                             .add_option("--quota", options.quota_files,
                                         "Check against these quotas or Budgets, not a cluster; repeatable")
                             ->type_name("FILE");
  AddSharedFlags(check, options, "For objects that name none; else the context's");
  offline->excludes("--member")->excludes("--discover-members");
}

void AddExplain(CLI::App& app, Action& action) {
  const auto [explain, options] =
      AddCommand(app, action, RunExplain, "explain", "Show how an object's charge comes about, and what blocks it");
  explain.add_option("object", options.subject, "A workload, binding or claim, such as deploy/web")
      ->required()
      ->type_name("KIND/NAME");
  AddSharedFlags(explain, options, "The namespace; else the context's");
}

void AddQueue(CLI::App& app, Action& action) {
  const auto [queue, options] =
      AddCommand(app, action, RunQueue, "queue", "Show the workloads that wait for room, in order");
  AddSharedFlags(queue, options, "The namespace; else the context's");
  AddAllNamespaces(queue, options);
}

void AddDevices(CLI::App& app, Action& action) {
  const auto [devices, options] =
      AddCommand(app, action, RunDevices, "devices", "Show each device's total, use, context and holders");
  AddSharedFlags(devices, options, "Only the devices that this namespace holds");
  AddAllNamespaces(devices, options);
}

void AddCompare(CLI::App& app, Action& action) {
  const auto [compare, options] = AddCommand(app, action, RunCompare, "compare",
                                             "Show where our figures differ from Karmada's, and what would be refused");
  AddSharedFlags(compare, options, "Only this namespace");
}

void AddDoctor(CLI::App& app, Action& action) {
  const auto [doctor, options] =
      AddCommand(app, action, RunDoctor, "doctor", "Examine an installation, and say how to fix what is wrong");
  AddSharedFlags(doctor, options, "Only this namespace's quotas");
  AddAllNamespaces(doctor, options);
  CLI::Option* account =
      doctor.add_option("--service-account", options.service_account, "Who serve runs as")->type_name("NAMESPACE/NAME");
  CLI::Option* user = doctor.add_option("--user", options.user, "The same, if it is not a ServiceAccount")
                          ->excludes(account)
                          ->type_name("NAME");
  doctor.add_option("--group", options.groups, "A group of that user; repeatable")->needs(user)->type_name("NAME");
}

}  // namespace

void AddQueryCommands(CLI::App& app, Action& action) {
  for (const auto add : {AddUsage, AddCheck, AddExplain, AddQueue, AddDevices, AddCompare, AddDoctor}) add(app, action);
}

}  // namespace fedquota::cli
