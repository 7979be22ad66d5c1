#include "quota/queue/order.h"

#include <algorithm>

namespace fedquota::quota {
bool Queues(const Ledger& ledger, const std::string& ns) {
  return std::ranges::any_of(ledger.limits().TermsOf(ns), [](const Terms* terms) {
    return terms->when_full.queues && terms->enforcement == Enforcement::kDeny;
  });
}

bool Queues(const Ledger& ledger, const Ticket& ticket) {
  if (ticket.direct() != nullptr && !ledger.ReviewsPods(ticket.ns())) return false;
  const bool stopped = ticket.direct() != nullptr ? ticket.spec().Parked() : ticket.spec().Stopped() && !ticket.runs;
  return stopped || Queues(ledger, ticket.ns()) || (ticket.taken_back && ledger.limits().TakesBack(ticket.ns()));
}

bool AllPreemptible(const Ledger& ledger, const std::string& ns) {
  return (ledger.limits().flavors()->measures_firm() || ledger.limits().has_hours()) &&
         std::ranges::any_of(ledger.limits().BudgetsOf(ns), [](const Node* node) {
           return node->terms.preemptible && (node->tree->reclaims || node->terms.ends_for_hours);
         });
}

Timing TimingOf(const Ledger& ledger, const std::string& ns) {
  constexpr int64_t kUsualStartTimeout = 1800;
  Timing timing{std::nullopt, 0};
  for (const Terms* terms : ledger.limits().TermsOf(ns)) {
    const std::optional<int64_t> timeout = terms->timing.start_timeout;
    if (timeout && (timing.start_timeout.value_or(0) == 0 || (*timeout > 0 && timeout < timing.start_timeout)))
      timing.start_timeout = timeout;
    timing.min_run_time = std::max(timing.min_run_time, terms->timing.min_run_time);
  }
  if (!timing.start_timeout) timing.start_timeout = kUsualStartTimeout;
  timing.max_run_time = ledger.limits().MaxRunTimeOf(ns);
  return timing;
}

const Node* LineOf(const Ledger& ledger, const std::string& ns) {
  const Node* line = nullptr;
  for (const Membership& membership : ledger.limits().MembershipsOf(ns)) {
    const Node& node = *membership.node;
    if (!membership.limit_stored || !node.terms.id.Shared() || !node.tree->Denies()) continue;
    if (line == nullptr || (node.terms.when_full.queues && !line->terms.when_full.queues)) line = &node;
  }
  return line;
}

std::string LineNameOf(const Ledger& ledger, const std::string& ns) {
  const Node* line = LineOf(ledger, ns);
  return line != nullptr ? line->terms.id.ToString() : ns;
}

std::string CohortOf(const Ledger& ledger, const std::string& ns) {
  const Node* line = LineOf(ledger, ns);
  return line != nullptr ? line->tree->root->terms.id.ToString() : ns;
}

Amounts MeasureOf(const Ledger& ledger, const Ticket& ticket, const Charge& charge) {
  return ledger.limits().flavors()->MeasureClassed(Classed(charge, ticket.preemptibility), Unplaced::kCounted);
}

Amounts NeedOf(const Ledger& ledger, const Ticket& ticket) {
  return MeasureOf(ledger, ticket, ticket.need).Beyond(MeasureOf(ledger, ticket, ticket.has));
}

Contender ContenderOf(const Ledger& ledger, const Ticket& ticket) {
  const Node* line = LineOf(ledger, ticket.ns());
  return {ticket.rank, line, line != nullptr && line->FitsNominal(NeedOf(ledger, ticket))};
}

bool GoesBefore(const Contender& a, const Contender& b) {
  if (a.line == b.line || a.line == nullptr || b.line == nullptr || a.line->tree != b.line->tree)
    return a.rank < b.rank;
  if (a.rank.reclaims != b.rank.reclaims) return a.rank.reclaims;
  if (a.fits_nominal != b.fits_nominal) return a.fits_nominal;
  if (a.fits_nominal) return a.rank < b.rank;
  // The two branches where they part. A Budget's own namespaces are no branch of it, and borrow nothing from it.
  const Node* x = a.line;
  const Node* y = b.line;
  while (x->depth > y->depth && x->parent != y) x = x->parent;
  while (y->depth > x->depth && y->parent != x) y = y->parent;
  while (x->depth == y->depth && x->parent != y->parent) {
    x = x->parent;
    y = y->parent;
  }
  const double mine = x->depth < y->depth ? 0 : x->BorrowedShare();
  const double theirs = y->depth < x->depth ? 0 : y->BorrowedShare();
  return mine != theirs ? mine < theirs : a.rank < b.rank;
}

}  // namespace fedquota::quota
