#include "server/probes.h"

#include <prometheus/text_serializer.h>
#include <sys/resource.h>
#include <unistd.h>

#include <fstream>

#include "server/version.h"

namespace fedquota::server {
namespace {

using prometheus::MetricFamily;
using prometheus::MetricType;

MetricFamily Single(std::string name, std::string help, double value, MetricType type = MetricType::Gauge) {
  prometheus::ClientMetric metric;
  metric.gauge.value = metric.counter.value = value;
  return {std::move(name), std::move(help), type, {metric}};
}

void AddProcess(std::vector<MetricFamily>& families) {
  double pages = 0;
  std::ifstream("/proc/self/statm") >> pages >> pages;
  families.push_back(
      Single("process_resident_memory_bytes", "Resident memory.", pages * static_cast<double>(sysconf(_SC_PAGESIZE))));
  rusage usage{};
  getrusage(RUSAGE_SELF, &usage);
  const double seconds = static_cast<double>(usage.ru_utime.tv_sec + usage.ru_stime.tv_sec) +
                         static_cast<double>(usage.ru_utime.tv_usec + usage.ru_stime.tv_usec) / 1e6;
  families.push_back(Single("process_cpu_seconds_total", "User and system CPU time.", seconds, MetricType::Counter));
  families.push_back(Single("fedquota_build_info", "1, with the version as a label.", 1));
  families.back().metric.front().label = {{"version", kVersion}};
}

}  // namespace

std::optional<std::string> Probes::NotReady() const {
  if (stopping) return "shutting down";
  if (const std::string cause = service.WhyNotReady(controller::Now()); !cause.empty()) return "it " + cause;
  if (!tls.ServerContext()) return "no serving certificate yet";
  if (registered_keys != nullptr && !registered_keys->Knows("")) return "the registration has not been read yet";
  if (replicated && !tls.PeerContext()) return "no peer key yet";
  return std::nullopt;
}

webhook::Response Probes::Answer(const std::string& path) const {
  if (path == "/healthz") return {200, "ok\n"};
  if (path == "/readyz") {
    const std::optional<std::string> reason = NotReady();
    return {reason ? 503 : 200, reason.value_or("ok") + '\n'};
  }
  if (path != "/metrics") return {404, "try /metrics, /healthz or /readyz\n"};
  std::vector<MetricFamily> families = collector.Collect();
  for (MetricFamily& family : registry.Collect()) families.push_back(std::move(family));
  families.push_back(Single("fedquota_webhook_connections", "Open connections to the webhook.",
                            static_cast<double>(webhook.connections())));
  families.push_back(Single("fedquota_certificate_expiry_timestamp_seconds", "When the serving certificate expires.",
                            static_cast<double>(std::chrono::system_clock::to_time_t(tls.Expiry()))));
  AddProcess(families);
  return {200, prometheus::TextSerializer().Serialize(families), "text/plain; version=0.0.4; charset=utf-8"};
}

}  // namespace fedquota::server
