#pragma once

#include <map>
#include <mutex>
#include <vector>

#include "controller/counters.h"
#include "controller/hours/hour_logs.h"
#include "controller/members/members.h"
#include "controller/watch/pod_tracer.h"

namespace fedquota::controller {

// Keeps the leader's hours in the API, as one HourLog for each day. Every write is a compare-and-swap, and each log
// says up to when it is complete. So whichever replica writes next, no second is booked twice.
class Bookkeeper {
 public:
  Bookkeeper(const Members& members, service::Service& service, Counters& counters, PodTracer& tracer);

  // Any thread may call these two. Store does not wait for the next write to be due.
  void Step(const std::stop_token& stop);
  void Store(const std::stop_token& stop);

 private:
  kube::Result<> Open(const kube::Client& client);
  void FillGaps(const std::stop_token& stop);
  kube::Result<std::vector<quota::Object>> EndedPods(const std::string& member, const kube::Client& client,
                                                     int64_t since);
  kube::Result<> WriteChanges(const kube::Client& client);
  kube::Result<> Write(const kube::Client& client, int64_t day, Json spec);

  const Members& members_;
  service::Service& service_;
  Counters& counters_;
  PodTracer& tracer_;
  const std::string writer_;
  FailureLog failures_{"keep the hours that Budgets have spent"};
  FailureLog pod_failures_{"list the pods that ended while no replica counted hours"};

  std::mutex mutex_;  // guards all below, and is held during calls
  bool open_ = false;
  std::map<int64_t, std::string> versions_;
  std::vector<int64_t> unstored_;  // days, in order
  // By how much this replica's clock is ahead of the API server's.
  std::chrono::seconds skew_{};
  uint64_t writes_ = 0;
  size_t last_size_ = 0;
  Instant last_write_;
  Instant next_try_;
  std::optional<Instant> gap_found_;
};

}  // namespace fedquota::controller
