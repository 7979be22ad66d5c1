// The ledger's part in a change of leader.

#include <algorithm>

#include "quota/ledger/ledger.h"

namespace fedquota::quota {
namespace {

// A lost promise is not an overrun, since the binding is checked too. So only this many are handed over.
constexpr size_t kMaxPromisesHandedOver = 500;

int64_t Milliseconds(Duration duration) {
  return std::chrono::duration_cast<std::chrono::milliseconds>(duration).count();
}

}  // namespace

void Ledger::Inherit(const Handover& handover, Instant now) {
  for (const Position& position : handover.positions) Await(position.source, position.latest);
  const auto lock = turns_.Take();
  for (const auto& [hold, age_ms] : handover.holds) {
    Hold adopted = hold;
    adopted.since = now - std::chrono::milliseconds(age_ms);
    Adopt(std::move(adopted));
  }
  for (const auto& earlier : std::exchange(inheritance_, {})) state_->SetInheritance(earlier.first.ns, {});
  for (const Allowance& allowance : handover.allowances) {
    inheritance_.emplace_back(allowance, now - std::chrono::milliseconds(allowance.age_ms));
    ApplyInheritance(allowance.ns);
  }
  Flush();
}

void Ledger::ApplyInheritance(const std::string& ns) {
  Amounts amounts;
  for (const auto& [allowance, since] : inheritance_) {
    if (allowance.ns == ns) amounts.Add(allowance.amounts);
  }
  state_->SetInheritance(ns, amounts);
}

void Ledger::Await(const Source& source, const Revision& revision) {
  const auto lock = turns_.Take();
  const auto position = positions_.find(source.Id());
  if (position == positions_.end() || position->second.revision >= revision) return;
  Awaited& awaited = awaited_[source.Id()];
  awaited = {source, std::max(revision, awaited.revision)};
}

void Ledger::WillList(const Source& source) {
  const auto lock = turns_.Take();
  if (const auto awaited = awaited_.find(source.Id()); awaited != awaited_.end()) awaited->second.list_will_do = true;
}

std::vector<Source> Ledger::LaggingSources() const {
  std::vector<Source> lagging;
  for (const auto& [id, awaited] : awaited_) {
    const auto found = positions_.find(id);
    if (found == positions_.end()) continue;
    const Position& position = found->second;

    // A list goes by name, so until it ends only the watch before it says how far everything has been seen.
    const auto listing = listings_.find(id);
    const Revision& seen = listing != listings_.end() ? listing->second.watched() : position.revision;
    if (seen < awaited.revision) lagging.push_back(awaited.source);
  }
  return lagging;
}

std::vector<Source> Ledger::Lagging() {
  const auto lock = turns_.Take();
  std::vector<Source> lagging = LaggingSources();
  if (lagging.empty()) awaited_.clear();
  return lagging;
}

void Ledger::Lead() {
  const auto lock = turns_.Take();
  leading_ = true;
  for (const auto& book : state_->books()) state_->MarkChanged(book.first);
}

void Ledger::Follow() {
  const auto lock = turns_.Take();
  leading_ = false;
  allowances_.Withdraw();
}

std::pair<Handover, uint64_t> Ledger::PrepareHandover(Instant now) {
  const auto lock = turns_.Take();
  Handover handover;
  size_t promises = 0;
  for (const auto& [key, entry] : state_->open_entries()) {
    const bool limited = !state_->BookOf(key.ns).quotas().empty();
    if (key.workload && !limited) continue;
    for (const Hold& hold : entry.holds) {
      if (!hold.landed || ++promises <= kMaxPromisesHandedOver)
        handover.holds.emplace_back(hold, Milliseconds(now - hold.since));
    }
  }
  for (const auto& [id, position] : positions_) {
    Position& handed = handover.positions.emplace_back(position);
    // What the predecessor had seen still binds the successor, even if this replica never got there.
    if (awaited_.contains(id)) handed.latest = std::max(handed.latest, awaited_.at(id).revision);
  }
  handover.allowances = allowances_.Propose(*state_, now);
  for (const auto& [allowance, since] : inheritance_) {
    handover.allowances.emplace_back(allowance).age_ms = Milliseconds(now - since);
  }
  return {std::move(handover), allowances_.last_ticket()};
}

void Ledger::Published() {
  const auto lock = turns_.Take();
  allowances_.Published();
}

std::vector<Allowance> Ledger::LapsedInheritance(Instant now) const {
  const auto lock = turns_.Take();
  std::vector<Allowance> lapsed;
  for (const auto& [allowance, since] : inheritance_) {
    if (now - since >= options_.write_window) lapsed.push_back(allowance);
  }
  return lapsed;
}

void Ledger::DropInheritance(Instant lapsed_at) {
  const auto lock = turns_.Take();
  const auto before = inheritance_;
  std::erase_if(inheritance_,
                [&](const auto& inherited) { return lapsed_at - inherited.second >= options_.write_window; });
  for (const auto& inherited : before) ApplyInheritance(inherited.first.ns);
}

}  // namespace fedquota::quota
