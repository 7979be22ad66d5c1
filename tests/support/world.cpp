#include "tests/support/world.h"

#include <stdexcept>

#include "controller/publish/budget_status.h"

namespace fedquota::test {

World::World(service::Options options, quota::Storage* storage)
    : options_(std::move(options)), storage_(storage != nullptr ? *storage : memory) {
  Restart();
  Sync();
}

void World::CheckInvariants() const {
  if (const auto broken = replica_->service().upkeep.BrokenInvariant()) throw std::logic_error(*broken);
}

Flight World::Review(Flight flight, bool dry_run) {
  flight = replica_->Review(std::move(flight), dry_run);
  CheckInvariants();
  return flight;
}

quota::Verdict World::Apply(const Json& object) {
  const Flight flight = Admit(object);
  Commit(flight);
  Deliver();
  return flight.verdict;
}

void World::Given(const std::vector<Json>& objects) {
  for (const Json& object : objects) {
    const quota::Verdict verdict = Apply(object);
    if (!verdict.admitted()) throw std::runtime_error("set-up refused: " + verdict.message);
  }
}

void World::Force(const Json& object) {
  api_.Put(object);
  Deliver();
}

void World::Delete(const Json& object, bool deliver) {
  const Json stored = Stored(object);
  if (stored.is_null()) return;
  const quota::Object going = replica_->Read(stored);
  service().admissions.ExpectRemoval(KeyOf(going).ns, going, now());
  api_.Erase(stored);
  if (deliver) Deliver();
}

void World::Deliver() {
  for (const auto& [id, table] : api_.tables()) {
    while (replica_->Step(id)) CheckInvariants();
  }
}

void World::Relist(const std::string& source_id) {
  replica_->Relist(source_id);
  CheckInvariants();
}

void World::WriteBudgetStatus() {
  for (const quota::BudgetUsage& usage : service().reports.Budgets()) {
    Json budget = api_.Stored(usage.budget);
    budget["status"] = controller::BudgetStatusJson(usage.status, {});
    Force(budget);
  }
}

void World::Advance(Duration time) {
  api_.now += time;
  replica_->Expire();
  CheckInvariants();
}

void World::Restart(bool wipe) {
  replica_.reset();
  if (wipe) storage_.Discard("a test asks for it");
  replica_ = std::make_unique<ModelReplica>(api_, storage_, options_);
}

void World::Sync() {
  replica_->Sync();
  CheckInvariants();
}

}  // namespace fedquota::test
