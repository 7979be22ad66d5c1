#include "tests/support/world.h"

#include "base/json.h"
#include "quota/model/resource_names.h"
#include "webhook/review.h"

namespace fedquota::test {
namespace {

std::string Meta(const Json& object, std::string_view name) { return TextAt(object, {"metadata", name}); }

std::string NamespaceOf(const Json& object) {
  const std::string kind = object["kind"];
  if (kind == "ResourceSlice" || kind == "DeviceClass" || kind == "ResourceInterpreterCustomization") return "";
  return Meta(object, "namespace").empty() ? "team" : Meta(object, "namespace");
}

std::string NameOf(const Json& object) { return NamespaceOf(object) + '/' + Meta(object, "name"); }

quota::Source SourceFor(const Json& object) {
  const std::string api_version = object["apiVersion"];
  return {Meta(object, "clusterName"), quota::GroupOf(api_version), api_version.substr(api_version.find('/') + 1),
          ResourceName(object["kind"]), object["kind"]};
}

}  // namespace

World::World(quota::LedgerOptions options, quota::Storage* storage)
    : options_(options), storage_(storage != nullptr ? *storage : memory) {
  Restart();
  Sync();
}

Json World::On(const std::string& cluster, Json object) {
  object["metadata"]["clusterName"] = cluster;
  return object;
}

World::Table& World::TableOf(const Json& object) {
  const quota::Source source = SourceFor(object);
  return tables_.try_emplace(source.Id(), Table{source, {}, {}}).first->second;
}

Json World::Stored(const Json& object) const {
  const auto table = tables_.find(SourceFor(object).Id());
  return table != tables_.end() && table->second.objects.contains(NameOf(object))
             ? table->second.objects.at(NameOf(object))
             : Json();
}

std::vector<Json> World::All(const std::string& kind) const {
  std::vector<Json> all;
  for (const auto& [id, table] : tables_) {
    if (table.source.kind != kind) continue;
    for (const auto& [name, object] : table.objects) all.push_back(object);
  }
  return all;
}

std::vector<std::string> World::SourceIds() const {
  std::vector<std::string> ids;
  for (const auto& table : tables_) ids.push_back(table.first);
  return ids;
}

Json World::Complete(Json object) {
  const Json old = Stored(object);
  object["metadata"]["namespace"] = NamespaceOf(object);
  object["metadata"]["uid"] = old.is_null() ? "uid-" + std::to_string(++uids_) : Meta(old, "uid");
  object["metadata"]["resourceVersion"] = Meta(old, "resourceVersion");
  return object;
}

World::Flight World::Admit(Json object, bool dry_run) { return Review(Prepare(std::move(object)), dry_run); }

World::Flight World::Prepare(Json object) {
  object = Complete(std::move(object));
  return {object, Stored(object), {}};
}

World::Flight World::Review(Flight flight, bool dry_run) {
  const Json& object = flight.object;
  const auto review = webhook::ReadReview(ReviewOf(object, flight.old, "", dry_run).dump(), Meta(object, "clusterName"),
                                          *ledger_, [&] { return now_; });
  if (!review) throw std::invalid_argument(review.error());
  quota::Verdict verdict = webhook::Judge(*review, *ledger_, now_);
  verdict.warnings.insert(verdict.warnings.end(), review->warnings.begin(), review->warnings.end());
  flight.verdict = std::move(verdict);
  return flight;
}

void World::Store(Json object, bool deleted) {
  object["metadata"]["resourceVersion"] = std::to_string(++revision_);
  Table& table = TableOf(object);
  table.objects[NameOf(object)] = object;
  if (deleted) table.objects.erase(NameOf(object));
  table.events.emplace_back(object, deleted);
}

bool World::Commit(const Flight& flight) {
  const bool stores = flight.verdict.admitted() && Stored(flight.object) == flight.old;
  if (stores) Store(flight.object, false);
  return stores;
}

quota::Verdict World::Apply(const Json& object) {
  const Flight flight = Admit(object);
  Commit(flight);
  Deliver();
  return flight.verdict;
}

void World::Given(const std::vector<Json>& objects) {
  for (const Json& object : objects) {
    if (const quota::Verdict verdict = Apply(object); !verdict.admitted())
      throw std::runtime_error("set-up refused: " + verdict.message);
  }
}

void World::Force(const Json& object) {
  Store(Complete(object), false);
  Deliver();
}

void World::Delete(const Json& object, bool deliver) {
  const Json stored = Stored(object);
  if (stored.is_null()) return;
  ledger_->ExpectRemoval(Read(SourceFor(stored), stored, true).object, now_);
  Store(stored, true);
  if (deliver) Deliver();
}

quota::Event World::Read(const quota::Source& source, const Json& object, bool deleted) const {
  return {quota::ReadObject(source, object, *ledger_->scripts(), [&] { return now_; }).object, deleted};
}

void World::DeliverOne(const std::string& source_id) {
  Table& table = tables_.at(source_id);
  if (table.events.empty() || ledger_->Failure()) return;
  const quota::Event event = Read(table.source, table.events.front().first, table.events.front().second);
  ledger_->Observe(table.source, {&event, 1}, event.object.revision, now_);
  if (!ledger_->Failure()) table.events.pop_front();
}

void World::Deliver() {
  for (const auto& [id, table] : tables_) {
    for (size_t left = table.events.size(); left > 0; --left) DeliverOne(id);
  }
}

void World::Relist(const std::string& source_id) {
  Table& table = tables_.at(source_id);
  std::vector<quota::Event> objects;
  for (const auto& [name, object] : table.objects) objects.push_back(Read(table.source, object, false));
  ledger_->BeginList(table.source, "");
  ledger_->ObserveListed(table.source, objects, now_);
  ledger_->EndList(table.source, {std::to_string(revision_)}, now_);
  if (!ledger_->Failure()) table.events.clear();
}

void World::Advance(Duration time) {
  now_ += time;
  for (const quota::Doubt& doubt : ledger_->Expire(now_)) {
    const quota::Object& write = doubt.write;
    const Json stored =
        Stored(On(write.source.cluster, {{"apiVersion", write.source.ApiVersion()},
                                         {"kind", write.source.kind},
                                         {"metadata", {{"namespace", write.ns}, {"name", write.name}}}}));
    const quota::Object current = Read(write.source, stored, false).object;
    ledger_->Unreserve(doubt, stored.is_null() ? nullptr : &current);
  }
}

void World::Restart(bool wipe) {
  ledger_.reset();
  if (wipe) storage_.Discard("a test asks for it");
  ledger_ = std::make_unique<quota::Ledger>(storage_, options_, now_);
}

void World::Sync() {
  for (const auto& [id, table] : tables_) {
    const std::optional<quota::Position> position = ledger_->PositionOf(table.source);
    if (!position || position->revision.empty()) Relist(id);
  }
  for (const char* cluster : {"", "m1", "m2"}) ledger_->SetSynced(cluster, true);
}

std::string World::Figure(const std::string& key, const std::string& quota,
                          quota::Amounts quota::Account::*which) const {
  for (const quota::QuotaUsage& usage : ledger_->Usage()) {
    const quota::Account& account = usage.accounts.front();
    if (account.quota == quota)
      return quota::FormatAmount(key, (account.*which)[quota::ClassifyQuotaKey(key).resource]);
  }
  return "no such quota";
}

std::string World::Used(const std::string& key, const std::string& quota) const {
  return Figure(key, quota, &quota::Account::confirmed);
}

std::string World::Held(const std::string& key, const std::string& quota) const {
  return Figure(key, quota, &quota::Account::held);
}

}  // namespace fedquota::test
