#include "quota/ledger/ledger.h"

#include <algorithm>

#include "quota/consumer/pod_sums.h"
#include "quota/cost/elastic.h"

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
  return a.transition == b.transition && a.running == b.running && a.pod_mode == b.pod_mode && a.unpaid == b.unpaid &&
         a.preemptibility == b.preemptibility && a.has_run == b.has_run && a.resting == b.resting &&
         a.placed_at == b.placed_at &&
         std::equal(
             a.stored.begin(), a.stored.end(), b.stored.begin(), b.stored.end(),
             [](const Object& x, const Object& y) { return x.revision == y.revision && x.content == y.content; });
}

}  // namespace

Ledger::Ledger(Rows& rows, MakeConsumers make_consumers, Instant now, std::shared_ptr<Feed> feed)
    : make_consumers_(make_consumers),
      consumers_(make_consumers()),
      feed_(std::move(feed)),
      tables_(rows),
      limits_(feed_),
      pod_modes_(rows, *feed_),
      unpaid_(tables_, Tables::Sum::kUnpaid),
      bound_(tables_, Tables::Sum::kBound),
      resting_(tables_, Tables::Sum::kResting),
      direct_(tables_, Tables::Sum::kDirect),
      latest_(now) {
  tables_.ForEachTotals(
      [&](const std::string& ns, const Charge& totals) { overdrawn_ |= !limits_.Post(ns, {}, totals); });
  tables_.ForEachResidentEntry([&](const Entry& entry) { IndexOther({}, entry); });
  for (const EntryKey& key : tables_.Marked(Tables::Mark::kLagging)) lagging_[key] = now;
  for (EntryKey& key : tables_.Marked(Tables::Mark::kQueue)) queue_index_.insert(std::move(key));
  for (const Object& pod : tables_.Terminating()) {
    if (const auto* read = pod.As<MemberPod>())
      terminating_[{read->overdue_at, pod.source.cluster, QualifiedNameOf(pod)}] = pod;
  }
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
  for (const EntryKey& key : tables_.Marked(Tables::Mark::kRuns)) limits_.SetRun(key, RunOf(key, Get(key)));
}

void Ledger::Reset(Instant now) {
  SetTime(std::exchange(*this, Ledger(tables_.rows(), make_consumers_, now, feed_)).limits_.seconds());
  feed_->shapes.Publish(kEverything);
}

void Ledger::Reload(Instant now) {
  const Ledger old = std::exchange(*this, Ledger(tables_.rows(), make_consumers_, now, feed_));
  last_hold_id_ = std::max(last_hold_id_, old.last_hold_id_);
  feed_->shapes.Publish(kEverything);
  SetTime(old.limits_.seconds());
  SetGuarded(old.guarded_);
  for (const auto& [key, entry] : old.with_holds_) {
    for (Hold hold : entry.holds) {
      // The store may have lost the write that made it a promise. The watch will show that again.
      hold.Reopen();
      Adopt(std::move(hold));
    }
  }
  SetUnknownWrites(old.limits_.unknown_writes());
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

void Ledger::Post(const std::string& ns, const Charge& before, const Charge& after) {
  overdrawn_ |= !limits_.Post(ns, before, after);
  tables_.PutTotals(ns, limits_.StateOf(ns).totals.confirmed, before, after);
}

void Ledger::Recharge(const EntryKey& key, const Entry& before, Entry after) {
  after.charge = ConsumerOf(key).Confirmed(after);
  ConsumerOf(key).Classify(before, after, limits_.seconds());
  ConsumerOf(key).SettlePromises(after);
  Put(key, before, std::move(after));
}

void Ledger::Put(const EntryKey& key, const Entry& before, Entry after) {
  const bool recharged =
      before.charge != after.charge || (before.preemptibility != after.preemptibility && !after.charge.empty());
  if (recharged) Post(key.ns, before.Posted(), after.Posted());
  after.unpaid = ConsumerOf(key).Unpaid(after);
  if (!before.unpaid.Covers(after.unpaid)) ++unpaid_rises_;
  if (after.unpaid != before.unpaid) overdrawn_ |= !unpaid_.Replace(tables_, key.ns, before.unpaid, after.unpaid);
  if (key.direct() && (recharged || after.unpaid != before.unpaid))
    overdrawn_ |= !direct_.Replace(tables_, key.ns, PaidPartOf(before), PaidPartOf(after));
  if (after.resting != before.resting) {
    overdrawn_ |= !resting_.Replace(tables_, key.ns, before.resting, after.resting);
    feed_->use.Publish(key.ns);
  }
  if (recharged && recount_ && (recount_->added || Tables::IsBehind(key, recount_->cursor))) {
    Charge& sum = recount_->sums[key.ns];
    overdrawn_ |= !sum.Subtract(before.Posted()) && !recount_->checked;
    sum.Add(after.Posted());
  }
  if (recharged || !SameStored(before, after)) tables_.PutEntry(key, after);
  if (!before.holds.empty() || !after.holds.empty()) PutHolds(key, before, after);
  if (key.workload) {
    IndexWorkload(key, before, after);
  } else {
    IndexOther(before, after);
  }
  if (feed_->freed.followed()) PublishFreed(key, before, after);
  const bool reprices = referrers_.contains(key) && !SameCandidates(before, after);
  if (!after.holds.empty()) {
    with_holds_.insert_or_assign(key, std::move(after));
  } else if (!before.holds.empty()) {
    with_holds_.erase(key);
  }
  if (reprices) RepriceReferrers(key);
}

void Ledger::PublishFreed(const EntryKey& key, const Entry& before, const Entry& after) {
  const auto peak = [&](const Entry& entry) {
    Charge charge = AcrossClusters(entry.Posted());
    if (entry.holds.empty()) return charge;
    for (const Charge& outcome : ClassedExposure(ConsumerOf(key), entry)) charge.Raise(AcrossClusters(outcome));
    return charge;
  };
  // A move frees room in the slice of the cluster that it leaves.
  const Charge freed = AtLeast(peak(before).Beyond(peak(after)), before.charge.Beyond(after.charge));
  if (!freed.empty()) feed_->freed.Publish(key.ns);
}

// What a workload waits for also depends on these objects.
void Ledger::PublishToQueue(const Object& object, const Entry& before, const Entry& after) {
  const Role role = object.source.role();
  if (role == Role::kClaimTemplate) return feed_->freed.Publish(object.ns);
  if (role != Role::kPriorityClass && role != Role::kOverride && role != Role::kCluster) return;
  const auto* was = before.StoredContent<Cluster>();
  const auto* is = after.StoredContent<Cluster>();
  if (SameCandidates(before, after) ||
      (was != nullptr && is != nullptr && was->traits == is->traits && was->kinds == is->kinds))
    return;
  for (auto key = queue_index_.lower_bound({false, object.ns, ""});
       key != queue_index_.end() && (object.ns.empty() || key->ns == object.ns); ++key)
    feed_->queue.Publish(*key);
}

void Ledger::IndexWorkload(const EntryKey& key, const Entry& before, const Entry& after) {
  const bool concerns_queue = ConsumerOf(key).ConcernsQueue(after);
  const bool switched = concerns_queue ? queue_index_.insert(key).second : queue_index_.erase(key) > 0;
  if (switched) tables_.PutMark(Tables::Mark::kQueue, key, concerns_queue);
  if (concerns_queue || switched) feed_->queue.Publish(key);
  feed_->workloads.Publish(key);
  PublishStranded(key, after);
  IndexRun(key, after);

  if (const bool lags = !after.transition.lags.empty(); lags == before.transition.lags.empty()) {
    tables_.PutMark(Tables::Mark::kLagging, key, lags);
    lagging_.erase(key);
    if (lags) lagging_[key] = latest_;
  }
  IndexReferences(key, before, after);
}

void Ledger::PutHolds(const EntryKey& key, const Entry& before, Entry& after) {
  std::map<uint64_t, const Hold*> gone;
  for (const Hold& hold : before.holds) gone[hold.id] = &hold;
  for (Hold& hold : after.holds) {
    const auto old = gone.extract(hold.id);
    if (!old.empty() && old.mapped()->landed() == hold.landed() && old.mapped()->promise == hold.promise) continue;
    std::string record = Encode(hold);
    hold.weight = HoldSpace::WeightOf(record.size());
    tables_.PutHold(hold, std::move(record));
  }
  for (const auto& [id, hold] : gone) {
    tables_.EraseHold(*hold);
    feed_->ended_holds.Publish(id);
  }
  const bool limited = limits_.Protects(key.ns);
  hold_space_.Replace(key, before.holds, after.holds, limited);
  if (HoldSpace::Protects(key, limited)) feed_->holds.Publish(key.ns);
  overdrawn_ |= !limits_.Expose(key, after.holds.empty() ? Outcomes() : ClassedExposure(ConsumerOf(key), after));
}

void Ledger::IndexOther(const Entry& before, const Entry& after) {
  const Object* object = AnyObject(after) != nullptr ? AnyObject(after) : AnyObject(before);
  if (object == nullptr) return;
  const Role role = object->source.role();
  catalog_.Update(*object, before, after);
  for (Consumer* consumer : consumers_.All()) consumer->Observe(*object, after);
  limits_.SetReport(before.StoredContent<MemberReport>(), after.StoredContent<MemberReport>());
  if (role == Role::kDeviceClass) limits_.SetClassNames(catalog_.inventory().ClassNames());
  PublishToQueue(*object, before, after);
  if (!Has(role, kSetsLimits)) return;
  for (const std::string& ns : limits_.Observe(*object, after.ToVersions())) {
    if (hold_space_.SetLimited(ns, limits_.Protects(ns))) feed_->holds.Publish(ns);
  }
}

void Ledger::Resolve(Object& object, const Entry& entry) const {
  PriceByReference(object, entry);
  PriceByMode(object, entry.pod_mode, guarded());
  if (object.IsPart()) consumers_.Of(KeyOf(object)).Complete(object, entry);
  if (object.As<Work>() != nullptr) ResolveWriteOff(object);
  catalog_.Resolve(object, entry);
  if (object.source.role() == Role::kClaim && object.content) CreditPod(object, entry);
}

std::optional<Object> Ledger::StoredVersionOf(Object& listed) const {
  if (listed.source.role() == Role::kMemberPod) {
    std::optional<Object> stored = tables_.GetPod(listed);
    KeepRoot(listed, stored);
    FindEntryOfPod(listed, stored);
    ResolveWriteOff(listed);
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
  expected_room_.Observe(key.ns, version);
  const Entry before = Get(key);
  const Object* previous = before.StoredVersionOf(version);
  Resolve(version, before);
  // Sharing the content lets Put see that a relisted object needs no write.
  if (previous != nullptr && previous->SameContent(version)) version.content = previous->content;
  // Nearly all of a relist ends here. The charge is checked, since the rules of pricing may be new.
  if (key.workload && !deleted && before.holds.empty() && previous != nullptr && previous->content == version.content &&
      previous->revision == version.revision && previous->uid == version.uid &&
      ConsumerOf(key).Confirmed(before) == before.charge) {
    return version;
  }
  const bool gone = deleted || !version.content;
  Entry after = before.After(version, gone, now);
  if (gone || before.IsChangedBy(version)) ConsumerOf(key).FollowChange(before, after);
  if (const Object* leaving = ConsumerOf(key).Leaving(before, after)) ExpectRoom(key.ns, *leaving, now);
  Recharge(key, before, std::move(after));
  ResolveClaimsAfter(version, previous, deleted);
  if (key.direct() && gone == (previous != nullptr)) MovePodsOf(version, !gone);
  return previous != nullptr ? std::optional(*previous) : std::nullopt;
}

void Ledger::NoteRefused(const EntryKey& key, const Entry& entry, const Object& write, bool for_room, Instant now) {
  Entry after = entry;
  if (consumers_.Of(key).NoteRefused(write, for_room, after, now)) Recharge(key, entry, std::move(after));
}

void Ledger::EndLags(const EntryKey& key, const std::set<std::string>& clusters) {
  if (clusters.empty() || !lagging_.contains(key)) return;
  const Entry before = Get(key);
  Entry after = before;
  after.transition.EndLags([&](const std::string& cluster) { return clusters.contains(cluster); });
  Recharge(key, before, std::move(after));
}

void Ledger::ExpireLags(const EntryKey& key, Instant now) {
  const Entry before = Get(key);
  Entry after = before;
  lagging_[key] = now;
  consumers_.Of(key).NoteOverdue(key, after, now);
  Recharge(key, before, std::move(after));
}

void Ledger::Expire(Instant now) {
  expected_room_.Expire(now);
  for (Consumer* consumer : consumers_.All()) consumer->Expire(now);
}

uint64_t Ledger::AddHold(const EntryKey& key, const Entry& entry, Hold hold) {
  Entry after = entry;
  const auto twin = std::find_if(after.holds.begin(), after.holds.end(), [&](const Hold& other) {
    return other.landed() == hold.landed() && other.object.uid == hold.object.uid &&
           other.object.revision == hold.object.revision && other.object.SameContent(hold.object);
  });
  const uint64_t id = twin != after.holds.end() ? twin->id : ++last_hold_id_;
  if (twin != after.holds.end()) {
    twin->since = std::max(twin->since, hold.since);
    twin->promise.Raise(hold.promise);
    if (twin->until != Until::kShipped && hold.until != Until::kCharged) twin->until = hold.until;
    twin->admissions += hold.admissions;
  } else {
    hold.id = id;
    after.holds.push_back(std::move(hold));
  }
  ConsumerOf(key).SettlePromises(after);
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
  if (entry.Decided(hold.object)) hold.Land(hold.since);
  if (!hold.landed() || entry.StoredVersionOf(hold.object) != nullptr) AddHold(key, entry, std::move(hold));
}

bool Ledger::DropHolds(const EntryKey& key, const std::function<bool(const Hold&)>& drop) {
  if (!with_holds_.contains(key)) return false;
  const Entry before = with_holds_.at(key);
  Entry after = before;
  if (std::erase_if(after.holds, drop) == 0) return false;
  ConsumerOf(key).SettlePromises(after);
  Put(key, before, std::move(after));
  return true;
}

void Ledger::Withdraw(const EntryKey& key, uint64_t hold_id) {
  const auto entry = with_holds_.find(key);
  if (entry == with_holds_.end()) return;
  for (Hold& hold : entry->second.holds) hold.admissions -= hold.id == hold_id ? 1 : 0;
  DropHolds(key, [](const Hold& hold) { return hold.admissions == 0 && !hold.landed(); });
}

}  // namespace fedquota::quota
