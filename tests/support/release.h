#pragma once

#include <fstream>
#include <future>
#include <regex>

#include "base/base64.h"
#include "tests/support/e2e.h"
#include "tests/support/socket.h"

namespace fedquota::test {

// The chart, installed by Helm into real API servers. There is no kubelet, so the tests run the pods' arguments
// themselves, as the chart's accounts.

// A release of the chart in a namespace of its own, which admits only pods of the restricted profile.
class Release {
 public:
  Release(const Cluster& cluster, std::string ns, std::string name = "fedquota")
      : cluster_(cluster), ns_(std::move(ns)), name_(std::move(name)) {
    Must(cluster_.Create(
        With(Named("v1", "Namespace", ns_), "metadata: {labels: {pod-security.kubernetes.io/enforce: restricted}}")));
    // Nothing routes to a cluster IP here, so the API server is sent to the Service's port on loopback.
    dir_.Write("loopback",
               "#!/bin/sh\nexec sed 's/^  type: ClusterIP$/  type: ExternalName\\n  externalName: localhost/'\n");
    std::filesystem::permissions(dir_ / "loopback", std::filesystem::perms::owner_all);
  }

  Outcome Upgrade(const std::string& values, const std::string& chart = "manifests/chart") const {
    return Helm({"upgrade", "--install", name_, std::filesystem::path(SourcePath("")) / chart, "--timeout=90s",
                 "--post-renderer", dir_ / "loopback", "-f", dir_.Write("values.yaml", values)});
  }
  // As Argo CD renders it, with no look at the cluster.
  std::string Template(const std::string& values, const Arguments& flags) const {
    const Outcome done = Helm(Arguments{"template", name_, SourcePath("manifests/chart"), "--kube-version=1.34.0", "-f",
                                        dir_.Write("values.yaml", values)} +
                              flags);
    if (done.code != 0) throw std::runtime_error(done.err);
    return done.out;
  }
  // How the stored objects differ from the release's, found as Flux finds it.
  std::string Drift() const {
    const Outcome diff = cluster_.Kubectl({"diff", "--server-side", "--force-conflicts", "-f", "-"},
                                          Helm({"get", "manifest", name_}).out);
    return diff.out + diff.err;
  }
  Outcome RollBack() const { return Helm({"rollback", name_, "--timeout=90s"}); }
  void Apply(const std::string& values, const std::string& chart = "manifests/chart") const {
    const Outcome done = Upgrade(values, chart);
    if (done.code != 0) throw std::runtime_error(done.err);
    EXPECT_THAT(done.err, Not(HasSubstr("Warning")));  // unknown fields, and Pod Security
  }
  Outcome Uninstall(const Arguments& flags = {}) const {
    return Helm(Arguments{"uninstall", name_, "--timeout=60s"} + flags);
  }

  Json Own(const std::string& api_version, const std::string& kind, const std::string& suffix = "") const {
    return InNamespace(Named(api_version, kind, name_ + suffix), ns_);
  }
  std::string AccountKubeconfig() const { return cluster_.KubeconfigText(cluster_.TokenFor(ns_, name_)); }
  bool Can(const Arguments& what) const {
    return cluster_.Kubectl(Arguments{"auth", "can-i", "--as=system:serviceaccount:" + ns_ + ':' + name_} + what)
               .code == 0;
  }
  void PutSecret(const std::string& name, const Strings& data) const {
    Json secret = InNamespace(Named("v1", "Secret", name), ns_);
    secret["stringData"] = data;
    Must(cluster_.Create(secret));
  }

  const Cluster& cluster() const { return cluster_; }
  const std::string& ns() const { return ns_; }

 private:
  Outcome Helm(const Arguments& arguments) const {
    return RunProgram(Arguments{"helm", "--kubeconfig", cluster_.kubeconfig(), "-n", ns_} + arguments, "",
                      {{"KUBECACHEDIR", dir_ / "cache"}});
  }

  const Cluster& cluster_;
  const std::string ns_;
  const std::string name_;
  TempDir dir_;
};

// An Instance is a pod of a stored Deployment or Job, with its volumes under a directory, its ports on loopback, and
// its account's token.
class Instance {
 public:
  Instance(const Release& release, const Json& workload, const std::string& program = BuildPath("fedquota"))
      : arguments_{program} {
    const Json spec = Must(release.cluster().Get(workload))["spec"]["template"]["spec"];
    const Json& container = spec["containers"][0];
    std::vector<std::pair<std::string, std::string>> replacements = {{R"(\$\(POD_NAMESPACE\))", release.ns()},
                                                                     {R"(\$\(POD_IP\))", "127.0.0.1"},
                                                                     {"addr=:", "addr=127.0.0.1:"},
                                                                     {":8443$", ':' + std::to_string(port_)},
                                                                     {":8080$", ':' + std::to_string(metrics_port_)}};
    for (const Json& mount : ItemsAt(container, {"volumeMounts"})) {
      const std::string path = mount["mountPath"];
      replacements.emplace_back('=' + path + '/', '=' + dir_.path() + path + '/');
      for (const Json& volume : spec["volumes"]) {
        if (volume["name"] == mount["name"]) Mount(release, volume, path);
      }
    }
    for (std::string argument : container["args"]) {
      for (const auto& [from, to] : replacements) argument = std::regex_replace(argument, std::regex(from), to);
      arguments_.push_back(argument);
    }
    const bool has_token = spec["automountServiceAccountToken"];
    const std::string account =
        has_token
            ? release.cluster().KubeconfigText(release.cluster().TokenFor(release.ns(), spec["serviceAccountName"]))
            : "";
    dir_.Write("account", account);
    Restart();
  }
  explicit Instance(const Release& release) : Instance(release, release.Own("apps/v1", "Deployment")) {}
  Instance(const Instance&) = delete;
  Instance& operator=(const Instance&) = delete;
  ~Instance() {
    if (!lacks_rights) {
      EXPECT_THAT(Log(), Not(HasSubstr("forbidden")));
    }
    if (testing::Test::HasFailure() || std::uncaught_exceptions() > 0) std::cerr << "--- pod\n" << Log();
  }

  // As a kubelet restarts a container, with the volumes as they were.
  void Restart() {
    process_.emplace(arguments_, dir_ / "log", dir_ / "log", Environment{{"KUBECONFIG", dir_ / "account"}});
  }
  std::string Fetch(const std::string& path) const {
    const Socket socket = Socket::Connect(metrics_port_);
    socket.Send("GET " + path + " HTTP/1.1\r\nHost: test\r\n\r\n");
    return socket.ReceiveMessage();
  }
  std::string Metrics() const { return BodyOf(Fetch("/metrics")); }
  bool Reports(const std::string& line) const { return Metrics().find(line + '\n') != std::string::npos; }
  // Waits until it is ready, and returns the webhook's port.
  int Ready() const {
    Require(
        "a pod", [&] { return StatusOf(Fetch("/readyz")) == 200; }, 60s);
    return port_;
  }
  void Put(const std::string& path, const std::string& text) const {
    std::filesystem::create_directories(std::filesystem::path(dir_.path() + path).parent_path());
    std::filesystem::rename(dir_.Write("next", text), dir_.path() + path);
  }
  std::string Log() const { return Slurp(dir_ / "log"); }
  // A member that has just joined refuses the account until Karmada has propagated its roles. So does one that is left
  // out, from when Karmada withdraws them until fedquota next lists the Clusters.
  std::vector<std::string> LackedRights() const {
    std::vector<std::string> found;
    std::istringstream lines(Log());
    for (std::string line; std::getline(lines, line);) {
      const auto has = [&](const char* words) { return line.find(words) != std::string::npos; };
      if (has("forbidden") && !has("member") && !has("karmada-impersonator")) found.push_back(line);
    }
    return found;
  }
  Process& process() { return *process_; }
  int port() const { return port_; }

  // The pod's account may lack a right, so the destructor does not fail the test for a "forbidden" in the log.
  bool lacks_rights = false;

 private:
  void Mount(const Release& release, const Json& volume, const std::string& path) const {
    std::filesystem::create_directories(dir_.path() + path);
    const auto read = [&](const std::string& name) {
      return Must(release.cluster().Get(InNamespace(Named("v1", "Secret", name), release.ns())))["data"].get<Strings>();
    };
    for (const Json& source : ItemsAt(volume, {"projected", "sources"})) {
      const Strings data = read(source["secret"]["name"]);
      for (const Json& item : source["secret"]["items"]) {
        Put(path + '/' + item["path"].get<std::string>(), FromBase64(data.at(item["key"])).value());
      }
    }
    if (volume.contains("configMap")) {
      const Json map =
          Must(release.cluster().Get(InNamespace(Named("v1", "ConfigMap", volume["configMap"]["name"]), release.ns())));
      for (const auto& item : map["data"].items()) Put(path + '/' + item.key(), item.value());
    }
    if (!volume.contains("secret")) return;
    for (const auto& [key, value] : read(volume["secret"]["secretName"]))
      Put(path + '/' + key, FromBase64(value).value());
  }

  TempDir dir_;
  const int port_ = FreePort();
  const int metrics_port_ = FreePort();
  Arguments arguments_;
  std::optional<Process> process_;
};

// Runs a Helm command that waits for a hook. The Job is run as a kubelet would, and `meanwhile` comes before Helm goes
// on.
inline void WithHook(
    const Release& release, const std::string& suffix, const std::function<Outcome()>& command,
    const std::function<void()>& meanwhile = [] {}, const std::string& program = BuildPath("fedquota")) {
  const Cluster& cluster = release.cluster();
  auto helm = std::async(std::launch::async, command);
  const Json job = release.Own("batch/v1", "Job", suffix);
  Require("the hook", [&] {
    if (helm.wait_for(0s) == std::future_status::ready) throw std::runtime_error("Helm has ended: " + helm.get().err);
    return cluster.Get(job).code == 200;
  });
  EXPECT_EQ(Instance(release, job, program).process().Wait(), 0);
  meanwhile();
  const Json complete = Yaml(R"(status:
    startTime: '2030-01-01T00:00:00Z'
    completionTime: '2030-01-01T00:00:00Z'
    conditions: [{type: SuccessCriteriaMet, status: 'True'}, {type: Complete, status: 'True'}])");
  // Where the real controller runs, only a pod can end the Job.
  if (At(Must(cluster.Get(job)), {"status", "startTime"}).is_null()) Must(cluster.Patch(job, complete, "status"));
  for (const Json& pod : cluster.List(release.Own("v1", "Pod"))) {
    if (TextAt(pod, {"metadata", "generateName"}).ends_with(suffix + '-'))
      Must(cluster.Patch(pod, Yaml("status: {phase: Succeeded}"), "status"));
  }
  const Outcome done = helm.get();
  EXPECT_EQ(done.code, 0) << done.err;
  EXPECT_THAT(done.err, Not(HasSubstr("Warning")));
}

inline void UninstallWithHook(const Release& release, const std::function<void()>& meanwhile) {
  const Json deployment = release.Own("apps/v1", "Deployment");
  WithHook(
      release, "-unregister", [&] { return release.Uninstall(); },
      [&] {
        meanwhile();
        EXPECT_EQ(release.cluster().Get(deployment).code, 200) << "the pods outlast the registrations";
      });
  EXPECT_EQ(release.cluster().Get(deployment).code, 404);
}

}  // namespace fedquota::test
