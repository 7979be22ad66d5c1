#pragma once

#include <mutex>
#include <thread>

#include "tests/support/cluster.h"
#include "webhook/server.h"

namespace fedquota::test {

// Stands between the API servers and the replicas, and writes down one namespace's reviews and watch events in the
// order in which they come. tests/quota/recordings_test.cpp replays the file, which has one of these on each line:
//
//   {"object": ..., "oldObject": ..., "allowed": true}   a review
//   {"object": ..., "type": "MODIFIED"}                  a watch event
//   {"cpu": 4}                                           what the members run, once all is settled
//   {"released": ["a", "b"], "takenBack": ["b"]}         what the queue has ordered so far, by the members' pods
//
// Namespaces, Budgets, Flavors and PriorityClasses count as its own if their names begin with that of the namespace.
// The Clusters are written down as they are at the beginning. Mutating reviews and those of members are passed on, and
// not written down.
class Recorder {
 public:
  // The recorder serves the pair in `secret`, and passes each request to `webhook_port` with its path and query.
  Recorder(const Cluster& cluster, const Json& secret, int webhook_port);

  int port() const { return server_->port(); }
  // Drops what it has, and goes on with this namespace.
  void Begin(const std::string& ns);
  void Note(const Json& line);
  void Save(const std::string& path) const;

 private:
  webhook::Response Forward(const webhook::Request& request);
  bool Ours(const Json& object) const;
  void NoteReview(const Json& request, bool allowed);
  void NoteEvent(const Json& event);

  const Cluster& cluster_;
  const int webhook_port_;
  mutable std::mutex mutex_;  // guards the three below
  std::string ns_;
  std::string lines_;
  std::map<std::string, Json> last_;  // the last event's object, by uid and without what changes in every event
  TempDir dir_;
  webhook::Tls tls_;
  std::unique_ptr<webhook::Server> server_;
  std::vector<std::jthread> followers_;
};

}  // namespace fedquota::test
