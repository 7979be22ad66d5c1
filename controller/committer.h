#pragma once

#include <atomic>
#include <condition_variable>
#include <functional>
#include <mutex>
#include <thread>
#include <vector>

#include "controller/counters.h"
#include "controller/journal.h"

namespace fedquota::controller {

// Stores the ledger's handover for one term of leadership. Answers that wait at the same time share one write.
class Committer {
 public:
  // Takes over a journal that this replica has claimed.
  Committer(kube::Client client, Journal journal, quota::Ledger& ledger, Counters& counters);

  // Calls `done` once a handover that covers `ticket` is stored, or could not be.
  void Commit(uint64_t ticket, std::function<void(bool stored)> done);
  // Stores a last handover, and ends. Returns whether it was stored.
  bool Finish();
  bool fenced() const { return fenced_; }

 private:
  void Run(const std::stop_token& stop);
  bool Publish(bool only_if_changed);

  const kube::Client client_;
  Journal journal_;
  quota::Ledger& ledger_;
  Counters& counters_;
  Trouble trouble_{"store unconfirmed writes for a successor, so growth is refused"};
  std::string published_;  // a summary of the last handover
  std::atomic<bool> fenced_ = false;

  std::mutex mutex_;  // guards the three below
  std::vector<std::pair<uint64_t, std::function<void(bool)>>> waiting_;
  uint64_t stored_ticket_ = 0;
  bool finished_ = false;
  std::condition_variable_any wake_;
  std::jthread thread_;
};

}  // namespace fedquota::controller
