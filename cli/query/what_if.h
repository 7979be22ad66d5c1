#pragma once

#include <optional>
#include <string>

#include "quota/admission/verdict.h"
#include "quota/limits/budget_usage.h"
#include "quota/storage/memory_storage.h"

namespace fedquota::cli {

// The most replicas of one component that would be admitted.
struct Room {
  std::string component;  // empty if the workload has only one
  int64_t fitting = 0;
  int64_t wanted = 0;

  Json ToJson() const;
};

// "2 of 3 replicas would fit", from the JSON of a Room.
std::string DescribeRoom(const Json& room);

// A ledger in memory that is asked what would happen. It has only the holds that Pretend leaves.
class WhatIf {
 public:
  // Its time is the present.
  WhatIf();
  // This tag makes a WhatIf that has the same objects as `other` and admits everything.
  struct Unlimited {};
  WhatIf(const WhatIf& other, Unlimited /*tag*/);

  void Put(const quota::Object& object);
  // Call it after the last Put of a quota, a Budget or a namespace.
  void FollowPodModes();
  void SetGuarded(const quota::Guarded& guarded) { ledger_.SetGuarded(guarded); }
  // The write that applying an object would be: an update if the ledger has it, and else a create.
  quota::Write WriteOf(quota::Object object) const;
  quota::Evaluation Evaluate(const quota::Write& write) const;
  // If the write is admitted, shows it to the ledger as stored.
  void Pretend(const quota::Evaluation& evaluation);
  // The same for an object, from start to end.
  void Pretend(const quota::Object& object) { Pretend(Evaluate(WriteOf(object))); }
  // For a refused template, tries fewer replicas of its most numerous component. Nothing means that no count fits.
  std::optional<Room> FindRoom(quota::Write write) const;

  quota::Entry EntryOf(const quota::EntryKey& key) const { return ledger_.Get(key); }
  const quota::Scripts& scripts() const { return *ledger_.catalog().scripts(); }
  std::vector<quota::QuotaUsage> Usage() const;
  // With each bound that Budgets put on these namespaces. One that several can draw on has no namespace.
  std::vector<quota::QuotaUsage> UsageAndBounds(const std::set<std::string>& namespaces) const;
  const quota::Ledger& ledger() const { return ledger_; }
  const quota::Limits& limits() const { return ledger_.limits(); }
  // Takes the Budgets' stored status for the usage of the namespaces that it does not have.
  void TrustBudgetStatus() { ledger_.SetUnseen(limits().stored_budgets().Unseen()); }
  // The same for what a quota's stored status counts beyond the objects that it has.
  void TrustQuotaStatus() {
    trusts_quotas_ = true;
    ledger_.TrustQuotaStatus();
  }
  // Call it after the Clusters, and before any Work or pod.
  void WriteOff() { ledger_.WriteOff(SIZE_MAX); }
  std::vector<quota::DeviceState> Devices() const;

 private:
  quota::AdmissionOptions policy_{.max_holds_per_namespace = SIZE_MAX};
  bool trusts_quotas_ = false;
  quota::MemoryStorage storage_;
  // Judging the workloads that refer to an object holds their room for a moment.
  mutable quota::Rows rows_{storage_};
  mutable quota::Ledger ledger_{rows_, quota::AllConsumers, {}};
};

// Why a write was not admitted outright, and the warnings that are not part of that.
std::pair<std::string, std::vector<std::string>> ReasonAndWarnings(const quota::Verdict& verdict);

}  // namespace fedquota::cli
