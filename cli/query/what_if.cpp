#include "cli/query/what_if.h"

#include <nlohmann/json.hpp>

#include "base/text.h"
#include "controller/api.h"

namespace fedquota::cli {

using controller::Now;

std::string DescribeRoom(const Json& room) {
  const std::string component = TextAt(room, {"component"});
  return TextAt(room, {"fitting"}) + " of " + TextAt(room, {"wanted"}) + (component.empty() ? "" : " " + component) +
         " replicas would fit";
}

Json Room::ToJson() const { return {{"component", component}, {"fitting", fitting}, {"wanted", wanted}}; }

std::optional<Room> FindRoom(quota::Ledger& ledger, quota::Write write) {
  const auto* original = write.object.As<quota::Workload>();
  if (original == nullptr || original->sets.empty()) return std::nullopt;
  quota::Workload workload = *original;
  // Of equals, the last: managers are listed before their workers.
  quota::PodSet& set = *std::max_element(workload.sets.rbegin(), workload.sets.rend(),
                                         [](const auto& a, const auto& b) { return a.replicas < b.replicas; });
  Room room{workload.sets.size() > 1 ? set.name : "", 0, set.replicas};
  write.dry_run = true;
  const auto fits = [&](int64_t replicas) {
    set.replicas = replicas;
    write.object.content = std::make_shared<const quota::Content>(workload);
    return ledger.Reserve(write, Now()).outcome == quota::Outcome::kAdmitted;
  };
  if (!fits(0)) return std::nullopt;
  for (int64_t refused = room.wanted; refused - room.fitting > 1;) {
    const int64_t middle = room.fitting + (refused - room.fitting) / 2;
    (fits(middle) ? room.fitting : refused) = middle;
  }
  return room;
}

quota::Write WriteOf(quota::Ledger& ledger, quota::Object object) {
  const quota::Entry entry = ledger.EntryOf(quota::KeyOf(object));
  const quota::Object* stored = entry.Stored(object.source);
  object.uid = stored != nullptr ? stored->uid : "new " + object.source.kind + '/' + object.name;
  object.revision = stored != nullptr ? stored->revision : quota::Revision();
  return {std::move(object), stored != nullptr ? std::optional(*stored) : std::nullopt};
}

quota::Verdict Pretend(quota::Ledger& ledger, const quota::Write& write) {
  quota::Verdict verdict = ledger.Reserve(write, Now());
  if (!verdict.admitted()) return verdict;
  quota::Event stored{write.object};
  // Revisions order as numbers, so one more digit makes a later one.
  stored.object.revision.text += '1';
  ledger.Observe(stored.object.source, {&stored, 1}, stored.object.revision, Now());
  return verdict;
}

std::pair<std::string, std::vector<std::string>> ReasonAndWarnings(const quota::Verdict& verdict) {
  if (verdict.outcome == quota::Outcome::kAudited) return {Join(verdict.warnings, "; "), {}};
  return {verdict.message, verdict.warnings};
}

}  // namespace fedquota::cli
