#include "tests/support/model_replica.h"

#include <chrono>

#include "quota/consumer/pod_sums.h"
#include "quota/cost/reading.h"
#include "quota/model/nodes.h"
#include "quota/model/resource_names.h"
#include "tests/support/cluster.h"
#include "webhook/mutations.h"
#include "webhook/review.h"

namespace fedquota::test {

using quota::SourceSync;

ModelReplica::ModelReplica(ModelApi& api, quota::Storage& storage, service::Options options)
    : api_(api),
      identity_(options.election ? options.election->identity : ""),
      service_(storage, std::move(options), api.now) {}

Flight ModelReplica::Review(Flight flight, bool dry_run) {
  service::Admissions& admissions = service_.admissions;
  const Json& object = flight.object;
  const bool resize = object["kind"] == "Pod" && object["metadata"].contains("clusterName") && flight.old.is_object() &&
                      !flight.old["spec"].contains("schedulingGates");
  auto review = webhook::OpenReview(ReviewOf(object, flight.old, resize ? "resize" : "", dry_run).dump(), admissions)
                    .and_then([&](webhook::Envelope envelope) {
                      return webhook::ReadReview(std::move(envelope), TextAt(object, {"metadata", "clusterName"}),
                                                 admissions, [&] { return api_.now; });
                    });
  if (!review) throw std::invalid_argument(review.error());
  if (review->pod() != nullptr) Trace(review->pod()->object);
  flight.verdict = webhook::Judge(*review, admissions, api_.now);
  flight.verdict.warnings.insert(flight.verdict.warnings.end(), review->warnings.begin(), review->warnings.end());
  return flight;
}

Json ModelReplica::Mutate(const Flight& flight, const std::string& subresource) {
  Json request = ReviewOf(flight.object, flight.old, subresource);
  if (subresource == "scale")
    request["request"]["resource"] = {{"group", "apps"}, {"version", "v1"}, {"resource", "deployments"}};
  const std::string body = request.dump();
  webhook::Review review = webhook::ReadReview(webhook::OpenReview(body, service_.admissions).value(),
                                               TextAt(flight.object, {"metadata", "clusterName"}), service_.admissions,
                                               [&] { return api_.now; })
                               .value();
  if (review.pod() != nullptr) Trace(review.pod()->object);
  webhook::Mutate(review, body, service_.admissions, api_.now);
  return review.patch.empty() ? flight.object : flight.object.patch(Json::parse(review.patch));
}

std::vector<quota::Order> ModelReplica::Orders() {
  std::vector<quota::Order> all;
  for (size_t before = SIZE_MAX; before != all.size();) {
    before = all.size();
    std::ranges::move(service_.dispatch.Next([&] { return api_.now; }), std::back_inserter(all));
  }
  return all;
}

quota::Object ModelReplica::Read(const Json& object) {
  quota::Object read = quota::ReadObject(
                           api_.TableOf(object).source, object, *service_.admissions.Scripts(),
                           [&] { return api_.now; }, service_.admissions.ReadContext())
                           .object;
  // As in a real watch, Karmada's copy leaves nothing to store.
  if (read.As<quota::KarmadaCopy>() != nullptr) read.content = nullptr;
  Trace(read);
  return read;
}

void ModelReplica::Trace(quota::Object& object) {
  if (object.As<quota::MemberPod>() == nullptr) return;
  quota::MemberPod pod = *object.As<quota::MemberPod>();
  const auto is_direct = [&] {
    const Json owner = InNamespace(Named(pod.owner.api_version, pod.owner.kind, pod.owner.name), object.ns);
    return TextAt(api_.Stored(ModelApi::On(object.source.cluster, owner)), {"metadata", "uid"}) == pod.owner.uid;
  };
  if (api_.copies().contains(pod.owner.uid) || (!pod.owner.uid.empty() && is_direct())) {
    pod.root = {quota::GroupOf(pod.owner.api_version), pod.owner.kind, pod.owner.name};
    pod.traced = true;
  }
  for (const quota::OwnerReference& maker : std::exchange(pod.makers, {})) {
    const std::string uid = object.source.cluster + '/' + object.ns + '/' + maker.name + '/' + maker.kind;
    if (pod.traced || !api_.copies().contains(uid)) continue;
    pod.root = {quota::GroupOf(maker.api_version), maker.kind, maker.name};
    pod.traced = true;
  }
  if (const auto node = api_.nodes.find(std::exchange(pod.node, "")); node != api_.nodes.end())
    pod.cost = OnNode(pod.cost, quota::BoundTo(node->second, service_.admissions.NodeLabels()));
  object.content = std::make_shared<const quota::Content>(std::move(pod));
}

ModelReplica::Watch& ModelReplica::WatchOf(const quota::Source& source) {
  const auto [watch, is_new] = watches_.try_emplace(source.Id());
  if (const auto position = is_new ? service_.watches.PositionOf(source) : std::nullopt) {
    watch->second.at = std::stoll('0' + position->revision.text);
  }
  return watch->second;
}

void ModelReplica::Open() {
  for (const auto& item : api_.tables()) {
    const quota::Source& source = item.second.source;
    const quota::Revision from = service_.watches.With(
        source, [&](SourceSync& sync) { return sync.Open(source, "", {std::to_string(api_.revision())}); });
    watches_[item.first] = {std::stoll('0' + from.text), from.empty()};
  }
}

void ModelReplica::Sync() {
  // No pod is admitted on a member whose pods have never been listed.
  for (const char* cluster : {"m1", "m2"}) api_.TableOf(ModelApi::On(cluster, Named("v1", "Pod", "")));
  Open();
  for (const auto& [id, watch] : watches_) {
    if (watch.must_list) Relist(id);
  }
  for (const char* cluster : {"", "m1", "m2"}) service_.watches.SetSynced(cluster, true);
  service_.upkeep.FollowPodModes();
}

void ModelReplica::StepList(const quota::Source& source, Watch& watch) {
  List& list = *watch.list;
  if (!std::exchange(list.begun, true)) service_.watches.With(source, [](SourceSync& sync) { sync.BeginList(); });
  std::vector<quota::WatchEvent> page;
  for (; !list.left.empty() && page.size() < page_size; list.left.pop_front())
    page.push_back({Read(list.left.front())});
  service_.watches.ObserveListed(source, page, api_.now);
  if (!list.left.empty()) return;
  service_.watches.EndList(source, {std::to_string(list.revision)}, api_.now);
  watch = {list.revision};
}

bool ModelReplica::Step(const std::string& source_id) {
  if (service_.upkeep.StoreFailure()) return false;
  service_.upkeep.FollowPodModes();
  const ModelApi::Table& table = api_.tables().at(source_id);
  const quota::Source& source = table.source;
  Watch& watch = WatchOf(source);
  if (watch.list) {
    StepList(source, watch);
    return true;
  }
  if (watch.must_list || watch.at < table.compacted ||
      service_.watches.With(source, [](SourceSync& sync) { return sync.wants_list(); })) {
    service_.watches.With(source, [](SourceSync& sync) { sync.WillList(); });
    watch.list = {{}, api_.revision()};
    for (const auto& [name, object] : table.objects) watch.list->left.push_back(object);
    return true;
  }
  const auto next = std::partition_point(table.log.begin(), table.log.end(),
                                         [&](const ModelApi::Change& change) { return change.revision <= watch.at; });
  if (next == table.log.end()) {
    service_.watches.With(source, [](SourceSync& sync) {
      sync.CaughtUp();
      sync.Connect();
    });
    return false;
  }
  const quota::WatchEvent event{Read(next->object), next->deleted};
  service_.watches.Observe(source, {&event, 1}, event.object.revision, api_.now);
  watch.at = next->revision;
  return true;
}

void ModelReplica::Deliver() {
  for (const auto& [id, table] : api_.tables()) {
    while (Step(id)) continue;
  }
}

void ModelReplica::ListAgain(const std::string& source_id) { watches_[source_id] = {0, true}; }

void ModelReplica::Relist(const std::string& source_id) {
  ListAgain(source_id);
  while (Step(source_id) && watches_.at(source_id).list) continue;
}

void ModelReplica::Expire() {
  service_.upkeep.WriteOff(api_.now);
  for (const service::ExpiredHold& hold : service_.upkeep.Expire(api_.now)) {
    const Json stored = api_.Stored(hold.write);
    const quota::Object current = stored.is_null() ? quota::Object() : Read(stored);
    service_.upkeep.Unreserve(hold, stored.is_null() ? nullptr : &current);
  }
}

void ModelReplica::Call() {
  service::Leadership& leadership = service_.leadership;
  const Instant now = api_.now;
  while (const auto call = leadership.NextLeaseCall(now)) leadership.AnswerLease(api_.Call(*call), now);
  while (const auto call = leadership.NextHandoverCall(now))
    leadership.AnswerHandover(api_.Call(*call, identity_), now);
  for (const quota::ListCall& call : leadership.NextLists(now)) leadership.AnswerList(call.id, api_.Call(call), now);
}

void ModelReplica::KeepTime(const std::set<std::string>& members, Duration clock_error) {
  service::Timekeeping& timekeeping = service_.timekeeping;
  const auto tick = [&] { timekeeping.Tick(api_.now, api_.now.time_since_epoch() + clock_error, members); };
  if (!std::exchange(keeps_time_, true)) {
    quota::Timesheet stored;
    for (const auto& [day, spec] : api_.hour_logs) stored.Load(spec).value();
    const Instant through =
        stored.latest() ? Instant(std::chrono::milliseconds(stored.days().at(*stored.latest()).time.to)) : api_.now;
    timekeeping.Open(std::move(stored), through);
  }
  tick();
  while (const auto gap = timekeeping.Book()) timekeeping.Fill(*gap, {}, {});
  tick();
  for (const int64_t day : timekeeping.TakeChangedDays()) api_.hour_logs[day] = timekeeping.SpecOf(day);
}

std::string ModelReplica::Figure(quota::Amounts quota::Account::*which, const std::string& key,
                                 const std::string& quota, const std::string& ns) const {
  for (const quota::QuotaUsage& usage : service_.reports.Usage()) {
    const quota::Account& account = usage.accounts.front();
    if (account.id.name != quota || (!ns.empty() && usage.ns != ns)) continue;
    return quota::FormatAmount(key, (account.*which)[quota::ClassifyQuotaKey(key).resource]);
  }
  return "no such quota";
}

std::string ModelReplica::Figure(quota::Quantity quota::BudgetUsage::Row::*which, const std::string& budget,
                                 const std::string& key) const {
  for (const quota::BudgetUsage& usage : service_.reports.Budgets()) {
    for (const quota::BudgetUsage::Row& row : usage.rows) {
      if (usage.budget.name == budget && row.key.key == key) return quota::FormatAmount(key, row.*which);
    }
  }
  return "no such Budget or key";
}

}  // namespace fedquota::test
