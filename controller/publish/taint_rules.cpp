#include "controller/publish/taint_rules.h"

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
      failures_("list DeviceTaintRules on " + ClusterName(cluster_)),
      rules_({"keep DeviceTaintRules on " + ClusterName(cluster_), counters.taint_writes}, client_, nullptr,
             [this](const std::string& name) { return Plan(name); }) {}

kube::Result<> TaintRules::Refresh(const kube::Client& client) {
  resource_.reset();
  next_refresh_ = Now() + std::chrono::seconds(2);
  const auto found = kube::Discovery(client).Find("resource.k8s.io", "DeviceTaintRule");
  if (!found) return kube::Failure(found.error());
  existing_.clear();
  if (*found) {
    const auto page = [&](const Json& items) {
      for (const Json& item : items) existing_.insert(TextAt(item, {"metadata", "name"}));
    };
    const auto listed =
        client.List((*found)->Path(), page, {"labelSelector=" + kube::Escape(kManagedBy) + "%3Dfedquota"});
    if (!listed) return kube::Failure(listed.error());
  } else if (!std::exchange(said_unserved_, true)) {
    spdlog::info(
        "{} does not serve DeviceTaintRules: devices are still guarded, but a refused pod may stay pending beside a "
        "free device",
        ClusterName(cluster_));
  }
  resource_ = *found;
  next_refresh_ = Now() + kRefreshInterval;
  return {};
}

ApiWrite TaintRules::Plan(const std::string& name) {
  if (wanted_.contains(name) == existing_.contains(name) || !resource_ || !service_.leadership.Leads(Now()))
    return nullptr;
  return [this, name](const kube::Client& client) -> kube::Result<> {
    const bool wanted = wanted_.contains(name);
    const kube::Result<> done = wanted ? Done(client.Create(resource_->Path(), Rule(*resource_, wanted_.at(name))))
                                       : client.Delete(resource_->Path("", name));
    if (!done && done.error().code != kube::kConflict) {
      // A cluster that does not answer is sent nothing more until its rules have been listed again.
      if (done.error().code == 0) resource_.reset();
      next_refresh_ = std::min(next_refresh_, Now() + std::chrono::seconds(2));
      return done;
    }
    if (wanted) existing_.insert(name);
    if (!wanted) existing_.erase(name);
    return {};
  };
}

void TaintRules::Step(const std::stop_token& stop) {
  if (!service_.reports.Decides(cluster_, Now())) {
    next_refresh_ = {};
    return;
  }
  if (Now() >= next_refresh_) failures_.Check(Refresh(client_.Until(stop).Within(std::chrono::seconds(5))), stop);
  if (!resource_) return;
  wanted_.clear();
  for (quota::Taint& taint : service_.upkeep.PlanTaints(cluster_, Now()))
    wanted_.emplace(RuleName(taint), std::move(taint));
  // New rules go in before old ones go, so that a device whose taint changes is never without one.
  for (const auto& [name, taint] : wanted_) {
    if (!existing_.contains(name)) rules_.Add("", name);
  }
  rules_.Step(Now(), stop);
  for (const std::string& name : existing_) {
    if (!wanted_.contains(name)) rules_.Add("", name);
  }
  rules_.Step(Now(), stop);
}

}  // namespace fedquota::controller
