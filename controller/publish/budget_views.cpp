#include "controller/publish/budget_views.h"

#include <algorithm>

#include "base/text.h"

namespace fedquota::controller {

namespace {

constexpr const char* kDigestAnnotation = "fedquota.io/digest";

ReconcilerOptions ViewWrites(Counters& counters, size_t per_step) {
  return {.activity = "publish the Budgets' room to their namespaces",
          .write_count = counters.view_writes,
          .writes_per_step = per_step,
          .rest_when_refused = std::chrono::seconds(10)};
}

}  // namespace

BudgetViews::BudgetViews(Publishing& publishing)
    : publishing_(publishing),
      viewers_(ViewWrites(publishing.counters, 32), publishing.client, nullptr,
               [this](const Key& key) { return Plan(key); }),
      rewrites_(ViewWrites(publishing.counters, 4), publishing.client, nullptr,
                [this](const Key& key) { return Plan(key); }) {}

kube::Result<> BudgetViews::Counted(kube::Result<> result) {
  if (!result) ++publishing_.counters.view_failures;
  return result;
}

// An install without Budgets has no CRD for their views.
kube::Result<> BudgetViews::List(const kube::Client& client) {
  std::map<Key, std::string> listed;
  const auto page = [&](const Json& items) {
    for (const Json& item : items) {
      listed[{TextAt(item, {"metadata", "namespace"}), TextAt(item, {"metadata", "name"})}] =
          TextAt(item, {"metadata", "annotations", kDigestAnnotation});
    }
  };
  const kube::Result<std::string> done = client.List(BudgetViewResource().Path(), page, {"", kube::kMetadataList});
  if (!done && done.error().code != kube::kNotFound) return Counted(Done(done));
  served_ = done.has_value();
  stored_ = std::move(listed);
  next_list_ = Now() + std::chrono::seconds(served_ ? 300 : 10);
  return {};
}

ApiWrite BudgetViews::Plan(const Key& key) {
  // A replica that decides again lists the views again.
  if (!publishing_.service.reports.Decides("", Now())) {
    changed_.reset();
    return nullptr;
  }
  const std::string path = BudgetViewResource().Path(key.first, key.second);
  if (!wanted_.contains(key)) {
    if (!stored_.contains(key)) return nullptr;
    return [this, key, path](const kube::Client& client) {
      return Counted(client.Delete(path).map([&] { stored_.erase(key); }));
    };
  }
  const auto [made, is_new] = this_step_.try_emplace(key.second);
  if (is_new) made->second.first = publishing_.service.reports.BudgetView(key.second);
  if (is_new) made->second.second = Digest(made->second.first.dump());
  const std::string& digest = made->second.second;
  if (made->second.first.is_null() || (stored_.contains(key) && stored_.at(key) == digest)) return nullptr;

  Json view = made->second.first;
  view.update(
      {{"apiVersion", "fedquota.io/v1alpha1"},
       {"kind", "BudgetView"},
       {"metadata", {{"name", key.second}, {"namespace", key.first}, {"annotations", {{kDigestAnnotation, digest}}}}}});
  return [this, key, path, digest, view = std::move(view)](const kube::Client& client) {
    const kube::Result<Json> written =
        client.Patch(path + "?fieldManager=fedquota&force=true", kube::kApplyPatch, view);
    // A namespace that is being deleted takes no new object, and needs none.
    if (!written && written.error().message.find("because it is being terminated") == std::string::npos)
      return Counted(Done(written));
    stored_[key] = digest;
    return kube::Result<>();
  };
}

void BudgetViews::Step(const std::stop_token& stop) {
  const service::Reports& reports = publishing_.service.reports;
  const bool lists = !changed_ || Now() >= next_list_;
  const auto changed = reports.Changes(&quota::Feed::budgets, changed_, Now());
  const auto reshaped = reports.Changes(&quota::Feed::shapes, reshaped_, Now());
  if (!changed || !reshaped ||
      (lists && !list_failures_.Check(List(publishing_.client.Until(stop).Within(std::chrono::seconds(5))), stop))) {
    return changed_.reset();
  }
  if (!served_) return;

  if (lists || !reshaped->empty()) {
    wanted_ = reports.BudgetViewers();
    for (const Key& key : wanted_) {
      if (!stored_.contains(key)) viewers_.Add(key.first, key);
    }
  }
  if (lists || !reshaped->empty() || !changed->empty()) {
    for (const auto& [key, digest] : stored_) (wanted_.contains(key) ? rewrites_ : viewers_).Add(key.first, key);
  }
  viewers_.Step(Now(), stop);
  rewrites_.Step(Now(), stop);
  this_step_.clear();
}

}  // namespace fedquota::controller
