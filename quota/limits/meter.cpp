#include "quota/limits/meter.h"

#include <algorithm>

namespace fedquota::quota {

namespace {

// Until a namespace's labels are stored, its usage is only held in the Budgets that those labels would bring it under.
void PassOn(const Membership& membership, Posting posting, const Amounts& gone, const Amounts& come) {
  const bool belongs = membership.labels_stored || !membership.node->terms.id.Shared();
  membership.node->Replace(belongs ? posting : Posting::kHeld, gone, come);
}

}  // namespace

Meter::Meter(const Terms& terms, bool stored, const Totals& totals) {
  std::vector<Tree::Key> keys;
  for (const KeyLimit& limit : terms.limits) keys.push_back({limit, limit.resource});
  JoinOwn(terms, std::move(keys), {nullptr, stored});
  scope_ = &own_.back().node.terms;
  Recount(terms.flavors, totals);
}

void Meter::Join(Membership membership) {
  memberships_.push_back(membership);
  PassOn(membership, Posting::kConfirmed, {}, confirmed_);
  PassOn(membership, Posting::kHeld, {}, held_);
}

void Meter::JoinOwn(Terms terms, std::vector<Tree::Key> keys, Membership membership) {
  auto& [tree, node] = own_.emplace_back();
  tree = {std::move(keys), &node};
  node.tree = &tree;
  node.enforcement = terms.enforcement;
  node.terms = std::move(terms);
  for (const Tree::Key& key : tree.keys) node.AddRoom(key.limit.amount, std::nullopt, std::nullopt);
  membership.node = &node;
  Join(membership);
}

void Meter::Leave() {
  for (const Membership& membership : memberships_) {
    PassOn(membership, Posting::kHeld, held_, {});
    PassOn(membership, Posting::kConfirmed, confirmed_, {});
  }
  Forget();
}

void Meter::Forget() {
  memberships_.clear();
  own_.clear();
}

Amounts Meter::Measure(const Charge& charge, Unplaced unplaced) const {
  if (charge.empty()) return {};
  return scope_ != nullptr ? scope_->Share(charge, unplaced) : flavors_->MeasureClassed(charge, unplaced);
}

Amounts Meter::Peak(const Outcomes& outcomes, Unplaced unplaced) const {
  Amounts peak;
  for (const Charge& charge : outcomes) {
    if (peak.empty()) {
      peak = Measure(charge, unplaced);
    } else {
      peak.Raise(Measure(charge, unplaced));
    }
  }
  return peak;
}

// The first outcome is the confirmed charge.
Amounts Meter::HeldBy(const Outcomes& exposure) const {
  return exposure.empty() ? Amounts() : Peak(exposure).Beyond(Measure(exposure.front()));
}

bool Meter::Replace(Posting posting, const Amounts& gone, const Amounts& come) {
  if (gone == come) return true;
  for (const Membership& membership : memberships_) PassOn(membership, posting, gone, come);
  Amounts& figures = posting == Posting::kConfirmed ? confirmed_ : held_;
  const bool covered = figures.Subtract(gone);
  figures.Add(come);
  return covered;
}

bool Meter::Post(const Charge& before, const Charge& after) {
  return Replace(Posting::kConfirmed, Measure(before), Measure(after));
}

bool Meter::Expose(const Outcomes& before, const Outcomes& after) {
  return Replace(Posting::kHeld, HeldBy(before), HeldBy(after));
}

void Meter::Recount(std::shared_ptr<const Flavors> flavors, const Totals& totals) {
  flavors_ = std::move(flavors);
  if (scope_ != nullptr) scope_->flavors = flavors_;
  Amounts held;
  for (const auto& [key, exposure] : totals.exposures) held.Add(HeldBy(exposure));
  Replace(Posting::kConfirmed, Amounts(confirmed_), Measure(totals.confirmed));
  Replace(Posting::kHeld, Amounts(held_), held);
}

void Meter::Compare(const Outcomes& exposure, const Demand& demand, std::vector<Shortfall>& shortfalls) const {
  const Amounts wanted = Peak(demand.wanted);
  const Amounts granted = Peak(demand.granted, Unplaced::kLeftOut);
  const Amounts turning = Peak(demand.turns_firm);
  const Amounts counted = Peak(exposure);
  const Amounts confirmed = Measure(exposure.front());
  // Claims that are only foreseen have neither a cluster nor a scope.
  const bool counts_claims = scope_ == nullptr || (scope_->id.cluster.empty() && scope_->selector.empty());
  for (const Membership& membership : memberships_) {
    const std::vector<Tree::Key>& keys = membership.node->tree->keys;
    for (size_t key = 0; key < keys.size(); ++key) {
      const std::string& name = membership.node->Measured(key);
      // Taking a workload back does not count on its claims' going, so those are firm.
      const Quantity claimed = counts_claims ? demand.claims.growth[keys[key].measured] : Quantity();
      const Quantity asked = keys[key].firm() ? std::max(wanted[name], turning[name]) : wanted[name];
      if (asked.IsZero() && claimed.IsZero()) continue;
      const Quantity held = counted[name].Beyond(confirmed[name]);
      KeyRequest request{counted[name], held, granted[name], asked.Beyond(granted[name]),
                         std::min(granted[name].Beyond(confirmed[name]), held)};
      if (!claimed.IsZero()) {
        const Quantity in_use = (confirmed_[name] + held_[name]).Beyond(request.counted) + request.granted;
        request.requested = std::max(claimed, demand.claims.total[keys[key].measured].Beyond(in_use));
      }
      membership.node->Compare(key, request, shortfalls);
    }
  }
}

}  // namespace fedquota::quota
