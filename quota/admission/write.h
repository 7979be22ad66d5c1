#pragma once

#include <optional>
#include <vector>

#include "quota/consumer/entry.h"

namespace fedquota::quota {

// A create or an update, as admission sees it.
struct Write {
  Object object;  // for an update, its revision is the one that it replaces
  std::optional<Object> old;
  // Only the problems that the old version did not have are listed, so that a new rule never blocks an edit of
  // something else.
  std::vector<Problem> problems{};
  bool dry_run = false;
  // `trial` means that the caller asked for the dry run, and `wants_warning` that the object then asks for a warning.
  bool trial = false;
  bool wants_warning = false;
  // The object is a template that will wait in the queue, so it needs no room and is promised none.
  bool waits = false;
  // What the review would still wait for, and then judge the write again. Each includes those before it.
  enum class Patience { kNone, kForReading, kForRoom } patience = Patience::kNone;
  // No caller makes this write. It shows what an edit of the object that a template refers to would do to the template.
  bool follows_referent = false;
  // For the placement of a waiting workload: what overrides or members are known to add to it.
  Charge surcharge{};
  bool of_queue = false;  // no caller makes this write. It shows what the release of a waiting workload would do
  int64_t pass = 0;       // the number of the pass that the create of a direct workload says it has

  // Whether the write gives a direct workload an owner, after which only its pods count.
  bool GivesOwner() const { return object.direct() != nullptr && !object.As<Workload>()->owner_uid.empty(); }
};

// A write to the `scale` subresource, which shows nothing but the counts.
struct Scaling {
  Object object;  // the template's identity and revision, without content
  int64_t from = 0;
  int64_t to = 0;
  bool dry_run = false;
};

// The write to a template that a scaling stands for, or nothing if the template is not known.
std::optional<Write> WriteFor(const Scaling& scaling, const Entry& entry);

// The greatest count that `fits`, from one that does up to one that does not.
template <typename Fits>
int64_t MostThatFit(int64_t fitting, int64_t refused, Fits fits) {
  while (refused - fitting > 1) {
    const int64_t middle = fitting + (refused - fitting) / 2;
    (fits(middle) ? fitting : refused) = middle;
  }
  return fitting;
}

}  // namespace fedquota::quota
