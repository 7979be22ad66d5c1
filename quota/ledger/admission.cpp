#include "quota/ledger/admission.h"

#include <fmt/format.h>

#include <algorithm>

#include "quota/cost/placement.h"
#include "quota/ledger/budget_edits.h"
#include "quota/ledger/running.h"
#include "quota/model/resource_names.h"

namespace fedquota::quota {
namespace {

// Every version of a template is paired with every version of its binding, so their number is kept small.
constexpr size_t kMaxVersionsPerEntry = 48;
constexpr size_t kMaxHoldsPerEntry = 512;
// Karmada makes one. Each override of the name leaves another behind.
constexpr int kMaxWorksOnCluster = 4;
// A namespace with more waits for the watch, and so cannot fill a handover.
constexpr size_t kMaxHeldLabelBytes = 4096;
constexpr size_t kMaxFiguresAdded = 4 * kMaxWidth;

// How much there is to add up for some versions of an entry.
struct Extent {
  size_t figures = 0;  // of the widest version's pod sets
  size_t clusters = 1;
  size_t templates = 0;
  size_t bindings = 0;

  void Add(const Object& version) {
    const auto* workload = version.As<Workload>();
    const auto* binding = version.As<Binding>();
    if (const auto* work = version.As<Work>()) figures = std::max(figures, work->each.size());
    if (workload == nullptr && binding == nullptr) return;
    figures = std::max(figures, FiguresIn(workload != nullptr ? workload->sets : binding->sets));
    ++(workload != nullptr ? templates : bindings);
    if (binding == nullptr) return;
    clusters = std::max(clusters, binding->placed.size() + binding->evicted.size() + binding->required_on.size());
  }
  size_t Width() const { return figures * clusters; }
  size_t Total() const { return Width() * std::max<size_t>(templates, 1) * std::max<size_t>(bindings, 1); }
};

class Evaluator {
 public:
  Evaluator(const Ledger& ledger, const Policy& policy, const std::string& unavailable, Instant now, Evaluation& result)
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

  void Validate();
  void CheckWidth();
  void JudgeWorkload();
  void FindStuckWorks();
  void JudgePod();
  void WarnOfPods();
  void JudgeClaim();
  void JudgeQuota();
  void JudgeBudgets();
  bool Limited() const { return ledger_.Limited(key_.ns); }
  bool AwaitsNamespace() const;
  void Wait();
  bool RoomIsComing() const;
  void Advise();
  bool CoveredByOwner(const Workload& workload) const;
  Amounts ClaimsOf(Workload workload) const;
  bool RaisesPodCost() const;
  void CheckUncounted();
  void CheckGrowth();
  void CheckDevices();
  bool TooManyHolds() const;
  void PlanHold();

  const Ledger& ledger_;
  const Policy& policy_;
  const std::string& unavailable_;
  const Instant now_;
  Evaluation& result_;
  const Write& write_ = result_.write;
  const EntryKey& key_ = result_.key;
  const Entry& entry_ = result_.entry;
  const NamespaceAccounts& accounts_ = ledger_.AccountsOf(key_.ns);
  ClaimForecast claims_;
};

void Evaluator::Run() {
  if (write_.object.As<MemberPod>() != nullptr) return JudgePod();
  if (AwaitsNamespace()) return Wait();
  Validate();
  if (!admitted() || (write_.old && write_.old->SameContent(write_.object))) return;
  if (write_.object.As<Uncountable>() != nullptr) return CheckUncounted();
  if (key_.workload) CheckWidth();
  if (!admitted()) return;
  const Role role = write_.object.source.role();
  if (key_.workload) JudgeWorkload();
  if (role == Role::kClaim) JudgeClaim();
  if (role == Role::kQuota) JudgeQuota();
  if (ShapesBudgets(role)) JudgeBudgets();
  if (role == Role::kQuota || role == Role::kBudget) WarnOfPods();
  if (role == Role::kDeviceClass) result_.demand.shrinks = write_.old.has_value();  // its table may have a new context
  if (admitted()) CheckUncounted();
  if (!admitted()) return;

  result_.grows = result_.demand.Grows() || result_.allocates || !claims_.growth.empty();
  if (result_.grows) CheckGrowth();
  if (admitted() && !write_.dry_run && !result_.demand.covered) PlanHold();
}

void Evaluator::Validate() {
  std::vector<Problem> problems = write_.problems;
  const auto* workload = write_.object.As<Workload>();
  if (workload != nullptr && !Limited()) {
    // A template that cannot be priced is refused only where a quota is enforced.
    for (const Problem& problem : problems) {
      if (!problem.past_limit) result_.warnings.push_back(problem.ToString());
    }
    std::erase_if(problems, [](const Problem& problem) { return !problem.past_limit; });
  } else if (workload != nullptr) {
    const auto* before = write_.old ? write_.old->As<Workload>() : nullptr;
    if (!workload->unbounded.empty() && !IsGuarded(ledger_, entry_, write_.object) &&
        (before == nullptr || before->unbounded != workload->unbounded)) {
      problems.push_back({workload->unbounded, "must be set for an autoscaled workload in a namespace with a quota"});
    }
  }
  if (const auto* claim = write_.object.As<Claim>(); claim != nullptr && !write_.old) {
    if (auto problem = ledger_.catalog().inventory().CheckContexts(write_.object.source.cluster, *claim)) {
      problems.push_back(std::move(*problem));
      result_.may_clear = ledger_.releases().InNamespace("", now_);
    }
  }
  if (const auto* work = write_.object.As<Work>(); work != nullptr && !write_.old) {
    const auto beside = [&](const Object& other) {
      return other.As<Work>() != nullptr && other.ns == write_.object.ns;
    };
    if (std::ranges::count_if(entry_.stored, beside) >= kMaxWorksOnCluster) {
      problems.push_back({"", fmt::format("binding {} has {} Works on cluster {} already", work->entry,
                                          kMaxWorksOnCluster, work->cluster)});
    }
  }
  if (write_.object.As<Budget>() != nullptr) {
    if (auto problem = CheckParent(ledger_.budgets(), write_.object, old())) {
      problems.push_back(std::move(*problem));
      result_.may_clear = ledger_.releases().InNamespace("", now_);
    }
  }
  for (const Problem& problem : problems) Refuse(Outcome::kInvalid, problem.ToString());
}

void Evaluator::CheckWidth() {
  Extent before;
  for (const Object* version : entry_.Candidates()) before.Add(*version);
  Extent after = before;
  after.Add(write_.object);
  const bool work = write_.object.As<Work>() != nullptr;
  // Karmada writes the Works, so they are no part of their namespace's pace.
  result_.figures_added = work ? 0 : std::min(after.Total(), kMaxFiguresAdded);
  const size_t stored = std::ranges::count_if(entry_.stored, [](const Object& object) { return !object.As<Work>(); });
  if (after.Width() > kMaxWidth && after.Width() > before.Width()) {
    Refuse(Outcome::kInvalid,
           fmt::format("{} resource figures on each of {} clusters are more than the limit of {} in all", after.figures,
                       after.clusters, kMaxWidth));
  } else if (!work && after.Total() > kMaxFiguresAdded && after.templates + after.bindings > stored + 1) {
    Refuse(Outcome::kThrottled,
           "too many admitted writes to this wide object are still unconfirmed; try again shortly");
  }
}

// Karmada does not call the webhook for a Work whose override it cannot apply. So where an OverridePolicy selects the
// workload, a Work grows into another's room only once that one has shrunk.
void Evaluator::FindStuckWorks() {
  const auto* work = write_.object.As<Work>();
  if (write_.object.As<Binding>() != nullptr) result_.stuck = ledger_.stuck_works().Of(key_, true);
  if (work == nullptr) return;
  result_.stuck = ledger_.stuck_works().Of(key_, false);
  if (ledger_.catalog().Overrides(key_.ns, work->object)) {
    for (const Object& object : entry_.stored) {
      if (const auto* other = object.As<Work>()) result_.stuck.insert(other->cluster);
    }
  }
  result_.stuck.erase(work->cluster);
}

void Evaluator::JudgeWorkload() {
  const auto* workload = write_.object.As<Workload>();
  if (workload != nullptr && CoveredByOwner(*workload)) return;
  FindStuckWorks();
  result_.demand = WorkloadDemand(entry_, old(), write_.object, result_.stuck);
  if (workload == nullptr) return;
  claims_.total = ClaimsOf(*workload);
  claims_.growth = claims_.total;
  if (write_.old && write_.old->content) claims_.growth = claims_.growth.Beyond(ClaimsOf(*write_.old->As<Workload>()));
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

// One that is paid for is held too, or a burst of pods would all seem to be the first.
void Evaluator::JudgePod() {
  if (!policy_.has_members || !ledger_.ReviewsPods(key_.ns)) return;
  if (!policy_.knows_pods || entry_.pod_mode < PodMode::kReview) {
    result_.grows = result_.awaits_namespace = true;
    return Refuse(Outcome::kUnavailable,
                  fmt::format("fedquota does not know the pods of namespace {} on member {} yet; try again shortly",
                              key_.ns, write_.object.source.cluster));
  }
  result_.demand = PodDemand(entry_, write_.object);
  result_.grows = result_.demand.Grows();
  // A propagated workload was judged by its template, and has to be able to replace its pods.
  if (result_.grows && !write_.old && !PaysFor(entry_, write_.object.As<MemberPod>()->root)) CheckUncounted();
  if (result_.grows && admitted()) CheckGrowth();
  // No review announces that a pod has gone, and its replacement is usually quicker than the watch.
  result_.may_clear = !admitted();
  if (admitted() && !write_.dry_run) PlanHold();
}

void Evaluator::WarnOfPods() {
  const auto* quota = write_.object.As<QuotaSpec>();
  const PodMode asked =
      quota != nullptr ? quota->member_pods : write_.object.As<Budget>()->spec.member_pods.value_or(PodMode::kOff);
  if (asked == PodMode::kOff || policy_.has_members) return;
  result_.warnings.push_back(fmt::format(
      "{} has no effect, since fedquota runs with neither --member nor --discover-members", kMemberPodsAnnotation));
}

void Evaluator::JudgeClaim() {
  const Claim& claim = *write_.object.As<Claim>();
  const std::vector<Share> before = write_.old ? write_.old->As<Claim>()->shares : std::vector<Share>();
  result_.demand = ClaimDemand(entry_, old(), write_.object);
  result_.allocates = !claim.shares.empty() && claim.shares != before;
  result_.demand.shrinks |= claim.shares.size() < before.size();
}

void Evaluator::JudgeQuota() {
  const QuotaSpec& spec = *write_.object.As<QuotaSpec>();
  const QuotaSpec* before = write_.old ? write_.old->As<QuotaSpec>() : nullptr;
  const std::vector<Account> accounts = accounts_.Open(write_.object.name, spec, ledger_.budgets().flavors());
  WarnOfFlavors(*ledger_.budgets().flavors(), spec.overall, result_.warnings);
  for (const Account& account : accounts) {
    for (const Limit& limit : account.limits) {
      const Quantity used = account.confirmed[limit.resource];
      if (used <= limit.amount) continue;
      result_.warnings.push_back(limit.key + " is limited to " + FormatAmount(limit.key, limit.amount) +
                                 (account.cluster.empty() ? "" : " on cluster " + account.cluster) +
                                 ", below the current usage of " + FormatAmount(limit.key, used) +
                                 "; nothing is evicted");
    }
  }
  if (before != nullptr && before->assignments.empty() != spec.assignments.empty()) {
    const Account current = accounts_.Open(write_.object.name, *before, ledger_.budgets().flavors()).front();
    if (!unavailable_.empty()) {
      Refuse(Outcome::kUnavailable, unavailable_);
    } else if (!current.confirmed.empty() || !current.held.empty()) {
      result_.may_clear = ledger_.releases().InNamespace(key_.ns, now_);
      Refuse(Outcome::kInvalid, "spec.staticAssignments: cannot be switched on or off while the quota is in use");
    }
  }
  result_.demand.shrinks = before != nullptr;  // the new limit may be higher
}

void Evaluator::JudgeBudgets() {
  const Object& object = write_.object;
  const Budgets& budgets = ledger_.budgets();
  if (object.As<Budget>() != nullptr) result_.warnings = WarnOfBudget(budgets, object);
  if (object.As<Namespace>() != nullptr) {
    result_.warnings = WarnOfNamespace(budgets, object);
    size_t bytes = 0;
    for (const auto& [key, value] : object.As<Namespace>()->labels) bytes += key.size() + value.size();
    result_.demand.covered = bytes > kMaxHeldLabelBytes || !Reseats(budgets, object, old());
  }
  // Any of these can make room somewhere, but for a new namespace.
  result_.demand.shrinks = !result_.demand.covered && (write_.old || object.As<Namespace>() == nullptr);
}

// A member's namespace need not be on the control plane. An update waits only if it grows.
bool Evaluator::AwaitsNamespace() const {
  const Role role = write_.object.source.role();
  const bool charged = role == Role::kWorkload || role == Role::kBinding || role == Role::kClaim;
  return charged && (!write_.old || result_.grows) && write_.object.source.cluster.empty() && !policy_.audit &&
         !key_.ns.empty() && ledger_.budgets().Awaits(key_.ns);
}

void Evaluator::Wait() {
  result_.awaits_namespace = true;
  Refuse(Outcome::kUnavailable,
         fmt::format("fedquota has not seen namespace {} yet, so it does not know its Budgets; try again shortly",
                     key_.ns));
}

bool Evaluator::RoomIsComing() const {
  const PendingReleases& releases = ledger_.releases();
  if (releases.InNamespace(key_.ns, now_) || releases.InNamespace("", now_)) return true;

  return std::ranges::any_of(result_.shortfalls, &Shortfall::Shared) &&
         releases.InAnyNamespace([&](const std::string& ns) { return ledger_.budgets().ShareTree(key_.ns, ns); }, now_);
}

void Evaluator::Advise() {
  for (Shortfall& shortfall : result_.shortfalls) {
    if (result_.demand.starts_more) {
      shortfall.advice.emplace_back(
          "the member would add pods of the earlier version, or keeps a count of its own; let the rollout finish at "
          "the old count first");
    } else if (result_.demand.overlaps) {
      shortfall.advice.emplace_back(
          "it still has pods that are to be removed, moved or replaced; this Work follows once they are gone");
    }
    for (const Shortfall::Figures& figures : shortfall.exceeded) {
      if (!IsFlavorKey(figures.limit.resource)) continue;
      std::string advice = ledger_.budgets().flavors()->Advice(figures.limit.resource, result_.demand.wanted);
      if (!advice.empty()) shortfall.advice.push_back(std::move(advice));
    }
  }
}

bool Evaluator::RaisesPodCost() const {
  const auto* after = write_.object.As<Workload>();
  if (after == nullptr || (!write_.old && entry_.StoredContent<Binding>() == nullptr)) return false;
  const auto* before = write_.old ? write_.old->As<Workload>() : nullptr;
  if (before == nullptr || !after->divisible || before->most_running != after->most_running) return true;
  return !std::equal(before->sets.begin(), before->sets.end(), after->sets.begin(), after->sets.end(),
                     [](const PodSet& a, const PodSet& b) { return a.scope == b.scope && a.cost.Covers(b.cost); });
}

void Evaluator::CheckUncounted() {
  const auto* workload = write_.object.As<Workload>();
  result_.uncounted = FindUncounted(ledger_, key_, entry_, old(), write_.object, result_.demand);
  // Its owner's write was told.
  if (!result_.uncounted.empty() && workload != nullptr && CoveredByOwner(*workload)) result_.uncounted.clear();
  for (const Uncounted& uncounted : result_.uncounted) {
    if (uncounted.enforcement == Enforcement::kDeny) Refuse(Outcome::kInvalid);
    if (uncounted.enforcement == Enforcement::kAudit && admitted()) result_.outcome = Outcome::kAudited;
  }
}

void Evaluator::CheckGrowth() {
  if (!unavailable_.empty()) return Refuse(Outcome::kUnavailable, unavailable_);
  if (AwaitsNamespace()) return Wait();
  // The room that is held for unknown placements covers them at the present cost of a pod, but not at a higher one.
  const auto places_here = [&](const UnknownWrites& writes) {
    return !writes.only_pods && std::ranges::count(writes.namespaces, key_.ns) > 0;
  };
  if (!accounts_.unknown_writes().empty() && RaisesPodCost() &&
      std::ranges::any_of(ledger_.budgets().unknown_writes(), places_here)) {
    return Refuse(Outcome::kUnavailable, "fedquota has just replaced a leader that crashed; try again within a minute");
  }
  if (write_.waits) result_.demand.promise = {};
  if (!write_.waits && (!accounts_.quotas().empty() || ledger_.budgets().Selects(key_.ns))) {
    const Outcomes alone = entry_.holds.empty() ? Outcomes{entry_.charge} : Outcomes();
    const Outcomes& exposure = alone.empty() ? accounts_.ExposureOf(key_) : alone;
    result_.shortfalls = accounts_.Compare(exposure, result_.demand, claims_);
    ledger_.budgets().Compare(key_.ns, exposure, result_.demand, claims_, accounts_.unknown_writes(),
                              result_.shortfalls);
    if (write_.object.As<MemberPod>() != nullptr)
      std::erase_if(result_.shortfalls, [](const Shortfall& one) { return one.when_full.admits_pods; });
    Advise();
  }
  for (Shortfall& shortfall : result_.shortfalls) {
    if (write_.trial && (write_.wants_warning || shortfall.when_full.warns_of_dry_runs) &&
        shortfall.enforcement == Enforcement::kDeny)
      shortfall.enforcement = Enforcement::kWarn;
    if (shortfall.enforcement == Enforcement::kDeny) Refuse(Outcome::kDenied);
    if (shortfall.enforcement == Enforcement::kAudit && admitted()) result_.outcome = Outcome::kAudited;
  }
  if (!admitted()) {
    // The scheduler's claim for a new pod may come before the watch has shown that pod.
    const auto* claim = write_.object.As<Claim>();
    result_.may_clear = RoomIsComing() || (claim != nullptr && claim->for_extended_resources);
  } else if (result_.allocates) {
    CheckDevices();
  }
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
  result_.may_clear = refusal->reason == RefusalReason::kUnpublished || ledger_.releases().OfClaimsOn(cluster, now_);
  Refuse(Outcome::kDenied);
}

bool Evaluator::TooManyHolds() const {
  // A promise ends through writes to its own entry, so promises must not keep those out.
  const bool promised =
      std::any_of(entry_.holds.begin(), entry_.holds.end(), [](const Hold& hold) { return hold.landed; });
  const HoldSpace& space = ledger_.hold_space();
  const bool first = promised || write_.object.As<QuotaSpec>() != nullptr || write_.object.As<Budget>() != nullptr;
  return (!promised && space.CountIn(key_.ns) >= policy_.max_holds_per_namespace) ||
         (policy_.replicated && HoldSpace::HandedOver(key_, ledger_.HandsOver(key_.ns)) &&
          !space.WithinShare(key_.ns, first ? 4 : 2)) ||
         entry_.holds.size() >= kMaxHoldsPerEntry || entry_.Candidates().size() >= kMaxVersionsPerEntry;
}

void Evaluator::PlanHold() {
  // A second create of a quota's name fails, so its limits must not be enforced in the meantime.
  // Nothing announces that a namespace has gone, and its hold is brief.
  const Role role = write_.object.source.role();
  const bool doomed = !key_.workload && role != Role::kClaim && role != Role::kNamespace && !write_.old &&
                      !entry_.stored.empty() && !ledger_.releases().Of(write_.object);
  if (doomed || entry_.Decided(write_.object)) return;
  result_.wants_hold = !TooManyHolds();
  if (!result_.wants_hold && result_.grows && (result_.allocates || Limited())) {
    Refuse(Outcome::kThrottled,
           fmt::format(
               "too many admitted writes to this object or to namespace {} are still unconfirmed; try again shortly",
               key_.ns));
  }
}

// A pod that is resized is in its entry already, so only its growth is judged and held.
void KeepGrowthOfPod(Write& write) {
  MemberPod pod = *write.object.As<MemberPod>();
  pod.cost = AtMost(pod.cost, ByResource(pod.cost).Beyond(ByResource(write.old->As<MemberPod>()->cost)));
  write.object.content = std::make_shared<const Content>(std::move(pod));
}

// A refusal shows that a step which the entry was counting on will not be taken.
void NoteRefusal(Ledger& ledger, const Evaluation& evaluation, Instant now) {
  const Object& object = evaluation.write.object;
  if (const auto* work = object.As<Work>()) {
    ledger.EndLag(evaluation.key, work->cluster);
    ledger.stuck_works().Refuse(evaluation.key, *work, now);
  }
  // Two templates whose bindings both need more than they were promised would block each other.
  if (object.As<Binding>() != nullptr && evaluation.outcome == Outcome::kDenied) {
    ledger.DropHolds(evaluation.key, [](const Hold& hold) {
      return hold.landed && (hold.reserves || hold.object.As<Workload>() != nullptr);
    });
  }
}

}  // namespace

Evaluation Evaluate(const Ledger& ledger, Write write, const Policy& policy, const std::string& unavailable,
                    Instant now) {
  EntryKey key = KeyOf(write.object);
  Entry entry = ledger.Get(key);
  if (write.old && !write.follows_referent) ledger.Resolve(*write.old, entry);
  if (!write.follows_referent) ledger.Resolve(write.object, entry);
  if (write.old && write.old->As<MemberPod>() != nullptr) KeepGrowthOfPod(write);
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
    evaluation.awaits_namespace |=
        ledger.PodModeIsChanging(evaluation.key.ns) || ledger.releases().OfOwnersIn(evaluation.key.ns, now);
  return evaluation;
}

uint64_t Apply(Ledger& ledger, const Evaluation& evaluation, Instant now) {
  const Object& object = evaluation.write.object;
  if (evaluation.write.dry_run) return 0;
  if (!Admits(evaluation.outcome)) {
    if (evaluation.device_refusal)
      ledger.steering().NoteRefusal({object.ns, object.name}, *evaluation.device_refusal, now);
    if (evaluation.outcome == Outcome::kDenied || evaluation.outcome == Outcome::kInvalid)
      NoteRefusal(ledger, evaluation, now);
    return 0;
  }
  if (evaluation.demand.shrinks) ledger.releases().Expect(evaluation.key.ns, object, now);
  if (const auto* work = object.As<Work>()) ledger.stuck_works().Admit(evaluation.key, *work);
  if (!evaluation.wants_hold) return 0;
  Hold hold{0, object, evaluation.demand.promise, false, now};
  hold.for_works = evaluation.demand.for_works;
  const uint64_t id = ledger.AddHold(evaluation.key, evaluation.entry, std::move(hold));
  // It was given room beside those Works as they are, so that is how they count from now on.
  for (const std::string& cluster : evaluation.stuck) {
    if (evaluation.demand.overlaps) ledger.EndLag(evaluation.key, cluster);
  }
  return id;
}

}  // namespace fedquota::quota
