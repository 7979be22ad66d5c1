#pragma once

#include <map>
#include <mutex>
#include <string>

#include "controller/api.h"
#include "controller/counters.h"

namespace fedquota::controller {

// Counts denials for each quota, and reports them as Events on it. Each quota has one Event for each reason, updated at
// most every 10 s, and Step writes a few at most, so no burst of denials turns into a burst of writes.
class Denials {
 public:
  struct Key {
    std::string ns;
    std::string quota;
    bool audited = false;

    bool operator<(const Key& other) const {
      return std::tie(ns, quota, audited) < std::tie(other.ns, other.quota, other.audited);
    }
  };

  Denials(kube::Client client, quota::Ledger& ledger, Counters& counters)
      : client_(std::move(client)), ledger_(ledger), counters_(counters) {}

  // Any thread may call these two. Neither waits for the API.
  void Record(const quota::Object& object, const quota::Verdict& verdict);
  std::map<Key, uint64_t> Counts() const;

  void Step(bool leading, const std::stop_token& stop);

 private:
  struct Series {
    uint64_t count = 0;
    uint64_t reported = 0;
    std::string message;
    Instant written;
  };

  kube::Result<> Write(const Key& key, const std::string& uid, const Series& series, const std::stop_token& stop) const;

  const kube::Client client_;
  quota::Ledger& ledger_;
  Counters& counters_;
  const std::string suffix_ = std::to_string(std::random_device{}());  // keeps each process's Events apart
  Trouble trouble_{"write an Event"};
  mutable std::mutex mutex_;  // guards series_
  std::map<Key, Series> series_;
};

}  // namespace fedquota::controller
