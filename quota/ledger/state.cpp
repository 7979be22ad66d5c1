#include "quota/ledger/state.h"

#include <algorithm>

namespace fedquota::quota {
namespace {

const Object* AnyObject(const Entry& entry) {
  if (!entry.stored.empty()) return &entry.stored.front();
  return entry.holds.empty() ? nullptr : &entry.holds.front().object;
}

DeviceUses AllUses(const Entry& entry, const std::string& cluster) {
  DeviceUses all;
  for (const Object* version : entry.Candidates()) {
    if (version->source.cluster != cluster) continue;
    for (const auto& [device, use] : UsesOf(cluster, *version->As<Claim>())) all[device].Raise(use);
  }
  return all;
}

bool SameStored(const Entry& a, const Entry& b) {
  return std::equal(
      a.stored.begin(), a.stored.end(), b.stored.begin(), b.stored.end(),
      [](const Object& x, const Object& y) { return x.revision == y.revision && x.content == y.content; });
}

}  // namespace

State::State(Tables& tables, Instant now) : tables_(tables) {
  tables_.ForEachTotals([&](const std::string& ns, const Charge& totals) { books_[ns].Post({}, totals); });
  tables_.ForEachResidentEntry([&](const EntryKey& key, const Entry& entry) { Index(key, {}, entry); });
  for (Hold& hold : tables_.Holds()) {
    const EntryKey key = KeyOf(hold.object);
    const Entry before = Get(key);
    Entry after = before;
    last_hold_id_ = std::max(last_hold_id_, hold.id);
    hold.since = now;
    after.holds.push_back(std::move(hold));
    Put(key, before, after);
  }
}

Entry State::Get(const EntryKey& key) {
  const auto open = open_.find(key);
  return open != open_.end() ? open->second : tables_.GetEntry(key);
}

const Book& State::BookOf(const std::string& ns) const {
  static const Book kEmpty;
  const auto found = books_.find(ns);
  return found == books_.end() ? kEmpty : found->second;
}

size_t State::HoldsIn(const std::string& ns) const {
  const auto found = hold_counts_.find(ns);
  return found == hold_counts_.end() ? 0 : found->second;
}

const MemberReport* State::ReportFor(const std::string& ns, const std::string& quota,
                                     const std::string& cluster) const {
  const auto found = reports_.find({ns, quota, cluster});
  return found == reports_.end() ? nullptr : &found->second;
}

void State::Post(const std::string& ns, const Charge& before, const Charge& after) {
  books_[ns].Post(before, after);
  unsaved_totals_.insert(ns);
  changed_.insert(ns);
}

void State::Put(const EntryKey& key, const Entry& before, const Entry& after) {
  if (before.charge != after.charge) {
    Post(key.ns, before.charge, after.charge);
    if (recount_ && Tables::IsBehind(key, recount_->cursor)) {
      recount_->sums[key.ns] = recount_->sums[key.ns].Beyond(before.charge);
      recount_->sums[key.ns].Add(after.charge);
    }
  }
  if (!SameStored(before, after) || before.charge != after.charge) tables_.PutEntry(key, after);
  if (!before.holds.empty() || !after.holds.empty()) PutHolds(key, before, after);
  if (!key.workload) Index(key, before, after);
  if (BookOf(key.ns).empty()) books_.erase(key.ns);
}

void State::PutHolds(const EntryKey& key, const Entry& before, const Entry& after) {
  std::map<uint64_t, const Hold*> gone;
  for (const Hold& hold : before.holds) gone[hold.id] = &hold;
  for (const Hold& hold : after.holds) {
    const auto old = gone.extract(hold.id);
    if (hold.landed && !old.empty() && !old.mapped()->landed) settled_.emplace_back(key.ns, hold.id);
    if (old.empty() || old.mapped()->landed != hold.landed || old.mapped()->promise != hold.promise)
      tables_.PutHold(hold);
  }
  for (const auto& [id, hold] : gone) {
    tables_.EraseHold(id);
    settled_.emplace_back(key.ns, id);
  }

  size_t& count = hold_counts_[key.ns];
  count = count + after.holds.size() - before.holds.size();
  if (count == 0) hold_counts_.erase(key.ns);
  books_[key.ns].Expose(key, after.holds.empty() ? Outcomes() : Exposure(after));
  if (after.holds.empty()) {
    open_.erase(key);
  } else {
    open_[key] = after;
  }
}

void State::Index(const EntryKey& key, const Entry& before, const Entry& after) {
  const Object* object = AnyObject(after) != nullptr ? AnyObject(after) : AnyObject(before);
  if (object == nullptr) return;
  const std::string& cluster = object->source.cluster;
  switch (object->source.role()) {
    case Role::kQuota:
      books_[key.ns].SetQuota(object->name, after);
      changed_.insert(key.ns);
      break;
    case Role::kClaim:
      IndexClaim({key.ns, object->name}, before, after);
      break;
    case Role::kSlice:
      inventory_.SetSlice(cluster, object->name, before.StoredContent<Slice>(), after.StoredContent<Slice>());
      break;
    case Role::kDeviceClass: {
      // A class that is admitted but not yet seen is already in force.
      const std::vector<const Object*> versions = after.Candidates();
      inventory_.SetClass(cluster, object->name, versions.empty() ? nullptr : versions.front()->As<Hint>());
      break;
    }
    case Role::kMemberReport:
      IndexReport(before.StoredContent<MemberReport>(), after.StoredContent<MemberReport>());
      break;
    case Role::kScript:
      IndexScript(object->name, after.StoredContent<Script>());
      break;
    default:
      break;
  }
}

void State::IndexClaim(const Holder& holder, const Entry& before, const Entry& after) {
  std::set<std::string> clusters;
  for (const Entry* entry : {&before, &after}) {
    for (const Object* version : entry->Candidates()) clusters.insert(version->source.cluster);
  }
  for (const std::string& cluster : clusters) {
    inventory_.SetUses(holder, AllUses(before, cluster), AllUses(after, cluster));
    std::optional<std::set<std::string>> contexts;
    const Object* stored = after.Stored(SourceOf(Role::kClaim, cluster));
    if (stored != nullptr && !stored->As<Claim>()->allocated) {
      contexts.emplace();
      for (const DeviceRequest& request : stored->As<Claim>()->requests) {
        contexts->insert(inventory_.ContextOf(cluster, request));
      }
    }
    steering_.SetWaiting(cluster, holder, std::move(contexts));
  }
}

void State::IndexReport(const MemberReport* before, const MemberReport* after) {
  if (before != nullptr) {
    reports_.erase({before->quota_namespace, before->quota_name, before->cluster});
    changed_.insert(before->quota_namespace);
  }
  if (after != nullptr) {
    reports_[{after->quota_namespace, after->quota_name, after->cluster}] = *after;
    changed_.insert(after->quota_namespace);
  }
}

void State::IndexScript(const std::string& name, const Script* script) {
  customizations_.erase(name);
  if (script != nullptr) customizations_[name] = *script;
  auto scripts = std::make_shared<Scripts>();
  for (const auto& customization : customizations_) scripts->Add(customization.second);
  scripts_ = std::move(scripts);
}

bool State::Flush() {
  for (const std::string& ns : std::exchange(unsaved_totals_, {})) tables_.PutTotals(ns, BookOf(ns).totals());
  return tables_.Flush();
}

void State::Resolve(Object& object, const Entry& entry) const {
  const auto* claim = object.As<Claim>();
  if (claim == nullptr || claim->shares.empty()) return;
  const Object* previous = entry.Stored(object.source);
  Claim resolved = *claim;
  inventory_.Resolve(object.source.cluster, resolved, previous != nullptr ? previous->As<Claim>() : nullptr);
  object.content = std::make_shared<const Content>(std::move(resolved));
}

std::optional<Object> State::Observe(Object version, bool deleted, Instant now) {
  const EntryKey key = KeyOf(version);
  const Entry before = Get(key);
  const Object* previous = before.Stored(version.source);
  Resolve(version, before);
  // Sharing the content lets Put see that a relisted object needs no write.
  if (previous != nullptr && previous->SameContent(version)) version.content = previous->content;
  // Nearly all of a relist ends here. The charge is checked, since the rules of pricing may be new.
  if (key.workload && !deleted && before.holds.empty() && previous != nullptr && previous->content == version.content &&
      previous->revision == version.revision && previous->uid == version.uid &&
      ConfirmedCharge(before) == before.charge) {
    return version;
  }
  Entry after = before;
  after.Observe(version, deleted || !version.content, now);
  Put(key, before, after);
  if (const auto* slice = (deleted ? before : after).StoredContent<Slice>()) {
    ResolveAgain({version.source.cluster, slice->driver, slice->pool}, now);
  }
  if (const auto* hint = after.StoredContent<Hint>(); hint != nullptr && !hint->context.empty()) {
    for (const PoolKey& pool : inventory_.SharedPools(version.source.cluster)) ResolveAgain(pool, now);
  }
  return previous != nullptr ? std::optional(*previous) : std::nullopt;
}

// What a claim holds depends on its devices' slices and classes, and the watches have no order between them.
void State::ResolveAgain(const PoolKey& pool, Instant now) {
  const Source claims = SourceOf(Role::kClaim, pool.cluster);
  for (const auto& [ns, name] : inventory_.HoldersOf(pool)) {
    const Entry entry = Get(KeyOf(claims, ns, name));
    if (const Object* stored = entry.Stored(claims)) Observe(*stored, false, now);
  }
}

void State::SetInheritance(const std::string& ns, const Amounts& amounts) {
  books_[ns].SetInheritance(amounts);
  if (books_[ns].empty()) books_.erase(ns);
}

uint64_t State::AddHold(const EntryKey& key, const Entry& entry, Hold hold) {
  Entry after = entry;
  const auto twin = std::find_if(after.holds.begin(), after.holds.end(), [&](const Hold& other) {
    return other.landed == hold.landed && other.object.uid == hold.object.uid &&
           other.object.revision == hold.object.revision && other.object.SameContent(hold.object);
  });
  const uint64_t id = twin != after.holds.end() ? twin->id : ++last_hold_id_;
  if (twin != after.holds.end()) {
    twin->since = std::max(twin->since, hold.since);
    twin->promise.Raise(hold.promise);
  } else {
    hold.id = id;
    after.holds.push_back(std::move(hold));
  }
  SettlePromises(after);
  Put(key, entry, after);
  return id;
}

void State::DropHolds(const EntryKey& key, const std::function<bool(const Hold&)>& drop) {
  if (!open_.contains(key)) return;
  const Entry before = open_.at(key);
  Entry after = before;
  if (std::erase_if(after.holds, drop) == 0) return;
  SettlePromises(after);
  Put(key, before, after);
}

std::optional<int> State::RecountStep(size_t limit) {
  if (!recount_) recount_ = Recount();
  const auto entries = tables_.NextEntries(recount_->cursor, limit);
  for (const auto& [key, stored] : entries) {
    recount_->sums[key.ns].Add(stored.charge);
    if (ConfirmedCharge(stored) == stored.charge) continue;
    const Entry before = Get(key);
    Entry after = before;
    after.charge = ConfirmedCharge(after);
    Put(key, before, after);
    ++recount_->wrong;
  }
  if (entries.size() == limit) return std::nullopt;

  Recount recount = *std::exchange(recount_, std::nullopt);
  if (tables_.error()) return 0;
  for (const auto& book : books_) recount.sums.try_emplace(book.first);
  for (const auto& [ns, sum] : recount.sums) {
    const Charge totals = BookOf(ns).totals();
    if (totals == sum) continue;
    Post(ns, totals, sum);
    ++recount.wrong;
  }
  std::erase_if(books_, [](const auto& book) { return book.second.empty(); });
  return recount.wrong;
}

}  // namespace fedquota::quota
