#pragma once

#include <map>
#include <mutex>
#include <string>

#include "controller/api.h"
#include "controller/counters.h"
#include "service/fair_pool.h"

namespace fedquota::controller {

// Counts denials and uncounted writes for each quota, and reports them as Events on it. Each quota has one Event for
// each reason, updated at most every 10 s. Step writes a few at most, so no burst of denials turns into a burst of
// writes, and it takes namespaces in turn, so each gets its Event.
class Denials {
 public:
  enum class Reason { kDenied, kAudited, kUncounted };
  struct Key {
    std::string ns;  // empty for a Budget
    std::string quota;
    Reason reason = Reason::kDenied;

    bool operator<(const Key& other) const {
      return std::tie(ns, quota, reason) < std::tie(other.ns, other.quota, other.reason);
    }
  };

  Denials(kube::Client client, service::Service& service, Counters& counters)
      : client_(std::move(client)), service_(service), counters_(counters) {}

  // Any thread may call these two. Neither waits for the API.
  void Record(const quota::Object& object, const quota::Verdict& verdict);
  std::map<Key, uint64_t> Counts() const;

  void Step();

 private:
  struct Series {
    uint64_t count = 0;
    uint64_t reported = 0;
    std::string message;
    Instant next_write;
  };

  kube::Result<> Write(const Key& key, const std::string& uid, const Series& series, const std::stop_token& stop) const;
  void Report(const Key& key, const std::string& uid, const std::stop_token& stop);

  const kube::Client client_;
  service::Service& service_;
  Counters& counters_;
  const std::string suffix_ = std::to_string(std::random_device{}());  // keeps each process's Events apart
  Trouble trouble_{"write an Event"};
  mutable std::mutex mutex_;  // guards series_
  std::map<Key, Series> series_;
  std::string last_served_;  // namespace
  service::FairPool writes_{kApiThreads};
};

}  // namespace fedquota::controller
