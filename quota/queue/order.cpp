#include "quota/queue/order.h"

#include <algorithm>

namespace fedquota::quota {
namespace {

using Node = BudgetForest::Node;

// The greatest part of its tree's room that it has borrowed, of any resource.
double BorrowedShare(const Node& node) {
  double share = 0;
  for (size_t i = 0; i < node.cells.size(); ++i) {
    const double borrowed = node.cells[i].counted.usage.Beyond(node.cells[i].total).ToDouble();
    if (borrowed > 0) share = std::max(share, borrowed / std::max(node.tree->root->cells[i].total.ToDouble(), 1.0));
  }
  return share / static_cast<double>(node.spec().weight);
}

bool IsUnder(const Node* node, const std::string& account) {
  while (node != nullptr && node->terms.quota != account) node = node->parent;
  return node != nullptr;
}

}  // namespace

bool Queues(const Ledger& ledger, const std::string& ns) {
  const auto queues = [](const Node* node) {
    return node->spec().queues && node->terms.enforcement == Enforcement::kDeny;
  };
  return ledger.AccountsOf(ns).Queues() || std::ranges::any_of(ledger.budgets().NodesOf(ns), queues);
}

bool Queues(const Ledger& ledger, const Ticket& ticket) {
  const auto reclaims = [](const Node* node) { return node->tree->reclaims && node->tree->Limits(); };
  return Queues(ledger, ticket.ns()) ||
         (ticket.taken_back() && std::ranges::any_of(ledger.budgets().NodesOf(ticket.ns()), reclaims));
}

const Node* LineOf(const Ledger& ledger, const std::string& ns) {
  if (!ledger.budgets().Selects(ns)) return nullptr;
  const Node* line = nullptr;
  for (const BudgetForest::Seat& seat : ledger.budgets().stored().SeatsOf(ns)) {
    if (seat.node->tree->Limits() && (line == nullptr || (seat.node->spec().queues && !line->spec().queues)))
      line = seat.node;
  }
  return line;
}

std::string FieldOf(const Ledger& ledger, const std::string& ns) {
  const Node* line = LineOf(ledger, ns);
  return line != nullptr ? line->tree->root->terms.quota : ns;
}

Quantity OwnUsage(const Node& node, size_t index) {
  Quantity own = node.cells[index].counted.subtree;
  for (const Node* child : node.children) own = own.Beyond(child->cells[index].counted.subtree);
  return own;
}

Contender ContenderOf(const Ledger& ledger, const Ticket& ticket) {
  const Node* line = LineOf(ledger, ticket.ns());
  if (line == nullptr) return {ticket.rank};
  const Amounts need = ledger.budgets().flavors()->Measure(ticket.need, Unplaced::kCounted);
  bool fits = true;
  for (size_t i = 0; i < line->cells.size(); ++i) {
    const BudgetForest::Cell& cell = line->cells[i];
    const Quantity more = need[line->tree->keys[i].measured];
    fits &= more.IsZero() || (line->children.empty() ? cell.counted.usage : OwnUsage(*line, i)) + more <= cell.nominal;
  }
  return {ticket.rank, line, fits};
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
  const double mine = x->depth < y->depth ? 0 : BorrowedShare(*x);
  const double theirs = y->depth < x->depth ? 0 : BorrowedShare(*y);
  return mine != theirs ? mine < theirs : a.rank < b.rank;
}

bool Blocks(const Ledger& ledger, const Saving& saving, const Ticket& ticket) {
  if (saving.key == ticket.rank.key) return false;
  const Amounts need = ledger.budgets().flavors()->Measure(ticket.need, Unplaced::kCounted);
  const Contender contender = ContenderOf(ledger, ticket);
  const bool apart = contender.fits_nominal && contender.line != LineOf(ledger, saving.key.ns) &&
                     !(saving.reclaimed && ticket.taken_back());
  return std::ranges::any_of(saving.shortfalls, [&](const Shortfall& shortfall) {
    const auto under = [&](const Node* node) { return IsUnder(node, shortfall.quota); };
    if (shortfall.Shared() ? apart || std::ranges::none_of(ledger.budgets().NodesOf(ticket.ns()), under)
                           : saving.key.ns != ticket.ns())
      return false;
    const auto& quotas = ledger.AccountsOf(ticket.ns()).quotas();
    const auto quota = quotas.find(shortfall.quota);
    // A scoped quota counts only some pods.
    const Amounts share =
        quota != quotas.end() && shortfall.cluster.empty() ? quota->second.accounts.front().Share(ticket.need) : need;
    return std::ranges::any_of(
        shortfall.exceeded, [&](const Shortfall::Figures& figures) { return !share[figures.limit.resource].IsZero(); });
  });
}

}  // namespace fedquota::quota
