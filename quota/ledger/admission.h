#pragma once

#include "quota/ledger/allowances.h"
#include "quota/ledger/reliefs.h"
#include "quota/ledger/state.h"
#include "quota/ledger/verdict.h"

namespace fedquota::quota {

// One write being judged. It checks every account that the write touches, and only then holds, so that a refusal by
// one account leaves nothing in another.
class Admission {
 public:
  struct Conditions {
    Instant now;
    std::string unavailable;  // why growth cannot be decided now, if it cannot
    bool audit = false;
    size_t max_holds = 0;
  };

  Admission(State& state, Reliefs& reliefs, Conditions conditions, Write write);

  Verdict Decide();
  // After Decide: what a successor must know of the write.
  Claimed Claims() const;

 private:
  const Object* old() const { return write_.old ? &*write_.old : nullptr; }
  void Validate();
  bool RaisesPodCost() const;
  void JudgeWorkload();
  void JudgeClaim();
  void JudgeQuota();
  bool CoveredByOwner(const Workload& workload);
  Amounts ClaimsOf(Workload workload);
  void CheckAccounts();
  void CheckDevices();
  void Refuse(Outcome outcome, const std::string& message);
  bool TooManyHolds() const;
  void Record();

  State& state_;
  Reliefs& reliefs_;
  const Conditions conditions_;
  Write write_;
  const EntryKey key_;
  const Entry entry_;
  Demand demand_;
  ClaimForecast claims_;
  bool allocates_ = false;
  Verdict verdict_;
};

// The write to a template that a scaling stands for, or nothing if the template is not known.
std::optional<Write> WriteFor(const Scaling& scaling, const Entry& entry);

}  // namespace fedquota::quota
