#include "tests/simulation/edited_tree.h"

#include <spdlog/spdlog.h>

#include <algorithm>

#include "tests/simulation/node.h"
#include "tests/simulation/tenants.h"

namespace fedquota::test {
namespace {

// A leader whose watch fails for longer gives up the Lease.
constexpr std::chrono::seconds kLongestLag{10};

std::string FullName(const Json& object) {
  return TextAt(object, {"metadata", "namespace"}) + '/' + TextAt(object, {"metadata", "name"});
}

}  // namespace

void EditedTree::AddVersion() {
  versions_.push_back({versions_.empty() ? Instant() : api_.now, {"cpu", api_.All("Budget"), api_.All("Namespace")}});
}

EditedTree::Admission EditedTree::Admit(const Flight& flight, Instant sent) {
  if (versions_.empty()) AddVersion();
  // After a restart, a hold's window begins again.
  const auto earlier = unstored_.find(FullName(flight.object));
  const bool held = earlier != unstored_.end() && sent - earlier->second.answered < 2 * kWriteWindow;
  return unstored_[FullName(flight.object)] = {held ? std::min(sent, earlier->second.since) : sent, api_.now};
}

void EditedTree::Release(const Json& stored) {
  if (!stored.is_null()) released_[FullName(stored)][api_.now] = OwnCpu(stored);
}

bool EditedTree::Store(const Flight& flight, const Admission& admission) {
  const std::string ns = TextAt(flight.object, {"metadata", "namespace"});
  if (ns.empty()) AddVersion();
  if (!ns.starts_with("lab-")) return true;
  const std::string name = FullName(flight.object);
  answered_[name] = admission.answered;
  if (unstored_.contains(name) && unstored_.at(name).answered == admission.answered) unstored_.erase(name);

  Release(flight.old);
  // An update's review shows the version that it replaces, so an earlier version excuses only a create.
  int before = flight.old.is_null() ? 0 : OwnCpu(flight.old);
  for (const auto& [time, cpu] : released_[name]) {
    if (flight.old.is_null() && admission.since - time < kLongestLag) before = std::max(before, cpu);
  }
  if (OwnCpu(flight.object) <= before) return true;
  const int growth = OwnCpu(flight.object) - before;
  std::map<std::string, int> used = {{ns, before}};
  for (const auto& [other, binding] : api_.tables().at("resourcebindings.work.karmada.io").objects) {
    if (other.starts_with("lab-") && other != name && answered_[other] < admission.since)
      used[other.substr(0, other.find('/'))] += OwnCpu(binding);
  }
  for (auto version = versions_.rbegin(); version != versions_.rend(); ++version) {
    version->model.used = used;
    if (version->from <= admission.answered && growth <= version->model.Free(ns)) return true;
    spdlog::debug("{} grows by {}, where {} is free beside {}", name, growth, version->model.Free(ns),
                  Json(used).dump());
    if (version->from < admission.since) break;
  }
  return false;
}

}  // namespace fedquota::test
