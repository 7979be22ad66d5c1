#include <CLI/CLI.hpp>

#include "cli/commands.h"
#include "cli/history/report.h"
#include "cli/query/query.h"
#include "cli/simulate/simulate.h"

namespace fedquota::cli {
namespace {

void AddClusterFlags(CLI::App& command, QueryOptions& options) {
  command.add_option("--kubeconfig", options.kubeconfig, "The control plane; else $KUBECONFIG, ~/.kube/config")
      ->type_name("FILE");
  command.add_option("--context", options.context, "The kubeconfig's context to use")->type_name("NAME");
  command.add_option("--as", options.as, "Ask the control plane as this user")->type_name("USER");
  command.add_option("--as-group", options.as_groups, "And as a member of this group; repeatable")
      ->allow_extra_args(false)
      ->type_name("GROUP");
}

void AddSharedFlags(CLI::App& command, QueryOptions& options, const std::string& namespace_help,
                    const std::vector<std::string>& formats = {"table", "json", "yaml"}) {
  command.add_option("-n,--namespace", options.ns, namespace_help)->type_name("NAME");
  command.add_option("-o,--output", options.output, "The format")->capture_default_str()->check(CLI::IsMember(formats));
  AddClusterFlags(command, options);
  command
      .add_option("--member", options.members,
                  "Also read this member cluster's workloads, pods and devices; repeatable")
      ->allow_extra_args(false)
      ->type_name("NAME=KUBECONFIG");
  command.add_flag("--discover-members", options.discover_members,
                   "The same for each of Karmada's Cluster objects, through its cluster proxy");
  AddMemberSecretsFlags(command, options.member_secrets);
  AddMemberPodsFlag(command, options.member_pods, "As serve's, if that does not keep its own registration");
}

CLI::Option* AddAllNamespaces(CLI::App& command, QueryOptions& options) {
  return command.add_flag("-A,--all-namespaces", options.all_namespaces, "Every namespace, whatever -n says");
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

CLI::Option* AddPrometheusFlags(CLI::App& command, PrometheusOptions& options, const std::string& help) {
  CLI::Option* url =
      command.add_option("--prometheus", options.url, help)->envname("FEDQUOTA_PROMETHEUS")->type_name("URL");
  command.add_option("--token-file", options.token_file, "A bearer token for Prometheus")->type_name("FILE");
  command.add_option("--basic-auth-file", options.basic_auth_file, "Or a file with USER:PASSWORD for it")
      ->type_name("FILE");
  command.add_option("--header", options.headers, "A header for it, such as 'X-Scope-OrgID: research'; repeatable")
      ->allow_extra_args(false)
      ->type_name("'NAME: VALUE'");
  command.add_option("--ca-file", options.ca_file, "The CA of its certificate; else the system's")->type_name("FILE");
  command.add_option("--cert-file", options.cert_file, "A client certificate for it")->type_name("FILE");
  command.add_option("--key-file", options.key_file, "The key of that")->type_name("FILE");
  command.add_option("--match", options.matches, "Use only series with this label, such as job=fedquota; repeatable")
      ->allow_extra_args(false)
      ->type_name("LABEL=VALUE");
  return url;
}

void AddReport(CLI::App& app, Action& action) {
  const auto [report, options] =
      AddCommand(app, action, RunReport, "report", "Show who used what over a time, and what it cost");
  AddPrometheusFlags(report, options.prometheus, "The Prometheus that scrapes fedquota; --by budget can do without");
  AddClusterFlags(report, options.cluster);
  report.add_option("--from", options.from, "The start: RFC 3339, or a date for its first moment in UTC")
      ->required()
      ->type_name("TIME");
  report.add_option("--to", options.to, "The end; else now")->type_name("TIME");
  report.add_option("--by", options.by, "namespace (the default), budget, cluster or label:KEY; several with commas")
      ->delimiter(',')
      ->type_name("GROUP");
  report.add_option("-n,--namespace", options.namespaces, "Only this namespace; repeatable")->type_name("NAME");
  report.add_option("--resource", options.resources, "Only this resource, such as cpu or nvidia.com/gpu; repeatable")
      ->delimiter(',')
      ->type_name("NAME");
  report.add_option("--measure", options.measure, "What pods on nodes requested, or the room that was held")
      ->capture_default_str()
      ->check(CLI::IsMember({"used", "reserved"}));
  report.add_option("--price", options.prices, "Of one core, GiB or piece for an hour; repeatable")
      ->type_name("RESOURCE=PRICE");
  report.add_option("--currency", options.currency, "Of the prices")->capture_default_str()->type_name("CODE");
  report.add_option("--account", options.account, "Who bills, for -o focus")->capture_default_str()->type_name("NAME");
  report.add_option("--step", options.step, "Look only this often, which is quicker; else once for each scrape")
      ->type_name("DURATION");
  report.add_option("-o,--output", options.output, "The format")
      ->capture_default_str()
      ->check(CLI::IsMember({"table", "csv", "json", "yaml", "focus", "html"}));
}

void AddSimulate(CLI::App& app, Action& action) {
  const auto [simulate, options] =
      AddCommand(app, action, RunSimulate, "simulate", "Try Budgets on past jobs, without a cluster");
  simulate
      .add_option("--budgets", options.budgets, "Budgets, Flavors and Grants: a file, a directory, or -; repeatable")
      ->required()
      ->type_name("FILE");
  simulate
      .add_option("--jobs", options.jobs, "CSV with the columns submitted, budget, duration and one for each resource")
      ->required()
      ->type_name("FILE");
  simulate.add_flag("--preemptible", options.preemptible, "Take every job to have the label fedquota.io/preemptible");
  simulate
      .add_option("--queue-patience", options.patience,
                  "As serve's: how long smaller jobs may pass one that does not fit")
      ->capture_default_str()
      ->type_name("DURATION");
  simulate.add_option("-o,--output", options.output, "The format")
      ->capture_default_str()
      ->check(CLI::IsMember({"table", "json", "yaml", "html"}));
}

void AddUsage(CLI::App& app, Action& action) {
  const auto [usage, options] =
      AddCommand(app, action, RunUsage, "usage", "Show use against each limit, and the largest consumers");
  AddSharedFlags(usage, options, "The namespace; else the context's", {"table", "wide", "json", "yaml"});
  CLI::Option* all = AddAllNamespaces(usage, options);
  usage.add_option("--resource", options.resource, "With -A: go by this resource alone")->needs(all)->type_name("NAME");
  usage.add_option("--budget", options.budget, "With -A: only this Budget and what is under it")
      ->needs(all)
      ->type_name("NAME");
  usage.add_option("--above", options.above, "With -A: only limits that are at least this full")
      ->needs(all)
      ->check(CLI::Range(0.0, 1e6).description(""))
      ->type_name("PERCENT");
  AddPrometheusFlags(usage, options.prometheus, "With -A: where to read how much room is held");
  usage.add_option("--top", options.top, "How many of the largest consumers to show")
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
  check.add_option("--cluster", options.cluster, "Apply the workloads straight to this member; else to the hub")
      ->type_name("NAME");
  offline->excludes("--member")->excludes("--discover-members")->excludes("--member-secrets")->excludes("--cluster");
}

void AddExplain(CLI::App& app, Action& action) {
  const auto [explain, options] =
      AddCommand(app, action, RunExplain, "explain", "Show how an object's charge comes about, and what blocks it");
  explain.add_option("object", options.subject, "A workload, binding or claim, such as deploy/web")
      ->required()
      ->type_name("KIND/NAME");
  AddSharedFlags(explain, options, "The namespace; else the context's");
  explain
      .add_option("--cluster", options.cluster,
                  "The member that the workload was applied to, if several have one of its name")
      ->type_name("NAME");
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
  for (const auto add :
       {AddUsage, AddReport, AddSimulate, AddCheck, AddExplain, AddQueue, AddDevices, AddCompare, AddDoctor})
    add(app, action);
}

}  // namespace fedquota::cli
