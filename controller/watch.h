#pragma once

#include <atomic>
#include <string>
#include <thread>
#include <vector>

#include "controller/api.h"
#include "controller/counters.h"
#include "kube/reflector.h"

namespace fedquota::controller {

struct WatchHealth {
  quota::Source source;
  bool up = false;
  uint64_t lists = 0;
  uint64_t events = 0;
  uint64_t errors = 0;
};

// One source's list and watch, on a thread of its own, into the ledger.
class Watch final : private kube::WatchSink {
 public:
  struct Options {
    quota::Source source;
    std::string fingerprint;
    // The server's revision a moment ago. A stored position beyond it means that etcd was restored.
    quota::Revision server_revision;
    std::chrono::seconds watch_timeout;
  };

  Watch(const kube::Client& client, quota::Ledger& ledger, Counters& counters, Options options);

  const Options& options() const { return options_; }
  // It has been listed, or has caught up from its stored position, or is not served.
  bool synced() const { return synced_; }
  bool absent() const { return absent_; }
  WatchHealth Health() const { return {options_.source, up_, lists_, events_, errors_}; }
  void RequestList() { wants_list_ = true; }
  // Compares the store with a list, on another thread so that the watch goes on, and lists again only if they differ.
  // One thread calls it.
  void RequestCheck();
  void RequestStop() { thread_.request_stop(); }

 private:
  void Run(const kube::Client& client);
  void Check(const kube::Client& client);
  kube::Result<> Read(std::string_view object, bool deleted, std::vector<quota::Event>& into);

  void WillList() override;
  void BeginList() override;
  kube::Result<> Listed(kube::Texts items) override;
  void EndList(const std::string& version) override;
  kube::Result<> Changed(kube::Change change, std::string_view object, const std::string& version) override;
  void Flush() override;
  void CaughtUp() override;
  void Absent() override;
  void Failed(const kube::Error& error) override;
  bool WantsList() override { return wants_list_; }

  const kube::Client client_;
  quota::Ledger& ledger_;
  Counters& counters_;
  const Options options_;
  const std::shared_ptr<const quota::Scripts> scripts_;

  // Only the watch's thread uses these.
  std::vector<quota::Event> batch_;
  quota::Revision batch_end_;
  Trouble trouble_;
  Instant complained_;

  std::atomic<bool> synced_ = false;
  std::atomic<bool> absent_ = false;
  std::atomic<bool> up_ = false;
  std::atomic<bool> wants_list_ = false;
  std::atomic<bool> checking_ = false;
  std::atomic<uint64_t> lists_ = 0;
  std::atomic<uint64_t> events_ = 0;
  std::atomic<uint64_t> errors_ = 0;
  std::jthread thread_;
  std::jthread checker_;
};

}  // namespace fedquota::controller
