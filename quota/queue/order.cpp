#include "quota/queue/order.h"

#include <algorithm>

namespace fedquota::quota {
bool Queues(const Ledger& ledger, const std::string& ns) {
  return std::ranges::any_of(ledger.limits().TermsOf(ns), [](const Terms* terms) {
    return terms->when_full.queues && terms->enforcement == Enforcement::kDeny;
  });
}

bool Preempts(const Ledger& ledger, const std::string& ns) {
  return std::ranges::any_of(ledger.limits().BudgetsOf(ns),
                             [](const Node* node) { return node->tree->reclaims && node->tree->Denies(); });
}

bool Queues(const Ledger& ledger, const Ticket& ticket) {
  return Queues(ledger, ticket.ns()) || (ticket.taken_back() && Preempts(ledger, ticket.ns()));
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

std::string CohortOf(const Ledger& ledger, const std::string& ns) {
  const Node* line = LineOf(ledger, ns);
  return line != nullptr ? line->tree->root->terms.id.ToString() : ns;
}

Amounts NeedOf(const Ledger& ledger, const Ticket& ticket) {
  return ledger.limits().flavors()->Measure(ticket.need, Unplaced::kCounted);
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

bool Blocks(const Ledger& ledger, const SavedRoom& saved, const Ticket& ticket) {
  if (saved.key == ticket.rank.key) return false;
  const Amounts need = NeedOf(ledger, ticket);
  const Contender contender = ContenderOf(ledger, ticket);
  const bool apart = contender.fits_nominal && contender.line != LineOf(ledger, saved.key.ns) &&
                     !(saved.reclaimed && ticket.taken_back());
  return std::ranges::any_of(saved.shortfalls, [&](const Shortfall& shortfall) {
    const LimitId& id = shortfall.id;
    const Node* node = id.Shared() && apart ? nullptr : ledger.limits().Find(ticket.ns(), id);
    if (node == nullptr) return false;
    // A scoped quota counts only some pods.
    const Amounts share = !id.OfBudget() && id.cluster.empty() ? node->terms.Share(ticket.need) : need;
    return std::ranges::any_of(
        shortfall.exceeded, [&](const Shortfall::Figures& figures) { return !share[figures.limit.resource].IsZero(); });
  });
}

}  // namespace fedquota::quota
