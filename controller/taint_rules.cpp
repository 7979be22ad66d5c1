#include "controller/taint_rules.h"

#include <spdlog/spdlog.h>

#include <nlohmann/json.hpp>

#include "base/text.h"
#include "kube/discovery.h"

namespace fedquota::controller {
namespace {

constexpr const char* kManagedBy = "app.kubernetes.io/managed-by";
constexpr std::chrono::seconds kRefreshInterval{20};

// The name stands for the whole rule, so a rule is never edited, only made and removed.
std::string RuleName(const quota::Taint& taint) {
  return "fedquota-" + Digest(taint.device.Name() + ' ' + taint.key + '=' + taint.value);
}

Json Rule(const kube::Resource& resource, const quota::Taint& taint) {
  const quota::DeviceKey& device = taint.device;
  // A claim that was never reviewed can have any context.
  const std::string value = IsSimpleName(taint.value) ? taint.value : "";
  return {{"apiVersion", resource.group + '/' + resource.version},
          {"kind", "DeviceTaintRule"},
          {"metadata", {{"name", RuleName(taint)}, {"labels", {{kManagedBy, "fedquota"}}}}},
          {"spec",
           {{"deviceSelector", {{"driver", device.pool.driver}, {"pool", device.pool.pool}, {"device", device.device}}},
            {"taint", {{"key", taint.key}, {"value", value}, {"effect", "NoSchedule"}}}}}};
}

}  // namespace

TaintRules::TaintRules(std::string cluster, kube::Client client, service::Service& service, Counters& counters)
    : cluster_(std::move(cluster)),
      client_(std::move(client)),
      service_(service),
      counters_(counters),
      trouble_("keep DeviceTaintRules on " + ClusterName(cluster_)) {}

kube::Result<> TaintRules::Refresh(const kube::Client& client) {
  const auto found = kube::Discovery(client).Find("resource.k8s.io", "DeviceTaintRule");
  if (!found) return kube::Failure(found.error());
  resource_ = *found;
  existing_.clear();
  if (resource_) {
    const auto page = [&](const Json& items) {
      for (const Json& item : items) existing_.insert(TextAt(item, {"metadata", "name"}));
    };
    const auto listed =
        client.List(resource_->Path(), page, {"labelSelector=" + kube::Escape(kManagedBy) + "%3Dfedquota"});
    if (!listed) return kube::Failure(listed.error());
  } else if (!std::exchange(said_unserved_, true)) {
    spdlog::info(
        "{} does not serve DeviceTaintRules: devices are still guarded, but a refused pod may stay pending beside a "
        "free device",
        ClusterName(cluster_));
  }
  next_refresh_ = Now() + kRefreshInterval;
  return {};
}

kube::Result<> TaintRules::Apply(const kube::Client& client) {
  kube::Result<> outcome;
  std::set<std::string> unwanted = existing_;
  // New rules go in before old ones go, so that a device whose taint changes is never without one.
  for (const quota::Taint& taint : service_.reports.PlanTaints(cluster_, Now())) {
    const std::string name = RuleName(taint);
    if (unwanted.erase(name) > 0 || !service_.leadership.Leads(Now())) continue;
    const kube::Result<Json> created = client.Create(resource_->Path(), Rule(*resource_, taint));
    ++counters_.taint_writes;
    if (!created && created.error().code != kube::kConflict) {
      outcome = kube::Failure(created.error());
      if (created.error().code == 0) return outcome;
      continue;  // one rule that is refused must not keep the others from being made or removed
    }
    spdlog::debug("tainted device {} with {}={}", taint.device.Name(), taint.key, taint.value);
    existing_.insert(name);
  }
  for (const std::string& name : unwanted) {
    if (!service_.leadership.Leads(Now())) break;
    ++counters_.taint_writes;
    if (kube::Result<> deleted = client.Delete(resource_->Path("", name)); !deleted) return deleted;
    existing_.erase(name);
  }
  return outcome;
}

void TaintRules::Step(const std::stop_token& stop) {
  if (!service_.reports.Decides(cluster_, Now())) {
    next_refresh_ = {};
    return;
  }
  if (Now() < next_try_) return;
  const kube::Client client = client_.Until(stop).Within(std::chrono::seconds(5));
  kube::Result<> result = Now() >= next_refresh_ ? Refresh(client) : kube::Result<>();
  if (result && resource_) result = Apply(client);
  if (trouble_.Check(result, stop)) return;
  next_refresh_ = {};
  next_try_ = Now() + std::chrono::seconds(2);
}

}  // namespace fedquota::controller
