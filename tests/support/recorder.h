#pragma once

#include <mutex>
#include <thread>

#include "tests/support/replica.h"
#include "webhook/server.h"

namespace fedquota::test {

// Stands between the API server and a replica, and writes down one namespace's reviews and watch events in the order in
// which they come. tests/quota/recordings_test.cpp replays the file, which has one of these on each line:
//
//   {"object": ..., "oldObject": ..., "allowed": true}   a review
//   {"object": ..., "type": "MODIFIED"}                  a watch event
//   {"cpu": 4}                                           what the members run, once all is settled
//   {"released": ["a", "b"], "takenBack": ["b"]}         what the queue has ordered so far, by the members' pods
//
// Namespaces, Budgets and PriorityClasses count as its own if their names begin with that of the namespace.
class Recorder {
 public:
  Recorder(const Cluster& cluster, const Replica& replica, std::string ns);

  int port() const { return server_->port(); }
  void Note(const Json& line);
  void Save(const std::string& path) const;

 private:
  bool Ours(const Json& object) const;
  void NoteReview(const Json& request, bool allowed);
  void NoteEvent(const Json& event);

  const std::string ns_;
  mutable std::mutex mutex_;  // guards the two below
  std::string lines_;
  std::map<std::string, Json> last_;  // the last event's object, by uid and without what changes in every event
  webhook::Tls tls_;
  std::unique_ptr<webhook::Server> server_;
  std::vector<std::jthread> followers_;
};

}  // namespace fedquota::test
