#include "controller/members/secrets.h"

#include <fmt/format.h>

#include <algorithm>
#include <atomic>
#include <mutex>
#include <nlohmann/json.hpp>
#include <thread>
#include <utility>

#include "base/text.h"
#include "controller/members/members.h"

namespace fedquota::controller {
namespace {

constexpr std::chrono::seconds kTimeBetweenTries{5};

}  // namespace

// What a member's client connects with. It looks again as it makes requests.
class MemberSecrets::Credentials {
 public:
  explicit Credentials(kube::Config config) : config_(std::move(config)) {}

  kube::Config Get() const {
    const std::lock_guard lock(mutex_);
    return config_;
  }
  void Set(kube::Config config) {
    const std::lock_guard lock(mutex_);
    config_ = std::move(config);
  }

 private:
  mutable std::mutex mutex_;
  kube::Config config_;
};

// A single try at asking a cluster who it is.
class MemberSecrets::Attempt {
 public:
  explicit Attempt(const kube::Client& client)
      : Attempt(nullptr, [client] { return kube::Result<kube::Client>(client); }) {}
  explicit Attempt(const std::shared_ptr<Credentials>& credentials)
      : Attempt(credentials, [credentials] {
          return kube::Client::Follow([credentials] { return kube::Result<kube::Config>(credentials->Get()); });
        }) {}

  // Null while it is under way.
  const kube::Result<Member>* result() const { return done_ ? &result_ : nullptr; }
  bool IsDue() const { return done_ && !result_ && Now() - began_ >= kTimeBetweenTries; }

 private:
  Attempt(std::shared_ptr<Credentials> credentials, std::function<kube::Result<kube::Client>()> connect)
      : thread_(
            [this, credentials = std::move(credentials), connect = std::move(connect)](const std::stop_token& stop) {
              result_ = Caught([&] {
                return connect().and_then([&](const kube::Client& client) {
                  return Identify(client.Until(stop)).map([&](const ServerIdentity& server) {
                    return Member{server.uid, credentials, client};
                  });
                });
              });
              done_ = true;
            }) {}

  const Instant began_ = Now();
  kube::Result<Member> result_ = kube::Failure("");
  std::atomic<bool> done_ = false;
  std::jthread thread_;
};

MemberSecrets::MemberSecrets(Options options) : options_(std::move(options)) {}
MemberSecrets::~MemberSecrets() = default;

// Only a Secret that has changed is read whole.
kube::Result<> MemberSecrets::ReadSecrets(const kube::Client& hub, Found& found) {
  const kube::Resource resource{"", "v1", "secrets"};
  std::map<std::string, std::string> versions;
  std::set<std::string> unwanted;
  const auto page = [&](const Json& items) {
    for (const Json& item : items) {
      const Json& metadata = At(item, {"metadata"});
      if (TextAt(metadata, {"labels", "owner"}) == "helm" || !At(metadata, {"deletionTimestamp"}).is_null()) continue;
      versions[TextAt(metadata, {"name"})] = TextAt(metadata, {"resourceVersion"});
      if (TextAt(metadata, {"labels", kFollowLabel}) == "false") unwanted.insert(TextAt(metadata, {"name"}));
    }
  };
  if (const auto listed = hub.List(resource.Path(options_.ns), page, {"", kube::kMetadataList}); !listed)
    return kube::Failure("cannot list the Secrets of namespace " + options_.ns + ": " + listed.error().message,
                         listed.error().code);
  for (const auto& [name, version] : versions) {
    if (secrets_.contains(name) && secrets_.at(name).version == version) continue;
    const kube::Result<Json> stored = hub.Get(resource.Path(options_.ns, name));
    if (!stored && stored.error().code == kube::kNotFound) continue;
    if (!stored) return kube::Failure(stored.error());
    std::optional<kube::ClusterSecret> read = kube::ReadClusterSecret(*stored, options_.commands);
    // A Secret that has been damaged must not make its member leave.
    if (const std::optional<kube::ClusterSecret>& before = secrets_[name].read; !read && before)
      read = {before->cluster, kube::Failure("it no longer says how to reach a cluster")};
    secrets_[name] = {version, std::move(read)};
    secrets_[name].wanted = !unwanted.contains(name);
  }
  std::erase_if(secrets_, [&](const auto& item) { return !versions.contains(item.first); });
  for (const auto& [name, secret] : secrets_) {
    if (secret.read && !secret.wanted) found.left_out.insert(secret.read->cluster);
  }
  return {};
}

void MemberSecrets::Try(const Clients& others, Duration patience) {
  std::vector<const Attempt*> begun;
  const auto renew = [&](std::unique_ptr<Attempt>& attempt, const auto& with) {
    const bool first = !attempt;
    if (first || attempt->IsDue()) attempt = std::make_unique<Attempt>(with);
    if (first) begun.push_back(attempt.get());
  };
  std::erase_if(others_, [&](const auto& item) { return !others.contains(item.first); });
  for (const auto& [name, client] : others) renew(others_[name], client);
  for (auto& [name, secret] : secrets_) {
    if (secret.read && secret.wanted && secret.read->config)
      renew(secret.attempt, std::make_shared<Credentials>(*secret.read->config));
  }
  const Instant end = Now() + patience;
  while (Now() < end && !std::ranges::all_of(begun, &Attempt::result))
    std::this_thread::sleep_for(std::chrono::milliseconds(5));
}

// Of several Secrets with one member's name, the first that works gives its credentials.
void MemberSecrets::Adopt(Secret& secret, std::set<std::string>& settled) {
  const std::string& member = secret.read->cluster;
  const kube::Result<Member>* result = secret.attempt ? secret.attempt->result() : nullptr;
  if (!secret.read->config) secret.fault = secret.read->config.error().message;
  if (result != nullptr) secret.fault = *result ? "" : result->error().message;
  if (result == nullptr || !*result || !settled.insert(member).second) return;
  Member& known = members_.try_emplace(member, **result).first->second;
  known.uid = (*result)->uid;
  known.credentials->Set(*secret.read->config);
}

kube::Result<MemberSecrets::Found> MemberSecrets::Refresh(const kube::Client& hub, const Clients& others,
                                                          Duration patience) {
  Found found;
  if (const kube::Result<> read = ReadSecrets(hub, found); !read) return kube::Failure(read.error());
  Try(others, patience);

  std::set<std::string> settled;
  for (auto& [name, secret] : secrets_) {
    if (!secret.read || !secret.wanted || others.contains(secret.read->cluster)) continue;
    Adopt(secret, settled);
    const std::string fault = secret.fault.empty() ? "its cluster has not answered yet" : secret.fault;
    found.faults.try_emplace(secret.read->cluster, fmt::format("Secret {}/{}: {}", options_.ns, name, fault));
  }
  for (const std::string& member : settled) found.faults[member].clear();

  std::map<std::string, std::string> names;  // by uid
  for (const auto& [name, attempt] : others_) {
    const kube::Result<Member>* result = attempt->result();
    if (result != nullptr && *result && names[(*result)->uid].empty()) names[(*result)->uid] = name;
  }
  for (const auto& [name, member] : members_) {
    former_[name] = member.uid;
    if (found.faults.contains(name) && names.emplace(member.uid, name).second)
      found.clients.emplace(name, member.client);
  }
  std::erase_if(members_, [&](const auto& item) { return !found.faults.contains(item.first); });
  std::erase_if(former_, [&](const auto& item) { return !names.contains(item.second); });
  for (const auto& [name, uid] : former_) {
    if (names.at(uid) == name || others.contains(name)) continue;
    found.aliases[name] = names.at(uid);
    found.faults.erase(name);
  }
  return found;
}

}  // namespace fedquota::controller
