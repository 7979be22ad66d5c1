#pragma once

#include <map>
#include <string>

#include "quota/consumer/consumer.h"
#include "quota/karmada/pods.h"
#include "quota/karmada/pricing.h"
#include "quota/karmada/runs.h"
#include "quota/karmada/stuck_works.h"

namespace fedquota::quota {

// Whether an entry's binding is not placed or has the queue's annotations, or its workload is labelled as preemptible,
// is suspended or has yet to start.
bool ConcernsQueue(const Entry& entry);

// As PodDemand, but a Work that does not count pays for no pod.
Demand CountedPodDemand(const Entry& entry, const Object& pod);

// What holds for every workload, whether Karmada places it or it is direct.
class WorkloadConsumer : public Consumer {
 public:
  Preemptibility PreemptibilityOf(const Entry& entry, const Object* write) const override;
  void Classify(const Entry& before, Entry& after, int64_t seconds) const override;
  std::optional<TimedRun> RunOf(const Entry& entry, const Object* write) const override {
    return quota::RunOf(entry, write);
  }
  std::optional<PastRun> LastRunOf(const Entry& entry) const override { return quota::LastRunOf(entry); }
  void SettlePromises(Entry& entry) const override { quota::SettlePromises(entry); }
};

// The consumer of a template with its binding, its Works and its pods on the members.
class KarmadaConsumer final : public WorkloadConsumer {
 public:
  Charge Confirmed(const Entry& entry) const override;
  Outcomes Exposed(const Entry& entry) const override;
  Demand Demanded(const Entry& entry, const Object* before, const Object& after) const override;
  Charge Unpaid(const Entry& entry) const override;
  bool ConcernsQueue(const Entry& entry) const override { return quota::ConcernsQueue(entry); }

  void Complete(Object& object, const Entry& entry) const override;
  void FollowChange(const Entry& before, Entry& after) const override;
  const Object* Leaving(const Entry& before, const Entry& after) const override;

  void Observe(const Object& object, const Entry& entry) override;
  void NoteAdmitted(const Object& write) override;
  bool NoteRefused(const Object& write, bool for_room, Entry& entry, Instant now) override;
  void NoteOverdue(const EntryKey& key, Entry& entry, Instant now) override;
  void Expire(Instant now) override { stuck_.Expire(now); }

 private:
  std::set<std::string> StuckBeside(const Entry& entry, const Object& write) const;

  StuckWorks stuck_;
  std::map<std::string, std::map<std::string, Override>> overrides_;  // by namespace and name
};

}  // namespace fedquota::quota
