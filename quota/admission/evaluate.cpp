#include "quota/admission/evaluate.h"

#include <fmt/format.h>

#include <algorithm>
#include <functional>

#include "quota/admission/validate.h"
#include "quota/consumer/claims.h"
#include "quota/cost/placement.h"
#include "quota/direct/workloads.h"
#include "quota/karmada/pods.h"
#include "quota/karmada/take_back.h"
#include "quota/karmada/workloads.h"
#include "quota/limits/edits.h"
#include "quota/limits/hours.h"
#include "quota/model/resource_names.h"

namespace fedquota::quota {
namespace {

// Every version of a template is paired with every version of its binding, so their number is kept small.
constexpr size_t kMaxVersionsPerEntry = 48;
constexpr size_t kMaxHoldsPerEntry = 512;
// Each admitted version of a Budget makes a copy of all trees.
constexpr size_t kMaxVersionsPerBudget = 8;

bool IsHeld(const Object& workload) { return workload.direct() != nullptr && workload.direct()->held; }

bool Ungates(const Write& pod) { return pod.old->As<MemberPod>()->gated && !pod.object.As<MemberPod>()->gated; }

bool IsWorkOf(const Object& object, const KarmadaCopy& copy, const std::string& cluster) {
  const auto* work = object.As<Work>();
  return work != nullptr && work->cluster == cluster && work->object == copy.self;
}

class Evaluator {
 public:
  Evaluator(const Ledger& ledger, const AdmissionOptions& policy, const std::string& unavailable, Instant now,
            Evaluation& result)
      : ledger_(ledger), policy_(policy), unavailable_(unavailable), now_(now), result_(result) {}

  void Run();

 private:
  const Object* old() const { return write_.old ? &*write_.old : nullptr; }
  bool admitted() const { return Admits(result_.outcome); }
  void Refuse(Outcome outcome) { result_.outcome = policy_.audit ? Outcome::kAudited : outcome; }
  void Refuse(Outcome outcome, std::string objection) {
    Refuse(outcome);
    result_.objections.push_back(std::move(objection));
  }

  void CheckValidity();
  void CheckWidth();
  void JudgeWorkload();
  void JudgePod();
  void JudgeCopy();
  Amounts CountedAsCopy() const;
  bool AwaitsMember();
  void JudgeClaim();
  void JudgeEdit();
  void JudgePreemptibility();
  bool AwaitsNamespace() const;
  void Wait();
  bool RoomIsComing() const;
  void Advise();
  bool CoveredByOwner(const Workload& workload) const;
  Amounts ClaimsOf(Workload workload) const;
  bool RaisesPodCost() const;
  void CheckUncounted();
  void JudgeRunTime();
  bool LetsThrough(const Shortfall& shortfall) const {
    return shortfall.when_full.admits_pods && (write_.object.As<MemberPod>() != nullptr || key_.direct());
  }
  bool WatchIsBehind() const;
  bool RestsOnStaleRoom() const;
  void EnforceShortfalls();
  void CheckGrowth();
  void CheckHours();
  void CheckDevices();
  bool TooManyHolds() const;
  void PlanHold();

  const Ledger& ledger_;
  const AdmissionOptions& policy_;
  const std::string& unavailable_;
  const Instant now_;
  Evaluation& result_;
  const Write& write_ = result_.write;
  const EntryKey& key_ = result_.key;
  const Entry& entry_ = result_.entry;
  const Limits& limits_ = ledger_.limits();
  const ExpectedRoom& expected_ = ledger_.expected_room();
};

void Evaluator::Run() {
  if (write_.object.As<MemberPod>() != nullptr) return JudgePod();
  if (write_.object.As<KarmadaCopy>() != nullptr) return JudgeCopy();
  if (write_.GivesOwner()) return;
  if (AwaitsNamespace()) return Wait();
  if (key_.direct() && !ledger_.ReviewsPods(key_.ns) && !ledger_.PodModeIsChanging(key_.ns))
    return write_.dry_run ? void() : PlanHold();
  CheckValidity();
  if (!admitted() || (write_.old && write_.old->SameContent(write_.object))) return;
  if (write_.object.As<Uncountable>() != nullptr) return CheckUncounted();
  if (key_.workload) CheckWidth();
  if (!admitted()) return;
  const Role role = write_.object.source.role();
  if (key_.workload) JudgeWorkload();
  if (role == Role::kClaim) JudgeClaim();
  if (Has(role, kSetsLimits)) JudgeEdit();
  JudgePreemptibility();
  if (admitted()) CheckUncounted();
  if (!admitted()) return;

  JudgeRunTime();
  result_.grows = result_.demand.Grows() || result_.allocates || result_.lengthens;
  if (result_.grows) CheckGrowth();
  if (admitted() && !write_.dry_run && !result_.demand.covered) PlanHold();
}

void Evaluator::CheckValidity() {
  Validation found = Validate(ledger_, write_, key_, entry_);
  result_.warnings = std::move(found.warnings);
  result_.may_clear = found.may_clear && expected_.InNamespace("", now_);
  for (const Problem& problem : found.problems) Refuse(Outcome::kInvalid, problem.ToString());
}

void Evaluator::CheckWidth() {
  const Width width = WidthOf(write_.object, entry_);
  result_.figures_added = width.figures_added;
  if (!width.too_wide.empty()) {
    Refuse(Outcome::kInvalid, width.too_wide);
  } else if (width.too_many_versions) {
    Refuse(Outcome::kThrottled,
           "too many admitted writes to this wide object are still unconfirmed; try again shortly");
  }
}

void Evaluator::JudgeWorkload() {
  const auto* workload = write_.object.As<Workload>();
  if (workload != nullptr && CoveredByOwner(*workload)) return;
  const Amounts counted = CountedAsCopy();
  if (workload != nullptr && !counted.empty() && counted.Covers(PodsOf(*workload))) return;
  result_.demand = ledger_.ConsumerOf(key_).Demanded(entry_, old(), write_.object);
  if (!counted.empty()) {
    for (Charge& wanted : result_.demand.wanted) wanted = AtMost(wanted, ByResource(wanted).Beyond(counted));
  }
  if (!write_.surcharge.empty()) {
    for (Charge& wanted : result_.demand.wanted) wanted.Add(write_.surcharge);
  }
  if (workload == nullptr || IsHeld(write_.object)) return;
  ClaimForecast& claims = result_.demand.claims;
  claims.growth = claims.total = ClaimsOf(*workload);
  if (write_.old && write_.old->As<Workload>() != nullptr && !IsHeld(*write_.old))
    claims.growth = claims.growth.Beyond(ClaimsOf(*write_.old->As<Workload>()));
}

// An owner reference counts only if the owner exists with that uid and pays for at least as much. It earns no room:
// an object with a binding of its own is shipped beside its owner, so it is charged like any other.
bool Evaluator::CoveredByOwner(const Workload& workload) const {
  const std::vector<const Object*> own = entry_.Candidates();
  const auto is_binding = [](const Object* object) { return object->As<Binding>() != nullptr; };
  if (workload.owner_uid.empty() || workload.owner == workload.self ||
      std::any_of(own.begin(), own.end(), is_binding)) {
    return false;
  }
  const Entry entry = ledger_.Get(WorkloadKey(key_.ns, workload.owner));
  const std::vector<const Object*> owners = entry.Candidates();
  return std::any_of(owners.begin(), owners.end(), [&](const Object* object) {
    const auto* owner = object->As<Workload>();
    return owner != nullptr && object->uid == workload.owner_uid && PodsOf(*owner).Covers(PodsOf(workload));
  });
}

// Karmada takes its label off a copy that it leaves on the member. That copy brings along what its Work or its pods
// count.
Amounts Evaluator::CountedAsCopy() const {
  const auto* copy = write_.old ? write_.old->As<KarmadaCopy>() : nullptr;
  if (copy == nullptr) return {};
  const std::string& cluster = write_.object.source.cluster;
  Amounts counted;
  for (const Running& pods : ledger_.Get(WorkloadKey(key_.ns, copy->self)).running) {
    if (pods.cluster == cluster && pods.root == copy->self) counted = ByResource(pods.live);
  }
  for (const Object& object : ledger_.Get({true, copy->ns, copy->entry}).stored) {
    if (!IsWorkOf(object, *copy, cluster)) continue;
    if (object.As<Work>()->lost) return {};
    if (object.As<Work>()->Counts()) counted.Raise(ByResource(object.As<Work>()->Runs()));
  }
  return counted;
}

// Anyone can write Karmada's label, with which a workload would be neither judged nor queued.
void Evaluator::JudgeCopy() {
  if ((write_.old && write_.old->As<KarmadaCopy>() != nullptr) || !ledger_.ReviewsPods(write_.object.ns)) return;
  const KarmadaCopy& copy = *write_.object.As<KarmadaCopy>();
  const std::string& cluster = write_.object.source.cluster;
  const Entry entry = ledger_.Get({true, copy.ns, copy.entry});
  const auto places = [&](const Pairing& pairing) {
    return pairing.binding != nullptr && pairing.binding->bound == copy.self &&
           pairing.With({}).StoredPlan().replicas.contains(cluster);
  };
  const auto ships = [&](const Object& object) {
    return IsWorkOf(object, copy, cluster) && object.As<Work>()->Counts();
  };
  if (std::ranges::any_of(AllPairings(entry), places) || std::ranges::any_of(entry.stored, ships) ||
      !limits_.Denies(write_.object.ns))
    return;
  result_.may_clear = true;
  Refuse(Outcome::kInvalid,
         fmt::format("it has the label {}, but Karmada ships no such workload to cluster {}; remove the label",
                     kKarmadaManagedLabel, cluster));
}

// What the claims of all the workload's pods will cost.
Amounts Evaluator::ClaimsOf(Workload workload) const {
  bool any = false;
  for (PodSet& set : workload.sets) {
    set.cost = {};
    for (const std::string& name : set.claim_templates) {
      const Entry entry = ledger_.Get(KeyOf(SourceOf(Role::kClaimTemplate), key_.ns, name));
      const std::vector<const Object*> versions = entry.Candidates();
      if (!versions.empty()) set.cost.Add(versions.front()->As<Claim>()->Cost());
      any = true;
    }
  }
  if (!any) return {};
  Amounts claims = ByResource(ProjectedCharge(entry_, workload));
  claims.Set(ObjectCountName(workload.self.group, workload.self.kind), {});
  return claims;
}

// Refuses for the moment, and returns true, if the ledger cannot judge the writes of this member yet.
bool Evaluator::AwaitsMember() {
  if (policy_.knows_pods && entry_.pod_mode >= PodMode::kReview) return false;
  result_.grows = result_.awaits_reading = true;
  const Source& source = write_.object.source;
  Refuse(Outcome::kUnavailable,
         fmt::format("fedquota does not know the {} of namespace {} on member {} yet; try again shortly",
                     source.IsDirect() ? source.resource + " and pods" : "pods", key_.ns, source.cluster));
  return true;
}

// A pod that is paid for is held too, or each pod of a burst would seem to be the first.
void Evaluator::JudgePod() {
  if (!policy_.has_members || !ledger_.ReviewsPods(key_.ns)) return;
  const MemberPod& pod = *write_.object.As<MemberPod>();
  // A move or a failover is not refused for the claims that it leaves behind.
  const bool claim = write_.object.source.IsMemberVolumes();
  if (pod.Waits() || (claim && !key_.direct() && PaysFor(entry_, pod.root))) return;
  if (AwaitsMember()) return;
  const bool starts = !claim && (!write_.old || Ungates(write_));
  if (starts && pod.direct && HasToWait(entry_)) {
    result_.may_clear = !write_.old;
    return Refuse(Outcome::kDenied,
                  fmt::format("exceeded quota: {} {} waits in the queue, and its pods start once it is released",
                              pod.root.kind, pod.root.name));
  }
  result_.demand = CountedPodDemand(entry_, write_.object);
  JudgePreemptibility();
  result_.grows = result_.demand.Grows();
  // A propagated workload was judged by its template, and has to be able to replace its pods.
  if (result_.grows && !write_.old && !PaysFor(entry_, pod.root)) CheckUncounted();
  if (result_.grows && admitted()) CheckGrowth();
  // No review announces that a pod has gone, and its replacement is usually quicker than the watch.
  result_.may_clear = !admitted();
  if (admitted() && !write_.dry_run) PlanHold();
}

void Evaluator::JudgeClaim() {
  const Claim& claim = *write_.object.As<Claim>();
  const std::vector<Share> before = write_.old ? write_.old->As<Claim>()->shares : std::vector<Share>();
  result_.demand = ledger_.ConsumerOf(key_).Demanded(entry_, old(), write_.object);
  result_.allocates = !claim.shares.empty() && claim.shares != before;
  result_.demand.shrinks |= claim.shares.size() < before.size();
}

void Evaluator::JudgePreemptibility() {
  if (!limits_.flavors()->measures_firm()) return;
  Demand& demand = result_.demand;
  const Consumer& consumer = ledger_.ConsumerOf(key_);
  demand.granted_as = consumer.PreemptibilityOf(entry_, nullptr);
  demand.wanted_as = consumer.PreemptibilityOf(entry_, &write_.object);
  const auto* binding = write_.object.As<Binding>();
  // A promise was made to the template alone, so what its binding makes firm is judged at the first placement.
  if (binding != nullptr && binding->Unplaced()) return;
  const Workload* promised = binding != nullptr && write_.old && write_.old->As<Binding>()->Unplaced()
                                 ? TemplatesFor(entry_, *binding).back()
                                 : nullptr;
  if (promised != nullptr) demand.granted_as = std::min(demand.granted_as, PreemptibilityOf(*promised));
  if (demand.wanted_as <= demand.granted_as || !limits_.Reclaims(key_.ns)) return;
  demand.turns_firm = consumer.Exposed(entry_);
  std::erase_if(demand.turns_firm, std::mem_fn(&Charge::empty));
  demand.covered &= demand.turns_firm.empty();
}

void Evaluator::JudgeRunTime() {
  const auto* workload = write_.object.As<Workload>();
  if (workload == nullptr) return;
  const RunTime& time = workload->run_time;
  const auto* before = write_.old ? write_.old->As<Workload>() : nullptr;
  if (before != nullptr ? before->run_time == time : !time.stated && !time.deadline) return;
  const std::optional<int64_t> cap = limits_.MaxRunTimeOf(key_.ns);
  if (time.ends && cap && time.Limit(std::nullopt) > cap)
    result_.warnings.push_back(
        fmt::format("it will be ended after {}, the longest run time in this namespace", FormatDuration(*cap)));
  const ActiveRun* run = limits_.StateOf(key_.ns).runs.Find(key_.name);
  if (before == nullptr || run == nullptr || !limits_.Denies(key_.ns)) return;
  result_.lengthens = Shorter(run->time.Limit(cap), time.Limit(cap)) != time.Limit(cap);
  result_.demand.covered &= !result_.lengthens;
}

void Evaluator::JudgeEdit() {
  Edit edit = ReviewEdit(limits_, write_.object, old(), policy_.has_members);
  result_.warnings = std::move(edit.warnings);
  result_.demand.covered = !edit.matters;
  result_.demand.shrinks = edit.may_free;
  if (edit.needs_usage && !unavailable_.empty()) {
    Refuse(Outcome::kUnavailable, unavailable_);
  } else if (edit.problem) {
    result_.may_clear = expected_.InNamespace(key_.ns, now_);
    Refuse(Outcome::kInvalid, edit.problem->ToString());
  }
}

// An update waits only if it grows.
bool Evaluator::AwaitsNamespace() const {
  return Has(write_.object.source.role(), kCharged) && (!write_.old || result_.grows) &&
         (write_.object.source.cluster.empty() || (key_.direct() && policy_.follows_namespaces)) && !policy_.audit &&
         !key_.ns.empty() && limits_.Awaits(key_.ns);
}

void Evaluator::Wait() {
  result_.awaits_reading = true;
  Refuse(Outcome::kUnavailable,
         fmt::format("fedquota has not seen namespace {} yet, so it does not know its Budgets; try again shortly",
                     key_.ns));
}

bool Evaluator::RoomIsComing() const {
  if (expected_.InNamespace(key_.ns, now_) || expected_.InNamespace("", now_)) return true;

  return std::ranges::any_of(result_.shortfalls, &Shortfall::Shared) &&
         expected_.InAnyNamespace([&](const std::string& ns) { return limits_.ShareTree(key_.ns, ns); }, now_);
}

void Evaluator::Advise() {
  for (Shortfall& shortfall : result_.shortfalls) {
    if (result_.demand.advice != nullptr) shortfall.advice.emplace_back(result_.demand.advice);
    if (shortfall.firm) {
      shortfall.advice.emplace_back(result_.demand.wanted_as == Preemptibility::kByBudget
                                        ? fmt::format("to borrow, label it {}=true", kPreemptibleLabel)
                                        : "its claims or copies could not be taken back, so it cannot borrow");
    }
    if (shortfall.OfHours() && Hopeless({shortfall}))
      shortfall.advice.push_back(fmt::format("to ask for fewer hours, set a shorter {}", kMaxRunTimeAnnotation));
    for (const Shortfall::Figures& figures : shortfall.exceeded) {
      if (!IsFlavorKey(figures.limit.resource)) continue;
      std::string advice = limits_.flavors()->Advice(figures.limit.resource, result_.demand.wanted);
      if (!advice.empty()) shortfall.advice.push_back(std::move(advice));
    }
  }
}

bool Evaluator::RaisesPodCost() const {
  const auto* after = write_.object.As<Workload>();
  if (after == nullptr || after->direct || (!write_.old && entry_.StoredContent<Binding>() == nullptr)) return false;
  const auto* before = write_.old ? write_.old->As<Workload>() : nullptr;
  if (before == nullptr || !after->divisible || before->most_running != after->most_running) return true;
  return !std::equal(before->sets.begin(), before->sets.end(), after->sets.begin(), after->sets.end(),
                     [](const PodSet& a, const PodSet& b) { return a.scope == b.scope && a.cost.Covers(b.cost); });
}

void Evaluator::CheckUncounted() {
  const auto* workload = write_.object.As<Workload>();
  result_.uncounted = FindUncounted(ledger_, key_, entry_, old(), write_.object, result_.demand);
  // The uncounted cost was already reported when the workload's owner was written.
  if (!result_.uncounted.empty() && workload != nullptr && CoveredByOwner(*workload)) result_.uncounted.clear();
  for (const Uncounted& uncounted : result_.uncounted) {
    if (uncounted.enforcement == Enforcement::kDeny) Refuse(Outcome::kInvalid);
    if (uncounted.enforcement == Enforcement::kAudit && admitted()) result_.outcome = Outcome::kAudited;
  }
}

// Whether the entry may still count room that the written object, or its namesake, has given up.
bool Evaluator::WatchIsBehind() const {
  if (!write_.old) return expected_.Of(write_.object);
  const auto replaced = [&](const Object& version) {
    return SameName(version, write_.object) && write_.object.revision > version.revision &&
           !version.SameContent(*write_.old);
  };
  const auto overtaken = [&](const Hold& hold) {
    return !hold.landed() && hold.object.uid == write_.object.uid && replaced(hold.object);
  };
  return std::ranges::any_of(entry_.stored, replaced) || std::ranges::any_of(entry_.holds, overtaken);
}

// Room that was given up may be taken again only if the write would also fit as a new one.
bool Evaluator::RestsOnStaleRoom() const {
  if (policy_.audit || write_.trial || write_.waits || write_.of_queue) return false;
  if (write_.object.IsPart() || write_.object.As<MemberPod>() != nullptr || !WatchIsBehind()) return false;
  Demand afresh = result_.demand;
  afresh.granted.clear();
  return std::ranges::any_of(limits_.Compare(key_, entry_.Posted(), afresh), [&](const Shortfall& one) {
    return one.enforcement == Enforcement::kDeny && !LetsThrough(one);
  });
}

void Evaluator::EnforceShortfalls() {
  for (Shortfall& shortfall : result_.shortfalls) {
    if (write_.trial && (write_.wants_warning || shortfall.when_full.warns_of_dry_runs) &&
        shortfall.enforcement == Enforcement::kDeny)
      shortfall.enforcement = Enforcement::kWarn;
    if (shortfall.enforcement == Enforcement::kDeny) Refuse(Outcome::kDenied);
    if (shortfall.enforcement == Enforcement::kAudit && admitted()) result_.outcome = Outcome::kAudited;
  }
}

void Evaluator::CheckGrowth() {
  if (!unavailable_.empty()) return Refuse(Outcome::kUnavailable, unavailable_);
  if (AwaitsNamespace()) return Wait();
  if (key_.direct() && AwaitsMember()) return;
  if (!policy_.unlisted_member.empty() && !write_.object.IsPart() && ledger_.ReviewsPods(key_.ns)) {
    result_.awaits_reading = true;
    return Refuse(Outcome::kUnavailable,
                  fmt::format("fedquota has not listed the workloads of member {} yet; try again shortly",
                              policy_.unlisted_member));
  }
  // The room that is held for unknown placements covers them at the present cost of a pod, but not at a higher one.
  const auto places_here = [&](const UnknownWrites& writes) {
    return !writes.only_pods && std::ranges::count(writes.namespaces, key_.ns) > 0;
  };
  if (std::ranges::any_of(limits_.unknown_writes(), places_here) && RaisesPodCost()) {
    return Refuse(Outcome::kUnavailable, "fedquota has just replaced a leader that crashed; try again within a minute");
  }
  if (write_.waits) result_.demand.promise = {};
  if (!write_.waits) {
    result_.shortfalls = limits_.Compare(key_, entry_.Posted(), result_.demand);
    CheckHours();
    if (!admitted()) return result_.shortfalls.clear();
    std::erase_if(result_.shortfalls, [&](const Shortfall& one) { return LetsThrough(one); });
    Advise();
  }
  EnforceShortfalls();
  if (!admitted()) {
    // The scheduler's claim for a new pod may come before the watch has shown that pod.
    const auto* claim = write_.object.As<Claim>();
    result_.may_clear = RoomIsComing() || (claim != nullptr && claim->for_extended_resources);
  } else if (RestsOnStaleRoom()) {
    result_.awaits_reading = true;
    Refuse(Outcome::kUnavailable, "fedquota has not seen the last change of this object yet; try again shortly");
  } else if (result_.allocates) {
    CheckDevices();
  }
}

void Evaluator::CheckHours() {
  const std::vector<const BudgetNode*> budgets = BudgetsWithHours(limits_, key_.ns);
  if (budgets.empty()) return;
  const auto peak = [&](const Outcomes& outcomes) {
    Amounts most;
    for (const Charge& charge : outcomes) most.Raise(limits_.flavors()->Measure(charge, Unplaced::kCounted));
    return most;
  };
  HoursDemand demand{peak(result_.demand.wanted).Beyond(peak(result_.demand.granted))};
  demand.growth.Add(result_.demand.claims.growth);
  if (demand.growth.empty() && !result_.lengthens) return;
  if (const std::optional<TimedRun> timed = ledger_.ConsumerOf(key_).RunOf(entry_, &write_.object)) {
    const ActiveRun* before = limits_.StateOf(key_.ns).runs.Find(key_.name);
    ActiveRun& run =
        demand.run.emplace(ActiveRun{timed->time, timed->started, before != nullptr ? before->charge : Charge()});
    result_.claims_hours = run.time.Limit(limits_.MaxRunTimeOf(key_.ns)).has_value();
    // Work that no longer has a limit is judged as new work without one.
    if (result_.lengthens && !result_.claims_hours) demand.growth.Raise(peak({run.charge}));
    for (const Charge& wanted : result_.demand.wanted) run.charge = AtLeast(std::move(run.charge), OfPods(wanted));
  }
  const auto stops = [&](const BudgetNode* node) {
    return node->spec().hours->when_spent != WhenSpent::kWarn && node->enforcement == Enforcement::kDeny;
  };
  if (!policy_.without_hours.empty() && std::ranges::any_of(budgets, stops)) {
    result_.awaits_reading = true;
    return Refuse(Outcome::kUnavailable, fmt::format("fedquota {}; try again shortly", policy_.without_hours));
  }
  CompareHours(limits_, key_, demand, result_.shortfalls, result_.warnings);
}

void Evaluator::CheckDevices() {
  const std::string& cluster = write_.object.source.cluster;
  const Holder holder{key_.ns, write_.object.name};
  const Claim& claim = *write_.object.As<Claim>();
  const Catalog& catalog = ledger_.catalog();
  std::optional<DeviceRefusal>& refusal = result_.device_refusal;
  refusal = catalog.inventory().Check(cluster, holder, claim);
  if (!refusal && !write_.dry_run && !policy_.audit) {
    refusal = catalog.steering().Check(cluster, holder, claim, catalog.inventory(), now_);
  }
  if (!refusal) return;
  result_.may_clear = refusal->reason == RefusalReason::kUnpublished || expected_.OfClaimsOn(cluster, now_);
  Refuse(Outcome::kDenied);
}

bool Evaluator::TooManyHolds() const {
  // A promise ends through writes to its own entry, so promises must not keep those out.
  const bool promised =
      std::any_of(entry_.holds.begin(), entry_.holds.end(), [](const Hold& hold) { return hold.landed(); });
  const HoldSpace& space = ledger_.hold_space();
  const bool first = promised || IsOneOf<QuotaSpec, Budget, Grant>(write_.object.content.get());
  return (!promised && space.CountIn(key_.ns) >= policy_.max_holds_per_namespace) ||
         (policy_.replicated && HoldSpace::Protects(key_, limits_.Protects(key_.ns)) &&
          !space.WithinShare(key_.ns, first ? 4 : 2)) ||
         entry_.holds.size() >= kMaxHoldsPerEntry || entry_.Candidates().size() >= kMaxVersionsPerEntry;
}

void Evaluator::PlanHold() {
  // A second create of a quota's name fails, so its limits must not be enforced in the meantime.
  // Nothing announces that a namespace has gone, and its hold is brief.
  const Role role = write_.object.source.role();
  const bool doomed = !key_.workload && role != Role::kClaim && role != Role::kNamespace && !write_.old &&
                      !entry_.stored.empty() && !expected_.Of(write_.object);
  if (doomed || entry_.Decided(write_.object)) return;
  if ((role == Role::kBudget || role == Role::kGrant) && entry_.Candidates().size() >= kMaxVersionsPerBudget)
    return Refuse(Outcome::kThrottled, "too many admitted edits of this " + write_.object.source.kind +
                                           " are still unconfirmed; try again shortly");
  result_.wants_hold = !TooManyHolds();
  if (!result_.wants_hold && result_.grows && (result_.allocates || limits_.Denies(key_.ns))) {
    Refuse(Outcome::kThrottled,
           fmt::format(
               "too many admitted writes to this object or to namespace {} are still unconfirmed; try again shortly",
               key_.ns));
  }
}

// A pod that is resized is in its entry already, so only its growth is judged and held. All of a pod is growth when
// the pod loses our gate. That holds also for a pod that has lost its owner, which is counted but was never judged.
void CompletePod(const Ledger& ledger, Write& write) {
  if (!write.old || !write.old->content) return ledger.FindEntryOfPod(write.object, std::nullopt);
  ledger.StoredVersionOf(write.object);
  MemberPod pod = *write.object.As<MemberPod>();
  if (!Ungates(write))
    pod.cost = AtMost(pod.cost, ByResource(pod.cost).Beyond(ByResource(write.old->As<MemberPod>()->cost)));
  write.object.content = std::make_shared<const Content>(std::move(pod));
}

}  // namespace

Evaluation Evaluate(const Ledger& ledger, Write write, const AdmissionOptions& policy, const std::string& unavailable,
                    Instant now) {
  if (write.object.As<MemberPod>() != nullptr) CompletePod(ledger, write);
  EntryKey key = KeyOf(write.object);
  Entry entry = ledger.Get(key);
  if (write.old && !write.follows_referent) ledger.Resolve(*write.old, entry);
  if (!write.follows_referent) ledger.Resolve(write.object, entry);

  Evaluation evaluation{std::move(write), std::move(key), std::move(entry)};
  std::optional<std::vector<Hold>> all_holds;
  if (!policy.leads) {
    // Other pods' holds only take room.
    all_holds = evaluation.entry.holds;
    std::erase_if(evaluation.entry.holds, [&](const Hold& hold) {
      return hold.object.As<MemberPod>() == nullptr || SameName(hold.object, evaluation.write.object);
    });
  }
  Evaluator(ledger, policy, unavailable, now, evaluation).Run();
  if (all_holds) evaluation.entry.holds = std::move(*all_holds);
  const bool refused = evaluation.outcome == Outcome::kDenied || evaluation.outcome == Outcome::kInvalid;
  if (refused && evaluation.key.workload && policy.has_members)
    evaluation.awaits_reading |=
        ledger.PodModeIsChanging(evaluation.key.ns) || ledger.expected_room().OfOwnersIn(evaluation.key.ns, now);
  return evaluation;
}

uint64_t Apply(Ledger& ledger, const Evaluation& evaluation, Instant now) {
  const Object& object = evaluation.write.object;
  const EntryKey& key = evaluation.key;
  const Demand& demand = evaluation.demand;
  if (evaluation.write.dry_run) return 0;
  if (!Admits(evaluation.outcome)) {
    const bool for_room = evaluation.outcome == Outcome::kDenied;
    if (evaluation.device_refusal) ledger.NoteRefused({object.ns, object.name}, *evaluation.device_refusal, now);
    if (for_room || evaluation.outcome == Outcome::kInvalid)
      ledger.NoteRefused(key, evaluation.entry, object, for_room, now);
    return 0;
  }
  if (demand.shrinks) ledger.ExpectRoom(key.ns, object, now);
  ledger.NoteAdmitted(key, object);
  if (!evaluation.wants_hold) return 0;
  const uint64_t id = ledger.AddHold(key, evaluation.entry, Hold::OfWrite(object, demand.promise, demand.until, now));
  ledger.EndLags(key, demand.stuck);
  return id;
}

Consumers AllConsumers() {
  return {std::make_unique<KarmadaConsumer>(), std::make_unique<DirectConsumer>(), std::make_unique<ClaimConsumer>()};
}

}  // namespace fedquota::quota
