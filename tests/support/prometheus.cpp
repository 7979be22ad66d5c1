#include "tests/support/prometheus.h"

#include <nlohmann/json.hpp>

#include "kube/client.h"
#include "tests/support/replica.h"
#include "tests/support/socket.h"
#include "tests/support/waiting.h"

namespace fedquota::test {
Prometheus::Prometheus(const std::vector<int>& targets, const Arguments& flags, const std::string& history,
                       const std::string& job) {
  if (!history.empty()) {
    const Outcome made =
        RunProgram({"promtool", "tsdb", "create-blocks-from", "openmetrics", "--quiet", "--max-block-duration=2000h",
                    dir_.Write("history", history + "# EOF\n"), dir_ / "data"});
    if (made.code != 0) throw std::runtime_error("promtool: " + made.out + made.err);
  }
  Json config = Yaml(
      "{global: {scrape_interval: 500ms, evaluation_interval: 1s}, scrape_configs: [{job_name: fedquota, "
      "static_configs: [{targets: []}]}]}");
  config["rule_files"].push_back(SourcePath("manifests/chart/files/alerts.yaml"));
  for (const int target : targets) config["scrape_configs"][0]["static_configs"][0]["targets"].push_back(Local(target));
  config["scrape_configs"][0].merge_patch(Yaml(job));
  process_.emplace(
      Arguments{"prometheus", "--web.listen-address=" + Local(port_), "--storage.tsdb.path=" + dir_ / "data",
                "--storage.tsdb.retention.time=100y", "--config.file=" + dir_.Write("config.yaml", config.dump())} +
          flags,
      dir_ / "log", dir_ / "log");
  Require("Prometheus", [&] {
    if (!process_->Running())
      throw std::runtime_error("Prometheus did not start; scripts/test installs it. " + Slurp(dir_ / "log"));
    return targets.empty() ? StatusOf(Get("/-/ready")) == 200
                           : HasData("count(up == 1) == " + std::to_string(targets.size()));
  });
}

std::string Prometheus::Get(const std::string& path) const {
  const Socket socket = Socket::Connect(port_);
  if (!socket) return "";
  socket.Send("GET " + path + " HTTP/1.0\r\n\r\n");
  std::string message;
  for (std::string part; !(part = socket.Receive()).empty();) message += part;
  return message;
}

bool Prometheus::HasData(const std::string& query) const {
  const Json answer = Json::parse(BodyOf(Get("/api/v1/query?query=" + kube::Escape(query))), nullptr, false);
  const Json& series = ItemsAt(answer, {"data", "result"});
  return std::any_of(series.begin(), series.end(), [](const Json& one) { return one["value"][1] != "NaN"; });
}

}  // namespace fedquota::test
