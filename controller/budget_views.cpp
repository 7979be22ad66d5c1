#include "controller/budget_views.h"

#include <nlohmann/json.hpp>

#include "base/text.h"

namespace fedquota::controller {
namespace {

constexpr const char* kDigestAnnotation = "fedquota.io/digest";
constexpr size_t kRewritesPerStep = 4;
constexpr size_t kOtherWritesPerStep = 32;

}  // namespace

// An install from before the views has neither their CRD nor the right.
kube::Result<> BudgetViews::List(const kube::Client& client) {
  std::map<Key, Written> listed;
  const auto page = [&](const Json& items) {
    for (const Json& item : items) {
      const Key key(TextAt(item, {"metadata", "namespace"}), TextAt(item, {"metadata", "name"}));
      listed[key] = {TextAt(item, {"metadata", "annotations", kDigestAnnotation}), written_[key].at};
    }
  };
  const kube::Result<std::string> done = client.List(BudgetViewResource().Path(), page, {"", kube::kMetadataList});
  if (!done && done.error().code != kube::kNotFound && done.error().code != kube::kForbidden)
    return kube::Failure(done.error());
  served_ = done.has_value();
  written_ = std::move(listed);
  settled_at_.reset();
  next_list_ = Now() + std::chrono::seconds(served_ ? 300 : 10);
  return {};
}

kube::Result<> BudgetViews::Write(const kube::Client& client, const Key& key, Json view, const std::string& digest) {
  const auto& [ns, name] = key;
  view.update({{"apiVersion", "fedquota.io/v1alpha1"},
               {"kind", "BudgetView"},
               {"metadata", {{"name", name}, {"namespace", ns}, {"annotations", {{kDigestAnnotation, digest}}}}}});
  ++counters_.view_writes;
  const kube::Result<Json> stored =
      client.Patch(BudgetViewResource().Path(ns, name) + "?fieldManager=fedquota&force=true", kube::kApplyPatch, view);
  // A namespace that refuses it, as one does that is being deleted, must hold up no other. The next list tries again.
  if (!stored && stored.error().code / 100 != 4) return kube::Failure(stored.error());
  written_[key] = {digest, Now()};
  return {};
}

kube::Result<bool> BudgetViews::Publish(const kube::Client& client) {
  std::map<std::string, std::pair<Json, std::string>> views;  // by Budget, with its digest
  std::set<Key> wanted;
  std::multimap<Instant, Key> stale;  // the new ones first
  service_.reports.ForEachBudgetView([&](const Json& view, const std::set<std::string>& namespaces) {
    const std::string name = view["budget"]["name"];
    const std::string& digest = (views[name] = {view, Digest(view.dump())}).second;
    for (const std::string& ns : namespaces) {
      const auto known = written_.find(*wanted.emplace(ns, name).first);
      if (known == written_.end()) stale.emplace(Instant::min(), Key(ns, name));
      if (known != written_.end() && known->second.digest != digest) stale.emplace(known->second.at, known->first);
    }
  });
  size_t others = 0;
  for (auto view = written_.begin(); view != written_.end() && others < kOtherWritesPerStep;) {
    if (wanted.contains(view->first)) {
      ++view;
      continue;
    }
    ++others;
    ++counters_.view_writes;
    if (const kube::Result<> deleted = client.Delete(BudgetViewResource().Path(view->first.first, view->first.second));
        !deleted)
      return kube::Failure(deleted.error());
    view = written_.erase(view);
  }
  size_t rewrites = 0;
  for (const auto& [since, key] : stale) {
    if (since == Instant::min() ? ++others > kOtherWritesPerStep : ++rewrites > kRewritesPerStep) return false;
    const auto& [view, digest] = views.at(key.second);
    if (const kube::Result<> written = Write(client, key, view, digest); !written)
      return kube::Failure(written.error());
  }
  return others < kOtherWritesPerStep;
}

void BudgetViews::Step(const std::stop_token& stop) {
  const uint64_t changes = service_.reports.BudgetChanges();
  if (!service_.reports.Decides("", Now())) {
    next_list_ = {};
    return;
  }
  const kube::Client client = client_.Until(stop).Within(std::chrono::seconds(5));
  if (Now() >= next_list_ && !trouble_.Check(List(client), stop)) return;
  if (!served_ || settled_at_ == changes) return;
  const kube::Result<bool> settled = Publish(client);
  settled_at_ = trouble_.Check(settled, stop) && *settled ? std::optional(changes) : std::nullopt;
}

}  // namespace fedquota::controller
