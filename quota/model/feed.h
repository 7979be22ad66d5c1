#pragma once

#include <algorithm>
#include <memory>
#include <set>
#include <string>
#include <utility>
#include <vector>

#include "quota/model/entry_key.h"

namespace fedquota::quota {

// A reader's place in a topic: the keys that have changed since the reader last looked, each once.
template <typename Key>
class Cursor {
 public:
  bool empty() const { return unread_->empty(); }
  // The reader wants to look at a key for a reason of its own.
  void Add(const Key& key) { unread_->insert(key); }
  void Erase(const Key& key) { unread_->erase(key); }
  Key Next() { return std::move(unread_->extract(unread_->begin()).value()); }
  std::set<Key> Take() { return std::exchange(*unread_, {}); }

 private:
  template <typename>
  friend class Topic;
  std::shared_ptr<std::set<Key>> unread_ = std::make_shared<std::set<Key>>();
};

// A Topic reports one sort of change. A topic carries keys and no values, so a reader works from the present state, and
// a topic that nobody follows costs nothing.
template <typename Key>
class Topic {
 public:
  // The reader follows the topic for as long as it keeps the cursor.
  Cursor<Key> Follow() const {
    Cursor<Key> cursor;
    std::erase_if(readers_, [](const auto& reader) { return reader.expired(); });
    readers_.push_back(cursor.unread_);
    return cursor;
  }
  bool followed() const {
    return std::ranges::any_of(readers_, [](const auto& reader) { return !reader.expired(); });
  }
  void Publish(const Key& key) {
    for (const auto& reader : readers_) {
      if (const auto unread = reader.lock()) unread->insert(key);
    }
  }

 private:
  mutable std::vector<std::weak_ptr<std::set<Key>>> readers_;
};

// As a key, this stands for all namespaces or all Budgets.
inline const std::string kEverything;

// All that the ledger tells of its changes. Only the ledger and its limits publish.
struct Feed {
  Topic<std::string> usage;    // a namespace whose confirmed usage or whose quotas' status has changed
  Topic<std::string> use;      // a namespace whose pods have got or left a node, or have begun to be followed
  Topic<std::string> quotas;   // a namespace whose quotas have been edited
  Topic<std::string> budgets;  // a Budget whose own namespaces' confirmed usage or whose status has changed
  // A namespace that has come under other Budgets, or kEverything after a change of the trees, of what they count, or
  // of whether they have hours left.
  Topic<std::string> shapes;
  Topic<std::string> grants;    // a Grant that has changed
  Topic<std::string> freed;     // a namespace that may have gained room
  Topic<EntryKey> queue;        // an entry that concerns the queue, or did until now
  Topic<EntryKey> workloads;    // any workload's entry
  Topic<EntryKey> stranded;     // an entry with a copy that is to be deleted from an unready cluster
  Topic<std::string> holds;     // a namespace whose holds that protect a limit have changed
  Topic<uint64_t> ended_holds;  // by id
};

}  // namespace fedquota::quota
