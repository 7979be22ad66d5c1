#include "quota/ledger/admission.h"

#include <algorithm>

#include "base/text.h"
#include "quota/cost/placement.h"
#include "quota/model/resource_names.h"

namespace fedquota::quota {
namespace {

// Every version of a template is paired with every version of its binding, so their number is kept small.
constexpr size_t kMaxVersionsPerEntry = 48;
constexpr size_t kMaxHoldsPerEntry = 512;

// What one copy's pods cost, with at least one copy of a kind that goes by its status.
Amounts PodsOf(Workload workload) {
  workload.copies_per_cluster = 1;
  workload.finished = false;
  Amounts pods = ByResource(Placement(&workload, nullptr).Projected());
  pods.Set(ObjectCountName(workload.self.group, workload.self.kind), {});
  return pods;
}

bool Enforces(const Book& book) {
  return std::any_of(book.quotas().begin(), book.quotas().end(), [](const auto& quota) {
    const std::vector<Account>& accounts = quota.second.accounts;
    return std::any_of(accounts.begin(), accounts.end(),
                       [](const Account& one) { return one.enforcement == Enforcement::kDeny; });
  });
}

Object Scaled(Object object, Workload workload, int64_t replicas) {
  // The scale subresource of a kind with several components stands for its workers.
  const auto workers = std::find_if(workload.sets.begin(), workload.sets.end(), [](const PodSet& set) {
    return set.name == "Worker" || set.name == "taskmanager";
  });
  (workers != workload.sets.end() ? *workers : workload.sets.front()).replicas = replicas;
  object.content = std::make_shared<const Content>(std::move(workload));
  return object;
}

}  // namespace

Admission::Admission(State& state, Reliefs& reliefs, Conditions conditions, Write write)
    : state_(state),
      reliefs_(reliefs),
      conditions_(std::move(conditions)),
      write_(std::move(write)),
      key_(KeyOf(write_.object)),
      entry_(state.Get(key_)) {
  state_.Resolve(write_.object, entry_);
  if (write_.old) state_.Resolve(*write_.old, entry_);
}

Verdict Admission::Decide() {
  Validate();
  if (!verdict_.admitted() || (write_.old && write_.old->SameContent(write_.object))) return verdict_;
  const Role role = write_.object.source.role();
  if (role == Role::kWorkload || role == Role::kBinding) JudgeWorkload();
  if (role == Role::kClaim || role == Role::kClaimTemplate) JudgeClaim();
  if (role == Role::kQuota) JudgeQuota();
  if (role == Role::kDeviceClass) demand_.shrinks = write_.old.has_value();  // its table may have gained a context
  if (!verdict_.admitted()) return verdict_;

  verdict_.grows = demand_.Grows() || allocates_ || !claims_.growth.empty();
  if (verdict_.grows && !conditions_.unavailable.empty()) {
    Refuse(Outcome::kUnavailable, conditions_.unavailable);
  } else if (verdict_.grows && state_.BookOf(key_.ns).HasInheritance() && RaisesPodCost()) {
    // The inherited allowance covers unknown placements at the present cost of a pod, but not at a higher one.
    Refuse(Outcome::kUnavailable, "fedquota has just replaced a leader that crashed; try again within a minute");
  } else if (verdict_.grows) {
    CheckAccounts();
    if (allocates_ && verdict_.admitted()) CheckDevices();
  }
  if (verdict_.admitted() && !write_.dry_run) Record();
  return verdict_;
}

bool Admission::RaisesPodCost() const {
  const auto* after = write_.object.As<Workload>();
  if (after == nullptr || (!write_.old && entry_.StoredContent<Binding>() == nullptr)) return false;
  const auto* before = write_.old ? write_.old->As<Workload>() : nullptr;
  if (before == nullptr || !after->divisible || before->most_running != after->most_running) return true;
  return !std::equal(before->sets.begin(), before->sets.end(), after->sets.begin(), after->sets.end(),
                     [](const PodSet& a, const PodSet& b) { return a.scope == b.scope && a.cost.Covers(b.cost); });
}

Claimed Admission::Claims() const {
  Claimed claimed;
  const Role role = write_.object.source.role();
  const Book& book = state_.BookOf(key_.ns);
  const bool limited = !book.quotas().empty() && (verdict_.grows || !demand_.promise.empty());
  claimed.matters =
      verdict_.hold_id != 0 && (allocates_ || limited || role == Role::kQuota || role == Role::kDeviceClass);
  // A successor can stand in for an unknown write with an amount only if nothing else multiplies that amount.
  claimed.additive = role == Role::kBinding || (role == Role::kWorkload && !write_.old && entry_.stored.empty());
  claimed.additive &= verdict_.grows;
  if (!claimed.matters || !claimed.additive) return claimed;
  for (const Charge& charge : demand_.wanted) claimed.amounts.Raise(book.Limited(charge));
  return claimed;
}

// In audit mode nothing is refused; the refusal becomes a warning.
void Admission::Refuse(Outcome outcome, const std::string& message) {
  if (conditions_.audit) {
    verdict_.outcome = Outcome::kAudited;
    verdict_.warnings.push_back("audit mode, would be refused: " + message);
    return;
  }
  verdict_.outcome = outcome;
  verdict_.message += (verdict_.message.empty() ? "" : "; ") + message;
}

void Admission::Validate() {
  std::vector<Problem> problems = write_.problems;
  if (const auto* workload = write_.object.As<Workload>()) {
    // A template that cannot be priced is refused only where a quota is enforced.
    if (!Enforces(state_.BookOf(key_.ns))) {
      for (const Problem& problem : problems) verdict_.warnings.push_back(problem.ToString());
      return;
    }
    const auto* before = write_.old ? write_.old->As<Workload>() : nullptr;
    if (!workload->unbounded.empty() && (before == nullptr || before->unbounded != workload->unbounded)) {
      problems.push_back({workload->unbounded, "must be set for an autoscaled workload in a namespace with a quota"});
    }
  }
  if (const auto* claim = write_.object.As<Claim>(); claim != nullptr && !write_.old) {
    if (std::optional<Problem> problem = state_.inventory().CheckContexts(write_.object.source.cluster, *claim)) {
      problems.push_back(std::move(*problem));
      verdict_.may_clear = reliefs_.InNamespace("", conditions_.now);
    }
  }
  for (const Problem& problem : problems) Refuse(Outcome::kInvalid, problem.ToString());
}

void Admission::JudgeWorkload() {
  const auto* workload = write_.object.As<Workload>();
  if (workload != nullptr && CoveredByOwner(*workload)) return;
  demand_ = WorkloadDemand(entry_, old(), write_.object);
  if (workload == nullptr) return;
  claims_.total = ClaimsOf(*workload);
  claims_.growth = claims_.total;
  if (write_.old && write_.old->content) claims_.growth = claims_.growth.Beyond(ClaimsOf(*write_.old->As<Workload>()));
}

// An owner reference counts only if the owner exists with that uid and pays for at least as much. It earns no room:
// an object with a binding of its own is shipped beside its owner, so it is charged like any other.
bool Admission::CoveredByOwner(const Workload& workload) {
  const std::vector<const Object*> own = entry_.Candidates();
  const auto is_binding = [](const Object* object) { return object->As<Binding>() != nullptr; };
  if (workload.owner_uid.empty() || workload.owner == workload.self ||
      std::any_of(own.begin(), own.end(), is_binding)) {
    return false;
  }
  const Entry entry = state_.Get(WorkloadKey(key_.ns, workload.owner));
  const std::vector<const Object*> owners = entry.Candidates();
  return std::any_of(owners.begin(), owners.end(), [&](const Object* object) {
    const auto* owner = object->As<Workload>();
    return owner != nullptr && object->uid == workload.owner_uid && PodsOf(*owner).Covers(PodsOf(workload));
  });
}

// What the claims of all the workload's pods will cost.
Amounts Admission::ClaimsOf(Workload workload) {
  bool any = false;
  for (PodSet& set : workload.sets) {
    set.cost = {};
    for (const std::string& name : set.claim_templates) {
      const Entry entry = state_.Get(KeyOf(SourceOf(Role::kClaimTemplate), key_.ns, name));
      const std::vector<const Object*> versions = entry.Candidates();
      if (!versions.empty()) set.cost.Add(versions.front()->As<Claim>()->requested);
      any = true;
    }
  }
  if (!any) return {};
  Amounts claims = ByResource(ProjectedCharge(entry_, workload));
  claims.Set(ObjectCountName(workload.self.group, workload.self.kind), {});
  return claims;
}

void Admission::JudgeClaim() {
  if (write_.object.source.role() != Role::kClaim) return;
  const Claim& claim = *write_.object.As<Claim>();
  const std::vector<Share> before = write_.old ? write_.old->As<Claim>()->shares : std::vector<Share>();
  demand_ = ClaimDemand(entry_, old(), write_.object);
  allocates_ = !claim.shares.empty() && claim.shares != before;
  demand_.shrinks |= claim.shares.size() < before.size();
}

void Admission::JudgeQuota() {
  const QuotaSpec& spec = *write_.object.As<QuotaSpec>();
  const QuotaSpec* before = write_.old ? write_.old->As<QuotaSpec>() : nullptr;
  const Book& book = state_.BookOf(key_.ns);
  const std::vector<Account> accounts = book.Open(write_.object.name, spec);
  for (const Account& account : accounts) {
    for (const Limit& limit : account.limits) {
      const Quantity used = account.confirmed[limit.resource];
      if (used <= limit.amount) continue;
      verdict_.warnings.push_back(limit.key + " is limited to " + FormatAmount(limit.key, limit.amount) +
                                  (account.cluster.empty() ? "" : " on cluster " + account.cluster) +
                                  ", below the current usage of " + FormatAmount(limit.key, used) +
                                  "; nothing is evicted");
    }
  }
  if (before != nullptr && before->assignments.empty() != spec.assignments.empty()) {
    const Account current = book.Open(write_.object.name, *before).front();
    if (!conditions_.unavailable.empty()) {
      Refuse(Outcome::kUnavailable, conditions_.unavailable);
    } else if (!current.confirmed.empty() || !current.held.empty()) {
      verdict_.may_clear = reliefs_.InNamespace(key_.ns, conditions_.now);
      Refuse(Outcome::kInvalid, "spec.staticAssignments: cannot be switched on or off while the quota is in use");
    }
  }
  demand_.shrinks = before != nullptr;  // the new limit may be higher
}

void Admission::CheckAccounts() {
  for (const Excess& excess : state_.BookOf(key_.ns).Check(key_, entry_.charge, demand_, claims_)) {
    if (excess.enforcement == Enforcement::kWarn) {
      verdict_.warnings.push_back(excess.message);
      continue;
    }
    std::vector<std::string>& quotas = verdict_.exceeded_quotas;
    if (quotas.empty() || quotas.back() != excess.quota) quotas.push_back(excess.quota);
    if (excess.enforcement == Enforcement::kDeny) {
      Refuse(Outcome::kDenied, excess.message);
    } else {
      if (verdict_.admitted()) verdict_.outcome = Outcome::kAudited;
      verdict_.warnings.push_back("audit mode, would be refused: " + excess.message);
    }
  }
  if (!verdict_.admitted()) verdict_.may_clear = reliefs_.InNamespace(key_.ns, conditions_.now);
}

void Admission::CheckDevices() {
  const std::string& cluster = write_.object.source.cluster;
  const Holder holder{key_.ns, write_.object.name};
  const Claim& claim = *write_.object.As<Claim>();
  const bool steers = !write_.dry_run && !conditions_.audit;
  std::optional<DeviceRefusal>& refusal = verdict_.device_refusal;
  refusal = state_.inventory().Check(cluster, holder, claim);
  if (!refusal && steers)
    refusal = state_.steering().Check(cluster, holder, claim, state_.inventory(), conditions_.now);
  if (!refusal) return;
  if (steers) state_.steering().NoteRefusal(holder, *refusal, conditions_.now);
  verdict_.may_clear = refusal->reason == RefusalReason::kUnpublished || reliefs_.OfClaimsOn(cluster, conditions_.now);
  Refuse(Outcome::kDenied, refusal->message);
}

bool Admission::TooManyHolds() const {
  // A promise ends through writes to its own entry, so promises must not keep those out.
  const bool promised =
      std::any_of(entry_.holds.begin(), entry_.holds.end(), [](const Hold& hold) { return hold.landed; });
  return (!promised && state_.HoldsIn(key_.ns) >= conditions_.max_holds) || entry_.holds.size() >= kMaxHoldsPerEntry ||
         entry_.Candidates().size() >= kMaxVersionsPerEntry;
}

void Admission::Record() {
  if (demand_.shrinks) reliefs_.Expect(write_.object, conditions_.now);
  if (entry_.Decided(write_.object)) return;
  // A second create of a quota's name fails, so its limits must not be enforced in the meantime.
  const bool doomed = !key_.workload && write_.object.source.role() != Role::kClaim && !write_.old &&
                      !entry_.stored.empty() && !reliefs_.Of(write_.object);
  if (doomed) return;
  if (TooManyHolds()) {
    // Without an enforced quota or a device there is no room to protect.
    if (verdict_.grows && (allocates_ || Enforces(state_.BookOf(key_.ns)))) {
      Refuse(Outcome::kThrottled, "too many admitted writes to this object or to namespace " + key_.ns +
                                      " are still unconfirmed; try again shortly");
    }
    return;
  }
  verdict_.hold_id = state_.AddHold(key_, entry_, {0, write_.object, demand_.promise, false, conditions_.now});
}

std::optional<Write> WriteFor(const Scaling& scaling, const Entry& entry) {
  // If the watch is behind, the template is one of the versions admitted since. Take the dearest pods of them all.
  const Object* stored = entry.Stored(scaling.object.source);
  const bool current = stored != nullptr && stored->revision >= scaling.object.revision;
  std::optional<Workload> workload;
  for (const Object* version : current ? std::vector{stored} : entry.Candidates()) {
    const auto* next = version->As<Workload>();
    if (next == nullptr || version->source.group != scaling.object.source.group || next->sets.empty()) continue;
    Workload merged = *next;
    for (size_t i = 0; workload && i < std::min(merged.sets.size(), workload->sets.size()); ++i) {
      merged.sets[i].cost.Raise(workload->sets[i].cost);
    }
    workload = std::move(merged);
  }
  if (!workload) return std::nullopt;
  Write write{Scaled(scaling.object, *workload, scaling.to),
              Scaled(scaling.object, *workload, scaling.from),
              {},
              scaling.dry_run};
  // A component's count may come from elsewhere than the field that is scaled, so the stored one is the baseline.
  if (current && workload->sets.size() > 1) write.old->content = stored->content;
  return write;
}

}  // namespace fedquota::quota
