#include "quota/ledger/expected_room.h"

namespace fedquota::quota {
namespace {

constexpr std::chrono::seconds kPatience{2};

}  // namespace

std::vector<ExpectedRoom::Key> ExpectedRoom::KeysOf(const std::string& ns, const Object& object) {
  const std::string id = object.source.Id() + '/' + object.ns + '/' + object.name;
  std::vector<Key> keys = {{"namespace " + ns, id}};
  if (object.source.role() == Role::kClaim) keys.emplace_back("claims " + object.source.cluster, id);
  return keys;
}

std::vector<ExpectedRoom::Key> ExpectedRoom::KeysOfOwners(const Object& pod) {
  return {{"namespace " + pod.ns, pod.uid}, {"owners " + pod.ns, pod.uid}};
}

void ExpectedRoom::Add(const std::vector<Key>& keys, const Revision& revision, Instant now) {
  Expire(now);
  for (const Key& key : keys) {
    pending_[key] = {revision, now + kPatience};
    by_age_.emplace_back(now + kPatience, key);
  }
}

void ExpectedRoom::Expect(const std::string& ns, const Object& object, Instant now) {
  Add(KeysOf(ns, object), object.revision, now);
}

void ExpectedRoom::ExpectOwners(const Object& pod, Instant now) { Add(KeysOfOwners(pod), pod.revision, now); }

void ExpectedRoom::ObserveOwners(const Object& pod) {
  if (pending_.empty()) return;
  for (const Key& key : KeysOfOwners(pod)) pending_.erase(key);
}

void ExpectedRoom::Observe(const std::string& ns, const Object& version) {
  if (pending_.empty()) return;
  for (const Key& key : KeysOf(ns, version)) {
    const auto found = pending_.find(key);
    if (found == pending_.end()) continue;
    // A pod's Eviction names no revision, so no version shows that it has landed.
    const bool evicted = found->second.revision.empty() && version.source.kind == "Pod";
    if (!evicted && version.revision > found->second.revision) pending_.erase(found);
  }
}

void ExpectedRoom::Expire(Instant now) {
  for (; !by_age_.empty() && by_age_.front().first <= now; by_age_.pop_front()) {
    const auto found = pending_.find(by_age_.front().second);
    if (found != pending_.end() && found->second.until <= now) pending_.erase(found);
  }
}

bool ExpectedRoom::InAnyNamespace(const std::function<bool(const std::string&)>& bears, Instant now) const {
  const std::string prefix = "namespace ";
  // "!" is before every letter of a name, so this steps from one namespace to the next.
  for (auto item = pending_.lower_bound({prefix, ""}); item != pending_.end();
       item = pending_.lower_bound({item->first.first + '!', ""})) {
    if (bears(item->first.first.substr(prefix.size())) && AnyIn(item->first.first, now)) return true;
  }
  return false;
}

bool ExpectedRoom::AnyIn(const std::string& gainer, Instant now) const {
  for (auto item = pending_.lower_bound({gainer, ""}); item != pending_.end() && item->first.first == gainer; ++item) {
    if (now < item->second.until) return true;
  }
  return false;
}

}  // namespace fedquota::quota
