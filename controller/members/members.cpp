#include "controller/members/members.h"

#include <fmt/format.h>
#include <spdlog/spdlog.h>

#include <nlohmann/json.hpp>

#include "base/text.h"
#include "kube/discovery.h"

namespace fedquota::controller {
namespace {

using std::chrono::seconds;

// The leader registers a new member no sooner than this, by default.
constexpr seconds kListLasts{5};

kube::Resource Clusters() { return {"cluster.karmada.io", "v1alpha1", "clusters"}; }

kube::Result<std::string> FaultOf(const kube::Client& client, const std::string& name) {
  return client.Get(Clusters().Path("", name)).map([](const Json& cluster) -> std::string {
    if (!TextAt(cluster, {"spec", "apiEndpoint"}).empty()) return "";
    return "its Cluster has no apiEndpoint, so Karmada's proxy has no route to it; start its agent with "
           "--cluster-api-endpoint";
  });
}

}  // namespace

kube::Result<> Members::Refresh(const std::stop_token& stop) {
  if (!discovers_) return {};
  const kube::Client client = control_plane().Until(stop).Within(seconds(5));
  const Instant began = Now();
  std::map<std::string, std::string> versions;
  Names left_out;
  const auto page = [&](const Json& items) {
    for (const Json& item : items) {
      const Json& metadata = At(item, {"metadata"});
      const std::string name = TextAt(metadata, {"name"});
      if (!IsSimpleName(name) || given_.contains(name) || !At(metadata, {"deletionTimestamp"}).is_null()) continue;
      if (TextAt(metadata, {"labels", kFollowLabel}) == "false") {
        left_out.insert(name);
      } else {
        versions[name] = TextAt(metadata, {"uid"}) + ' ' + TextAt(metadata, {"generation"});
      }
    }
  };
  const auto listed = client.List(Clusters().Path(), page, {"", kube::kMetadataList});
  // A cluster with no Karmada has no members. But an API server that is starting answers 404 too.
  const bool plain = !listed && listed.error().code == kube::kNotFound && found_.empty() &&
                     kube::Discovery(client).Serves(Clusters()) == false;
  if (!listed && !plain) return kube::Failure(listed.error());

  // Only this thread changes found_, so it may read that without the lock.
  std::map<std::string, Member> found;
  for (const auto& [name, version] : versions) {
    Member& member = found[name] = found_.contains(name) ? found_.at(name) : Member();
    const kube::Result<std::string> fault = member.version != version ? FaultOf(client, name) : member.fault;
    if (!fault) continue;
    if (!fault->empty() && *fault != member.fault) spdlog::warn("member {} is not followed: {}", name, *fault);
    member = {version, *fault};
  }
  const std::lock_guard lock(mutex_);
  found_.swap(found);
  left_out_.swap(left_out);
  listed_ = began;
  return {};
}

Clients Members::Callable() const {
  Clients clients = given_;
  const std::lock_guard lock(mutex_);
  for (const auto& [name, member] : found_) {
    if (member.fault.empty()) clients.emplace(name, control_plane().Under(Clusters().Path("", name) + "/proxy"));
  }
  return clients;
}

std::optional<Members::Names> Members::All() const {
  const std::lock_guard lock(mutex_);
  if (discovers_ && !listed_) return std::nullopt;
  Names names;
  for (const auto& [name, client] : given_) names.insert(name);
  for (const auto& [name, member] : found_) names.insert(name);
  return names;
}

std::optional<bool> Members::Has(const std::string& name) const {
  const std::lock_guard lock(mutex_);
  if (given_.contains(name) || found_.contains(name)) return true;
  return Fresh() ? std::optional(false) : std::nullopt;
}

bool Members::Fresh() const { return !discovers_ || (listed_ && Now() - *listed_ < kListLasts); }

bool Members::Known() const {
  const std::lock_guard lock(mutex_);
  return Fresh();
}

std::map<std::string, std::string> Members::Faults() const {
  const std::lock_guard lock(mutex_);
  std::map<std::string, std::string> faults;
  for (const auto& [name, member] : found_) faults[name] = member.fault;
  return faults;
}

Members::Names Members::LeftOut() const {
  const std::lock_guard lock(mutex_);
  return left_out_;
}

std::jthread ForEachCluster(const Members& members,
                            std::function<std::jthread(const std::string&, const kube::Client&)> start) {
  return std::jthread([&members, start = std::move(start)](const std::stop_token& stop) {
    std::map<std::string, std::jthread> threads;
    do {
      Contained("a start of a cluster's thread", [&] {
        const Clients clients = members.Callable();
        std::erase_if(threads, [&](const auto& item) { return !clients.contains(item.first); });
        for (const auto& [name, client] : clients) {
          if (!threads.contains(name)) threads[name] = start(name, client);
        }
      });
    } while (kube::Sleep(std::chrono::milliseconds(500), stop));
    for (auto& [name, thread] : threads) thread.request_stop();
  });
}

kube::Result<Clients> WithGivenMembers(const kube::Client& control_plane, const std::vector<std::string>& flags,
                                       const std::function<kube::Result<kube::Client>(const std::string&)>& connect) {
  Clients clients = {{"", control_plane}};
  for (const std::string& flag : flags) {
    const size_t equals = flag.find('=');
    const std::string name = flag.substr(0, equals);
    if (equals == std::string::npos || equals + 1 == flag.size() || !IsSimpleName(name))
      return kube::Failure("--member " + Quoted(flag) + " must be NAME=KUBECONFIG, with the cluster's name in Karmada");
    const kube::Result<kube::Client> client = connect(flag.substr(equals + 1));
    if (!client) return kube::Failure("member " + name + ": " + client.error().message);
    if (!clients.emplace(name, *client).second) return kube::Failure("--member " + name + " is given twice");
  }
  return clients;
}

}  // namespace fedquota::controller
