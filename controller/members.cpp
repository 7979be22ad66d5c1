#include "controller/members.h"

#include <fmt/format.h>
#include <spdlog/spdlog.h>

#include <nlohmann/json.hpp>

#include "base/base64.h"
#include "base/text.h"

namespace fedquota::controller {
namespace {

using std::chrono::seconds;

// A Secret changes with no change of its Cluster.
constexpr seconds kSecretInterval{10};
// The leader registers a new member no sooner than this, by default.
constexpr seconds kListLasts{5};

kube::Resource Clusters() { return {"cluster.karmada.io", "v1alpha1", "clusters"}; }

// As Karmada's own controllers connect.
kube::Result<kube::Config> ConfigOf(const kube::Client& client, const std::string& name) {
  const kube::Result<Json> cluster = client.Get(Clusters().Path("", name));
  if (!cluster) return kube::Failure(cluster.error());
  const Json& spec = At(*cluster, {"spec"});
  kube::Config config;
  config.server = TextAt(spec, {"apiEndpoint"});
  config.proxy = TextAt(spec, {"proxyURL"});
  config.insecure = At(spec, {"insecureSkipTLSVerification"}) == true;
  const std::string ns = TextAt(spec, {"secretRef", "namespace"});
  const std::string secret_name = TextAt(spec, {"secretRef", "name"});
  if (config.server.empty() || secret_name.empty())
    return kube::Failure("its Cluster has no apiEndpoint or no secretRef");
  if (!At(spec, {"proxyHeader"}).empty()) return kube::Failure("its Cluster has a proxyHeader, which is not supported");
  const kube::Result<Json> secret = client.Get(kube::Resource{"", "v1", "secrets"}.Path(ns, secret_name));
  if (!secret) return kube::Failure(secret.error());
  config.token.data = FromBase64(TextAt(*secret, {"data", "token"})).value_or("");
  if (!config.insecure) config.ca.data = FromBase64(TextAt(*secret, {"data", "caBundle"})).value_or("");
  if (config.token.data.empty()) return kube::Failure(fmt::format("Secret {}/{} has no token", ns, secret_name));
  return config;
}

}  // namespace

struct Members::Latest {
  std::mutex mutex;
  kube::Config config;
};

void Members::Read(const kube::Client& client, const std::string& name, Member& member) {
  if (!member.config) member.config = std::make_shared<Latest>();
  const auto current = [latest = member.config]() -> kube::Result<kube::Config> {
    const std::lock_guard lock(latest->mutex);
    return latest->config;
  };
  const kube::Result<> read = ConfigOf(client, name).and_then([&](const kube::Config& config) -> kube::Result<> {
    if (const kube::Result<kube::Client> tried = kube::Client::Connect(config); !tried)
      return kube::Failure(tried.error());
    {
      const std::lock_guard lock(member.config->mutex);
      member.config->config = config;
    }
    if (member.client) return {};
    return kube::Client::Follow(current).map([&](kube::Client connected) { member.client = std::move(connected); });
  });
  if (client.stop().stop_requested()) return;
  const std::string fault = read ? "" : read.error().message;
  if (std::exchange(member.fault, fault) != fault && !read)
    spdlog::warn("member {} has no usable credentials: {}", name, fault);
  // A member that has just joined often gets its token a moment later.
  member.read = member.client ? Now() : Instant();
}

kube::Result<> Members::Refresh(const std::stop_token& stop) {
  if (!discovers_) return {};
  const kube::Client client = control_plane().Until(stop).Within(seconds(5));
  const Instant began = Now();
  std::map<std::string, std::string> versions;
  const auto page = [&](const Json& items) {
    for (const Json& item : items) {
      const Json& metadata = At(item, {"metadata"});
      const std::string name = TextAt(metadata, {"name"});
      if (IsSimpleName(name) && !given_.contains(name) && At(metadata, {"deletionTimestamp"}).is_null())
        versions[name] = TextAt(metadata, {"uid"}) + ' ' + TextAt(metadata, {"generation"});
    }
  };
  if (const auto listed = client.List(Clusters().Path(), page, {"", kube::kMetadataList}); !listed)
    return kube::Failure(listed.error());
  // Only this thread changes found_, so it may read that without the lock.
  std::map<std::string, Member> found;
  for (const auto& [name, version] : versions) {
    Member& member = found[name] = found_.contains(name) ? found_.at(name) : Member();
    if (std::exchange(member.version, version) != version || member.read == Instant() ||
        began - member.read >= kSecretInterval)
      Read(client, name, member);
  }
  const std::lock_guard lock(mutex_);
  found_.swap(found);
  listed_ = began;
  return {};
}

Clients Members::Callable() const {
  Clients clients = given_;
  const std::lock_guard lock(mutex_);
  for (const auto& [name, member] : found_) {
    if (member.client) clients.emplace(name, *member.client);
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

std::jthread ForEachCluster(const Members& members,
                            std::function<std::jthread(const std::string&, const kube::Client&)> start) {
  return std::jthread([&members, start = std::move(start)](const std::stop_token& stop) {
    std::map<std::string, std::jthread> threads;
    do {
      const Clients clients = members.Callable();
      std::erase_if(threads, [&](const auto& item) { return !clients.contains(item.first); });
      for (const auto& [name, client] : clients) {
        if (!threads.contains(name)) threads[name] = start(name, client);
      }
    } while (kube::Sleep(std::chrono::milliseconds(500), stop));
    for (auto& [name, thread] : threads) thread.request_stop();
  });
}

}  // namespace fedquota::controller
