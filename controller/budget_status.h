#pragma once

#include <map>
#include <string>

#include "controller/api.h"
#include "controller/counters.h"
#include "service/fair_pool.h"

namespace fedquota::controller {

// Writes the status of the Budgets. One write to a tree changes what is free in all its Budgets, so a step writes only
// a few: first those that have more to tell than that, and of each sort those that have waited longest.
class BudgetStatusWriter {
 public:
  BudgetStatusWriter(kube::Client client, service::Service& service, Counters& counters)
      : client_(std::move(client)), service_(service), counters_(counters) {}

  void Step();

 private:
  // What is known of one Budget's stored status.
  struct Known {
    std::optional<quota::StatusMark::Own> right_but_for_free;  // at this mark
    std::optional<quota::StatusMark> right;
    std::optional<Instant> doubted_since;
  };
  // The Budgets whose status may be out of date, in the order of their turns. The flag says that only `free` may be.
  using Doubted = std::multimap<std::pair<bool, Instant>, std::string>;

  Doubted Doubt(const std::map<std::string, quota::StatusMark>& marks, Instant now);
  void Write(const quota::BudgetUsage& usage, const std::stop_token& stop);

  const kube::Client client_;
  service::Service& service_;
  Counters& counters_;
  std::optional<uint64_t> settled_at_;      // the ledger's count of changes when all were last up to date
  std::map<std::string, Known> known_;      // by name
  std::map<std::string, Instant> written_;  // of late
  Trouble trouble_{"write a Budget's status"};
  service::FairPool writes_{kApiThreads};
};

// `stored` has the times of the conditions that stay as they are.
Json BudgetStatusJson(const quota::BudgetStatus& status, const quota::BudgetStatus& stored);

}  // namespace fedquota::controller
