#include "quota/admission/validate.h"

#include <fmt/format.h>

#include <algorithm>

#include "quota/admission/uncounted.h"
#include "quota/cost/placement.h"
#include "quota/cost/workload.h"

namespace fedquota::quota {

namespace {

// Karmada makes one. Each override of the name leaves another behind.
constexpr int kMaxWorksOnCluster = 4;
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

}  // namespace

Validation Validate(const Ledger& ledger, const Write& write, const EntryKey& key, const Entry& entry) {
  Validation found{write.problems};
  const auto* workload = write.object.As<Workload>();
  if (workload != nullptr && !ledger.limits().Denies(key.ns)) {
    // A template that cannot be priced is refused only where a limit is enforced.
    for (const Problem& problem : found.problems) {
      if (!problem.past_limit) found.warnings.push_back(problem.ToString());
    }
    std::erase_if(found.problems, [](const Problem& problem) { return !problem.past_limit; });
  } else if (workload != nullptr) {
    const auto* before = write.old ? write.old->As<Workload>() : nullptr;
    if (!workload->unbounded.empty() && !IsGuarded(ledger, entry, write.object) &&
        (before == nullptr || before->unbounded != workload->unbounded)) {
      found.problems.push_back(
          {workload->unbounded, "must be set for an autoscaled workload in a namespace with a quota"});
    }
  }
  if (write.old) return found;
  if (const auto* claim = write.object.As<Claim>()) {
    if (auto problem = ledger.catalog().inventory().CheckContexts(write.object.source.cluster, *claim)) {
      found.problems.push_back(std::move(*problem));
      found.may_clear = true;
    }
  }
  if (const auto* work = write.object.As<Work>()) {
    const auto beside = [&](const Object& other) { return other.IsPart() && other.ns == write.object.ns; };
    if (std::ranges::count_if(entry.stored, beside) >= kMaxWorksOnCluster) {
      found.problems.push_back({"", fmt::format("binding {} has {} Works on cluster {} already", work->entry,
                                                kMaxWorksOnCluster, work->cluster)});
    }
  }
  return found;
}

Width WidthOf(const Object& write, const Entry& entry) {
  Extent before;
  for (const Object* version : entry.Candidates()) before.Add(*version);
  Extent after = before;
  after.Add(write);
  Width width;
  if (after.Width() > kMaxWidth && after.Width() > before.Width()) {
    width.too_wide = fmt::format("{} resource figures on each of {} clusters are more than the limit of {} in all",
                                 after.figures, after.clusters, kMaxWidth);
  }
  // Karmada writes the Works, so they are no part of their namespace's pace.
  if (write.IsPart()) return width;
  const size_t stored = std::ranges::count(entry.stored, false, &Object::IsPart);
  width.figures_added = std::min(after.Total(), kMaxFiguresAdded);
  width.too_many_versions = after.Total() > kMaxFiguresAdded && after.templates + after.bindings > stored + 1;
  return width;
}

}  // namespace fedquota::quota
