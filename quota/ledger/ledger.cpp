#include "quota/ledger/ledger.h"

#include <algorithm>

#include "quota/cost/elastic.h"
#include "quota/ledger/pairings.h"
#include "quota/ledger/running.h"

namespace fedquota::quota {
namespace {

const Object* AnyObject(const Entry& entry) {
  if (!entry.stored.empty()) return &entry.stored.front();
  return entry.holds.empty() ? nullptr : &entry.holds.front().object;
}

bool SameCandidates(const Entry& a, const Entry& b) {
  return std::ranges::equal(a.Candidates(), b.Candidates(),
                            [](const Object* x, const Object* y) { return x->SameContent(*y); });
}

bool SameStored(const Entry& a, const Entry& b) {
  return a.lags == b.lags && a.before_lags == b.before_lags && a.shrinking == b.shrinking && a.running == b.running &&
         a.pod_mode == b.pod_mode && a.unpaid == b.unpaid &&
         std::equal(
             a.stored.begin(), a.stored.end(), b.stored.begin(), b.stored.end(),
             [](const Object& x, const Object& y) { return x.revision == y.revision && x.content == y.content; });
}

}  // namespace

Ledger::Ledger(Rows& rows, Instant now) : tables_(rows), pod_modes_(rows), unpaid_(tables_.Unpaid()), latest_(now) {
  tables_.ForEachTotals(
      [&](const std::string& ns, const Charge& totals) { overdrawn_ |= !namespaces_[ns].Post({}, totals); });
  tables_.ForEachResidentEntry([&](const EntryKey& key, const Entry& entry) { Index(key, {}, entry); });
  for (const EntryKey& key : tables_.Marked(Tables::Mark::kLagging)) lagging_[key] = now;
  for (EntryKey& key : tables_.Marked(Tables::Mark::kRoster)) roster_.entries.insert(std::move(key));
  for (Hold& hold : tables_.Holds()) {
    const EntryKey key = KeyOf(hold.object);
    const Entry before = Get(key);
    Entry after = before;
    last_hold_id_ = std::max(last_hold_id_, hold.id);
    PriceAtMinimum(hold.object, before.pod_mode == PodMode::kEnforce);
    hold.since = now;
    after.holds.push_back(std::move(hold));
    Put(key, before, std::move(after));
  }
  for (const EntryKey& key : tables_.Marked(Tables::Mark::kRefers)) IndexReferences(key, {}, Get(key));
}

void Ledger::Reload(Instant now) {
  const Ledger old = std::exchange(*this, Ledger(rows(), now));
  last_hold_id_ = std::max(last_hold_id_, old.last_hold_id_);
  budgets_.CountOnFrom(old.budgets_);
  SetGuarded(old.guarded_);
  for (const auto& [key, entry] : old.with_holds_) {
    for (Hold hold : entry.holds) {
      // The store may have lost the write that made it a promise. The watch will show that again.
      hold.landed = false;
      Adopt(std::move(hold));
    }
  }
  SetUnknownWrites(old.budgets_.unknown_writes());
}

Entry Ledger::Get(const EntryKey& key) const {
  const auto found = with_holds_.find(key);
  if (found != with_holds_.end()) return found->second;
  Entry entry = tables_.GetEntry(key);
  if (key.workload && !entry.HasRecord()) entry.pod_mode = pod_modes_.Of(key.ns);
  return entry;
}

std::optional<Object> Ledger::Latest(const Source& source, const std::string& ns, const std::string& name) const {
  const Entry entry = Get(KeyOf(source, ns, name));
  std::optional<Object> latest;
  for (const Object* version : entry.Candidates()) {
    if (version->source.group == source.group && version->source.kind == source.kind) latest = *version;
  }
  return latest;
}

const NamespaceAccounts& Ledger::AccountsOf(const std::string& ns) const {
  static const NamespaceAccounts kEmpty;
  const auto found = namespaces_.find(ns);
  return found == namespaces_.end() ? kEmpty : found->second;
}

void Ledger::Post(const std::string& ns, const Charge& before, const Charge& after) {
  NamespaceAccounts& accounts = namespaces_[ns];
  if (accounts.Post(before, after)) {
    budgets_.Post(ns, before, after);
  } else {
    overdrawn_ = true;
    budgets_.Recount(ns, namespaces_);
  }
  tables_.PutTotals(ns, accounts.totals(), before, after);
  changed_.insert(ns);
}

void Ledger::Put(const EntryKey& key, const Entry& before, Entry after) {
  const bool recharged = before.charge != after.charge;
  if (recharged) Post(key.ns, before.charge, after.charge);
  after.unpaid = UnpaidOf(after);
  if (after.unpaid != before.unpaid) PostUnpaid(key.ns, before.unpaid, after.unpaid);
  if (recharged && recount_ && (recount_->added || Tables::IsBehind(key, recount_->cursor))) {
    Charge& sum = recount_->sums[key.ns];
    overdrawn_ |= !sum.Subtract(before.charge) && !recount_->checked;
    sum.Add(after.charge);
  }
  if (recharged || !SameStored(before, after)) tables_.PutEntry(key, after);
  if (!before.holds.empty() || !after.holds.empty()) PutHolds(key, before, after);
  if (key.workload) {
    Enrol(key, after);
    IndexReferences(key, before, after);
  } else {
    Index(key, before, after);
  }
  if (const Charge freed = roster_.listening ? Freed(before, after) : Charge(); !freed.empty()) {
    roster_.freed.insert(key.ns);
    for (const auto& [resource, amount] : budgets_.flavors()->Measure(freed, Unplaced::kCounted))
      roster_.freed_resources.insert(resource);
  }
  if (AccountsOf(key.ns).empty()) namespaces_.erase(key.ns);
  const bool reprices = referrers_.contains(key) && !SameCandidates(before, after);
  if (!after.holds.empty()) {
    with_holds_.insert_or_assign(key, std::move(after));
  } else if (!before.holds.empty()) {
    with_holds_.erase(key);
  }
  if (reprices) RepriceReferrers(key);
}

void Ledger::Enrol(const EntryKey& key, const Entry& after) {
  const bool listed = Roster::Lists(after);
  const bool switched = listed ? roster_.entries.insert(key).second : roster_.entries.erase(key) > 0;
  if (switched) tables_.PutMark(Tables::Mark::kRoster, key, listed);
  if (listed || switched) roster_.changed.insert(key);
}

void Ledger::PutHolds(const EntryKey& key, const Entry& before, Entry& after) {
  std::map<uint64_t, const Hold*> gone;
  for (const Hold& hold : before.holds) gone[hold.id] = &hold;
  for (Hold& hold : after.holds) {
    const auto old = gone.extract(hold.id);
    if (!old.empty() && old.mapped()->landed == hold.landed && old.mapped()->promise == hold.promise) continue;
    std::string record = Encode(hold);
    hold.weight = HoldSpace::WeightOf(record.size());
    tables_.PutHold(hold, std::move(record));
  }
  for (const auto& [id, hold] : gone) {
    tables_.EraseHold(*hold);
    ended_.push_back(id);
  }
  NamespaceAccounts& accounts = namespaces_[key.ns];
  hold_space_.Replace(key, before.holds, after.holds, HandsOver(key.ns));
  Outcomes exposure = after.holds.empty() ? Outcomes() : Exposure(after);
  budgets_.Expose(key.ns, accounts.ExposureOf(key), exposure);
  overdrawn_ |= !accounts.Expose(key, std::move(exposure));
}

void Ledger::Index(const EntryKey& key, const Entry& before, const Entry& after) {
  const Object* object = AnyObject(after) != nullptr ? AnyObject(after) : AnyObject(before);
  if (object == nullptr) return;
  catalog_.Update(*object, before, after);
  if (object->source.role() == Role::kOverride) stuck_works_.Forget(key.ns);
  if (object->source.role() == Role::kDeviceClass &&
      budgets_.SetClassNames(catalog_.inventory().ClassNames(), namespaces_))
    FollowFlavors();
  for (const Entry* entry : {&before, &after}) {
    if (const auto* report = entry->StoredContent<MemberReport>()) changed_.insert(report->quota_namespace);
  }
  if (object->source.role() == Role::kPriorityClass)
    roster_.changed.insert(roster_.entries.begin(), roster_.entries.end());
  if (ShapesBudgets(object->source.role())) {
    const uint64_t reshapings = budgets_.reshapings();
    IndexBudgets(*object, after);
    if (budgets_.reshapings() != reshapings) DoubtPodModes(*object, after);
    return;
  }
  if (object->source.role() != Role::kQuota) return;
  if (namespaces_[key.ns].SetQuota(object->name, after, budgets_.flavors()) && roster_.listening)
    roster_.freed.insert(key.ns);
  hold_space_.SetLimited(key.ns, HandsOver(key.ns));
  pod_modes_.Doubt(key.ns);
  changed_.insert(key.ns);
}

void Ledger::IndexBudgets(const Object& object, const Entry& after) {
  if (object.source.role() != Role::kFlavor) {
    const auto set = object.source.role() == Role::kBudget ? &Budgets::SetBudget : &Budgets::SetNamespace;
    for (const std::string& ns : (budgets_.*set)(object.name, after, namespaces_))
      hold_space_.SetLimited(ns, HandsOver(ns));
  } else if (budgets_.SetFlavor(object.name, after, namespaces_)) {
    FollowFlavors();
  }
}

void Ledger::FollowFlavors() {
  for (auto& [ns, accounts] : namespaces_) {
    if (accounts.SetFlavors(budgets_.flavors())) changed_.insert(ns);
  }
}

void Ledger::Resolve(Object& object, const Entry& entry) const {
  PriceByReference(object, entry);
  PriceByMode(object, entry.pod_mode, guarded());
  catalog_.Resolve(object, entry);
  if (object.source.role() == Role::kClaim && object.content) CreditPod(object, entry);
}

std::optional<Object> Ledger::StoredVersionOf(Object& listed) const {
  if (listed.source.role() == Role::kMemberPod) {
    std::optional<Object> stored = tables_.GetPod(listed);
    KeepRoot(listed, stored);
    return stored;
  }
  const Entry entry = Get(KeyOf(listed));
  Resolve(listed, entry);
  const Object* stored = entry.StoredVersionOf(listed);
  return stored != nullptr ? std::optional(*stored) : std::nullopt;
}

std::optional<Object> Ledger::Observe(Object version, bool deleted, Instant now) {
  latest_ = std::max(latest_, now);
  if (version.source.role() == Role::kMemberPod) return ObservePod(std::move(version), deleted, now);
  const EntryKey key = KeyOf(version);
  releases_.Observe(key.ns, version);
  const Entry before = Get(key);
  const Object* previous = before.StoredVersionOf(version);
  Resolve(version, before);
  // Sharing the content lets Put see that a relisted object needs no write.
  if (previous != nullptr && previous->SameContent(version)) version.content = previous->content;
  // Nearly all of a relist ends here. The charge is checked, since the rules of pricing may be new.
  if (key.workload && !deleted && before.holds.empty() && previous != nullptr && previous->content == version.content &&
      previous->revision == version.revision && previous->uid == version.uid &&
      ConfirmedCharge(before) == before.charge) {
    return version;
  }
  Entry after = before.After(version, deleted || !version.content, now);
  if (key.workload) FollowLags(key, before, after, now);
  Put(key, before, std::move(after));
  const std::string& cluster = version.source.cluster;
  const Object* subject = deleted ? previous : &version;
  if (const auto* slice = subject != nullptr ? subject->As<Slice>() : nullptr) {
    ResolveAgain({cluster, slice->driver, slice->pool}, now);
  }
  if (const auto* hint = version.As<Hint>(); hint != nullptr && !deleted && !hint->context.empty()) {
    for (const PoolKey& pool : catalog_.inventory().SharedPools(cluster)) ResolveAgain(pool, now);
  }
  const auto extended = [](const Object* one) {
    return one != nullptr && one->As<Hint>() != nullptr ? one->As<Hint>()->extended_resource : "";
  };
  if (extended(previous) != extended(deleted ? nullptr : &version)) ResolveClaimsOf(cluster, version.name, now);
  if (version.source.kind == "Pod") CreditPodAgain({version.ns, cluster, version.name});
  if (const auto* claim = deleted && previous != nullptr ? previous->As<Claim>() : nullptr)
    CreditPodAgain({version.ns, cluster, claim->pod_name});
  return previous != nullptr ? std::optional(*previous) : std::nullopt;
}

void Ledger::FollowLags(const EntryKey& key, const Entry& before, const Entry& after, Instant now) {
  if (before.lags.empty() != after.lags.empty()) {
    tables_.PutMark(Tables::Mark::kLagging, key, !after.lags.empty());
    lagging_.erase(key);
    if (!after.lags.empty()) lagging_[key] = now;
  }
  // Room comes back only with the Works, and no review announces their deletion.
  const bool unbound = before.StoredContent<Binding>() != nullptr && after.StoredContent<Binding>() == nullptr;
  const auto going = std::ranges::find_if(after.stored, [&](const Object& object) {
    const auto* work = object.As<Work>();
    return work != nullptr && (unbound || work->leaving || after.lags.contains(work->cluster));
  });
  if (going != after.stored.end()) releases_.Expect(key.ns, *going, now);
}

void Ledger::EndLag(const EntryKey& key, const std::string& cluster) {
  EndLags(key, [&](const std::string& other) { return other == cluster; });
}

void Ledger::ExpireLags(const EntryKey& key, Instant now) {
  const Entry entry = Get(key);
  const Plan plan = StoredPairing(entry).With({}).StoredPlan();
  lagging_[key] = now;
  for (const auto& [cluster, basis] : entry.lags) stuck_works_.NoteOverdue(key, cluster, now);
  EndLags(key, [&](const std::string& cluster) { return !plan.evicted.contains(cluster); });
}

void Ledger::EndLags(const EntryKey& key, const std::function<bool(const std::string& cluster)>& ends) {
  if (!lagging_.contains(key)) return;
  const Entry before = Get(key);
  Entry after = before;
  std::erase_if(after.lags, [&](const auto& lag) { return ends(lag.first); });
  if (after.lags.empty()) {
    after.before_lags = {};
    tables_.PutMark(Tables::Mark::kLagging, key, false);
    lagging_.erase(key);
  }
  after.charge = ConfirmedCharge(after);
  SettlePromises(after);
  Put(key, before, std::move(after));
}

void Ledger::ResolveClaimsOf(const std::string& cluster, const std::string& device_class, Instant now) {
  for (const EntryKey& key : catalog_.ClaimsOf(cluster, device_class)) {
    for (Object& claim : Get(key).stored) {
      if (claim.source.cluster == cluster) Observe(std::move(claim), false, now);
    }
  }
}

// What a claim holds depends on its devices' slices and classes, and the watches have no order between them.
void Ledger::ResolveAgain(const PoolKey& pool, Instant now) {
  const Source claims = SourceOf(Role::kClaim, pool.cluster);
  for (const auto& [ns, name] : catalog_.inventory().HoldersOf(pool)) {
    const Entry entry = Get(KeyOf(claims, ns, name));
    if (const Object* stored = entry.Stored(claims)) Observe(*stored, false, now);
  }
}

void Ledger::SetUnknownWrites(std::vector<UnknownWrites> writes) {
  std::map<std::string, Amounts> sums;
  for (const UnknownWrites& earlier : budgets_.unknown_writes()) {
    for (const std::string& ns : earlier.namespaces) sums[ns];
  }
  for (const UnknownWrites& one : writes) {
    for (const std::string& ns : one.namespaces) sums[ns].Add(one.amounts);
  }
  for (const auto& [ns, amounts] : sums) {
    overdrawn_ |= !namespaces_[ns].SetUnknownWrites(amounts);
    if (namespaces_[ns].empty()) namespaces_.erase(ns);
  }
  budgets_.SetUnknownWrites(std::move(writes));
}

uint64_t Ledger::AddHold(const EntryKey& key, const Entry& entry, Hold hold) {
  Entry after = entry;
  const auto twin = std::find_if(after.holds.begin(), after.holds.end(), [&](const Hold& other) {
    return other.landed == hold.landed && other.object.uid == hold.object.uid &&
           other.object.revision == hold.object.revision && other.object.SameContent(hold.object);
  });
  const uint64_t id = twin != after.holds.end() ? twin->id : ++last_hold_id_;
  if (twin != after.holds.end()) {
    twin->since = std::max(twin->since, hold.since);
    twin->promise.Raise(hold.promise);
    twin->for_works |= hold.for_works;
    twin->reserves |= hold.reserves;
    twin->admissions += hold.admissions;
  } else {
    hold.id = id;
    after.holds.push_back(std::move(hold));
  }
  SettlePromises(after);
  Put(key, entry, std::move(after));
  return id;
}

void Ledger::Adopt(Hold hold) {
  const EntryKey key = KeyOf(hold.object);
  const Entry entry = Get(key);
  if (hold.object.As<MemberPod>() != nullptr) {
    const std::optional<Object> stored = tables_.GetPod(hold.object);
    if (stored && Decides(*stored, hold.object)) return;
  }
  PriceByMode(hold.object, entry.pod_mode, guarded());
  hold.landed |= entry.Decided(hold.object);
  if (!hold.landed || entry.StoredVersionOf(hold.object) != nullptr) AddHold(key, entry, std::move(hold));
}

bool Ledger::DropHolds(const EntryKey& key, const std::function<bool(const Hold&)>& drop) {
  if (!with_holds_.contains(key)) return false;
  const Entry before = with_holds_.at(key);
  Entry after = before;
  if (std::erase_if(after.holds, drop) == 0) return false;
  SettlePromises(after);
  Put(key, before, std::move(after));
  return true;
}

void Ledger::Withdraw(const EntryKey& key, uint64_t hold_id) {
  const auto entry = with_holds_.find(key);
  if (entry == with_holds_.end()) return;
  for (Hold& hold : entry->second.holds) hold.admissions -= hold.id == hold_id ? 1 : 0;
  DropHolds(key, [](const Hold& hold) { return hold.admissions == 0 && !hold.landed; });
}

}  // namespace fedquota::quota
