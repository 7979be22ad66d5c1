#pragma once

#include <exception>
#include <map>
#include <optional>
#include <span>

#include "base/calendar.h"
#include "quota/hours/timekeeper.h"
#include "quota/queue/queue.h"
#include "quota/replication/replication.h"
#include "service/fair_mutex.h"

namespace fedquota::service {

struct Options {
  bool audit = false;
  size_t max_holds_per_namespace = quota::AdmissionOptions().max_holds_per_namespace;
  // How long an admitted write can still land.
  Duration write_window = std::chrono::seconds(60);
  Duration promise_ttl = std::chrono::minutes(5);
  // Makes it one of several replicas.
  std::optional<quota::Candidate> election{};
  quota::QueueSettings queue{};
  bool has_members = true;                            // see quota::AdmissionOptions
  quota::PodMode member_pods = quota::PodMode::kOff;  // of a limit that does not say
  Duration epoch{};                                   // what makes an Instant a time since 1970, at the start
  quota::PodMode pods_without_karmada = quota::PodMode::kEnforce;  // member_pods on a hub that has no Karmada
};

// The parts of quota/, and the one lock that guards them. Only the faces of the Service use it.
class Core {
 public:
  // How many records a long job handles before it lets a review in.
  static constexpr size_t kStep = 8;
  // The same, for those that are only looked at.
  static constexpr size_t kScanStep = 128;

  Core(quota::Storage& storage, Options chosen, Instant now);

  // Runs `step` under the lock, and stores what it has changed as one batch.
  template <typename Step>
  auto Locked(Step step) {
    const Turn turn{*this, mutex_.Lock()};
    return step();
  }

  // The same, behind any review that waits.
  template <typename Step>
  auto AfterOthers(Step step) {
    const Turn turn{*this, mutex_.LockAfterOthers()};
    return step();
  }
  // The same until `step` says that it is done.
  template <typename Step>
  void InSteps(Step step) {
    while (!AfterOthers(std::ref(step))) continue;
  }
  // Works through the items in steps, a few items in each step.
  template <typename Item, typename Step>
  void InSteps(std::span<const Item> items, Step step) {
    InSteps([&] {
      const size_t count = std::min(kStep, items.size());
      step(items.first(count));
      items = items.subspan(count);
      return items.empty();
    });
  }

  // Visits the map or set that `get` gives in order, a few items a step. `visit` must not change it.
  template <typename Get, typename Visit>
  void ForEach(Get get, size_t per_step, Visit visit) {
    std::optional<typename std::remove_cvref_t<decltype(get())>::key_type> last;
    InSteps([&] {
      const auto& all = get();
      auto next = last ? all.upper_bound(*last) : all.begin();
      for (size_t seen = 0; next != all.end() && seen < per_step; ++seen) visit(*next++);
      if (next == all.end()) return true;
      if constexpr (requires { next->first; }) {
        last = std::prev(next)->first;
      } else {
        last = *std::prev(next);
      }
      return false;
    });
  }

  // The rest needs the lock.
  void Reload(Instant now);
  // Grants begin and end by this, so each decision is made after it.
  void SetTime(Instant now) { ledger.SetTime(calendar.SecondsAt(now)); }
  // Why growth on a cluster, in a namespace, cannot be decided now. Empty if it can.
  std::string Unavailable(const std::string& cluster, const std::string& ns, Instant now) const;

  bool HasMembers() const { return options.has_members || !has_karmada; }
  quota::PodMode DefaultPodMode() const { return has_karmada ? options.member_pods : options.pods_without_karmada; }
  // Any of `unlisted` that is still awaited, or else empty.
  std::string_view UnlistedMember(Instant now) const;
  // Evaluates by the options, and by whether growth can be decided at that time.
  quota::Judge JudgeAt(Instant now) const;

  const Options options;
  Calendar calendar{options.epoch};
  quota::Rows rows;
  quota::Ledger ledger;
  quota::Sources sources;
  quota::Queue queue;
  quota::Timekeeper timekeeper{ledger, std::chrono::seconds(5)};
  std::string without_hours = "has not read the hours that are spent yet";  // while the limits have no timesheet
  std::optional<quota::Replication> replication;
  std::shared_ptr<const quota::ServedResources> served;  // by the control plane; null until that is known
  bool has_karmada = true;                               // without it, the hub is a member itself
  // The members whose direct workloads are about to be listed for the first time, each with how long that is awaited.
  std::map<std::string, Instant> unlisted;

 private:
  struct Turn {
    Core& core;
    std::unique_lock<std::mutex> lock;
    const int exceptions = std::uncaught_exceptions();

    // Half of a change must not be stored. The replica then reads its store again, as after any failure of that.
    ~Turn() {
      if (std::uncaught_exceptions() > exceptions && core.rows.pending()) core.rows.Abandon();
      core.rows.Flush();
    }
  };

  FairMutex mutex_;
};

}  // namespace fedquota::service
