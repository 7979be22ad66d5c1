#include "controller/budget_views.h"

#include <algorithm>
#include <nlohmann/json.hpp>

#include "base/text.h"

namespace fedquota::controller {
namespace {

constexpr const char* kDigestAnnotation = "fedquota.io/digest";
constexpr size_t kRewritesPerStep = 4;
constexpr size_t kOtherWritesPerStep = 32;
constexpr std::chrono::seconds kRestAfterRefusal{10};

}  // namespace

// An install without Budgets has no CRD for their views.
kube::Result<> BudgetViews::List(const kube::Client& client) {
  std::map<Key, Written> listed;
  const auto page = [&](const Json& items) {
    for (const Json& item : items) {
      const Key key(TextAt(item, {"metadata", "namespace"}), TextAt(item, {"metadata", "name"}));
      listed[key] = {TextAt(item, {"metadata", "annotations", kDigestAnnotation}), written_[key].at};
    }
  };
  const kube::Result<std::string> done = client.List(BudgetViewResource().Path(), page, {"", kube::kMetadataList});
  if (!done && done.error().code != kube::kNotFound) return kube::Failure(done.error());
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
  return client
      .Patch(BudgetViewResource().Path(ns, name) + "?fieldManager=fedquota&force=true", kube::kApplyPatch, view)
      .map([](const Json& /*stored*/) {});
}

kube::Result<> BudgetViews::Note(const Key& key, const kube::Result<>& result, const std::string& digest) {
  ++counters_.view_writes;
  // A namespace that is being deleted takes no new object, and needs none.
  const bool ending = !result && result.error().message.find("because it is being terminated") != std::string::npos;
  if (result || ending) {
    written_[key] = {digest, Now()};
    return {};
  }
  ++counters_.view_failures;
  if (result.error().code / 100 != 4) return result;
  // One namespace's refusal must hold up no other.
  written_[key] = {"", Now(), result.error()};
  return {};
}

bool BudgetViews::Rests(const Written& written) { return written.refusal && Now() - written.at < kRestAfterRefusal; }

kube::Result<bool> BudgetViews::Publish(const kube::Client& client) {
  const std::set<Key> wanted = service_.reports.BudgetViewers();
  std::multimap<Instant, Key> by_age;  // the new ones first
  for (const Key& key : wanted) {
    const auto known = written_.find(key);
    if (known == written_.end()) by_age.emplace(Instant::min(), key);
    if (known != written_.end() && !Rests(known->second)) by_age.emplace(known->second.at, key);
  }
  size_t others = 0;
  for (auto view = written_.begin(); view != written_.end() && others < kOtherWritesPerStep;) {
    if (wanted.contains(view->first) || Rests(view->second)) {
      ++view;
      continue;
    }
    ++others;
    const kube::Result<> deleted = client.Delete(BudgetViewResource().Path(view->first.first, view->first.second));
    if (const kube::Result<> noted = Note(view->first, deleted, ""); !noted) return kube::Failure(noted.error());
    view = deleted ? written_.erase(view) : std::next(view);
  }
  size_t rewrites = 0;
  std::map<std::string, std::pair<Json, std::string>> views;  // by Budget, with its digest; made when first needed
  for (const auto& [since, key] : by_age) {
    const auto [place, is_new] = views.try_emplace(key.second);
    auto& [view, digest] = place->second;
    if (is_new) view = service_.reports.BudgetView(key.second);
    if (is_new) digest = Digest(view.dump());
    if (view.is_null() || (since != Instant::min() && written_.at(key).digest == digest)) continue;
    if (since == Instant::min() ? ++others > kOtherWritesPerStep : ++rewrites > kRewritesPerStep) return false;
    if (const kube::Result<> noted = Note(key, Write(client, key, view, digest), digest); !noted)
      return kube::Failure(noted.error());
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
  if (const kube::Result<> listed = Now() >= next_list_ ? List(client) : kube::Result<>(); !listed) {
    ++counters_.view_failures;
    trouble_.Check(listed, stop);
    return;
  }
  if (!served_ || settled_at_ == changes) return;
  kube::Result<bool> settled = Publish(client);
  const auto refused = std::ranges::find_if(written_, [](const auto& view) { return view.second.refusal.has_value(); });
  if (settled && refused != written_.end()) settled = kube::Failure(*refused->second.refusal);
  settled_at_ = trouble_.Check(settled, stop) && *settled ? std::optional(changes) : std::nullopt;
}

}  // namespace fedquota::controller
