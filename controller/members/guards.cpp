#include "controller/members/guards.h"

#include <algorithm>
#include <nlohmann/json.hpp>

namespace fedquota::controller {
namespace {

constexpr std::chrono::seconds kFirstListOfPods{10};
constexpr std::chrono::seconds kLongestBreak{60};
constexpr std::chrono::seconds kLookInterval{2};

}  // namespace

kube::Result<bool> Reviews(const kube::Client& member, const std::string& resource, const std::string& name,
                           bool by_hand) {
  const auto has_webhook = [&](const Json& configuration) {
    return std::ranges::any_of(ItemsAt(configuration, {"webhooks"}),
                               [&](const Json& webhook) { return At(webhook, {"name"}) == resource + ".fedquota.io"; });
  };
  const kube::Resource configurations{"admissionregistration.k8s.io", "v1", "validatingwebhookconfigurations"};
  const kube::Result<Json> named = member.Get(configurations.Path("", name));
  if (named && has_webhook(*named)) return true;
  if (!named && named.error().code != kube::kNotFound && named.error().code != kube::kForbidden)
    return kube::Failure(named.error());
  bool found = false;
  const auto page = [&](const Json& items) { found |= std::ranges::any_of(items, has_webhook); };
  const kube::Result<std::string> listed = by_hand ? member.List(configurations.Path(), page) : "";
  if (!listed && listed.error().code != kube::kForbidden) return kube::Failure(listed.error());
  return found;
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
  const kube::Result<bool> reviewed = Reviews(client, "pods", registration_, members_.given().contains(member));
  const std::lock_guard lock(mutex_);
  if (reviewed) standings_[member].reviewed = *reviewed;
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
