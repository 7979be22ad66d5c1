#include "controller/members/guards.h"

#include <algorithm>
#include <nlohmann/json.hpp>

namespace fedquota::controller {
namespace {

constexpr std::chrono::seconds kFirstListOfPods{10};
constexpr std::chrono::seconds kLongestBreak{60};
constexpr std::chrono::seconds kLookInterval{2};

}  // namespace

kube::Result<std::set<std::string>> ReviewedOn(const kube::Client& member, const std::string& name, bool by_hand) {
  std::set<std::string> reviewed;
  const auto add = [&](const Json& configuration) {
    for (const Json& webhook : ItemsAt(configuration, {"webhooks"})) {
      const std::string own = TextAt(webhook, {"name"});
      if (own.ends_with(".fedquota.io")) reviewed.insert(own.substr(0, own.find('.')));
    }
  };
  const kube::Resource configurations{"admissionregistration.k8s.io", "v1", "validatingwebhookconfigurations"};
  const kube::Result<Json> named = member.Get(configurations.Path("", name));
  if (named) add(*named);
  if (reviewed.contains("pods")) return reviewed;
  if (!named && named.error().code != kube::kNotFound && named.error().code != kube::kForbidden)
    return kube::Failure(named.error());
  const auto page = [&](const Json& items) { std::ranges::for_each(items, add); };
  const kube::Result<std::string> listed = by_hand ? member.List(configurations.Path(), page) : "";
  if (!listed && listed.error().code != kube::kForbidden) return kube::Failure(listed.error());
  return reviewed;
}

bool Reviews(const kube::Client& member, const std::string& resource, const std::string& name, bool by_hand) {
  return ReviewedOn(member, name, by_hand).value_or(std::set<std::string>()).contains(resource);
}

Guards::Guards(const Members& members, service::Service& service, std::string registration)
    : members_(members),
      service_(service),
      registration_(std::move(registration)),
      looks_(ForEachCluster(members,
                            [this](const std::string& cluster, const kube::Client& client) {
                              if (cluster.empty()) return std::jthread();
                              return Repeat(std::chrono::milliseconds(250),
                                            [this, cluster, client](const std::stop_token& stop) {
                                              if (!Wanted()) return;
                                              Look(cluster, client.Until(stop).Within(std::chrono::seconds(5)));
                                              kube::Sleep(kLookInterval, stop);
                                            });
                            })),
      steps_(Repeat(std::chrono::milliseconds(100), [this](const std::stop_token& /*stop*/) { Step(); })) {}

bool Guards::Wanted() const { return service_.reports.AsksOfPods(quota::PodMode::kReview); }

void Guards::Look(const std::string& member, const kube::Client& client) {
  const auto reviewed = ReviewedOn(client, registration_, !members_.IsProxied(member));
  if (!reviewed) return;
  const std::lock_guard lock(mutex_);
  standings_[member].reviewed = reviewed->contains("pods");
  standings_[member].workloads = reviewed->contains("workloads");
}

std::optional<bool> Guards::ReviewsWorkloads(const std::string& member) const {
  const std::lock_guard lock(mutex_);
  const auto found = standings_.find(member);
  return found != standings_.end() ? found->second.workloads : std::nullopt;
}

void Guards::Step() {
  const bool wanted = Wanted();
  starting_ = starting_ && !service_.reports.Ready();
  const std::optional<Members::Names> all = members_.All();
  const Clients callable = members_.Callable();
  quota::Guarded guarded;
  const std::lock_guard lock(mutex_);
  std::erase_if(standings_, [&](const auto& item) { return !wanted || !callable.contains(item.first); });
  for (const auto& [member, client] : callable) {
    if (member.empty()) continue;
    Standing& standing = standings_.try_emplace(member, Standing{starting_, std::nullopt}).first->second;
    if (!standing.followed_until) standing.followed_until = Now() + kFirstListOfPods;
    if (wanted && service_.reports.FollowsPods(member)) standing.followed_until = Now() + kLongestBreak;
    if (standing.reviewed && Now() < *standing.followed_until) guarded.members.insert(member);
  }
  guarded.all =
      all && !guarded.members.empty() && guarded.members.size() + 1 == all->size() && members_.LeftOut().empty();
  service_.upkeep.SetGuarded(guarded);
}

}  // namespace fedquota::controller
