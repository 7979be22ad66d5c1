#pragma once

#include <condition_variable>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "kube/transport.h"
#include "tests/support/model_api.h"

namespace fedquota::test {

// A request, taken apart.
struct RestCall {
  RestCall(std::string cluster, kube::Request whole);

  // Empty if the query has none.
  std::string Parameter(const std::string& name) const;

  kube::Request request;
  quota::Source source;  // with no kind; its resource is empty for discovery
  std::string ns;
  std::string name;
  std::string query;
};

struct RestAnswer {
  int code = 200;
  std::string body;
  // For a write that is under review: the status code, or 0 while nothing has been stored.
  std::function<int()> outcome{};
};

RestAnswer ErrorAnswer(int code, const std::string& message);

// Serves a ModelApi as the Kubernetes REST API, as far as the controller uses that. It also keeps the objects that only
// the controller writes: the Lease, ConfigMaps and BudgetViews.
class RestApi {
 public:
  explicit RestApi(ModelApi& api);

  // Any call but a watch.
  RestAnswer Serve(const RestCall& call);
  // The lines of up to `most` events after `revision`, which is moved on.
  std::string EventsAfter(const quota::Source& source, int64_t& revision, int most) const;
  std::condition_variable_any& ChangesOf(const quota::Source& source) { return changes_[source.Id()]; }

  // Null if there is none.
  Json Own(const std::string& resource, const std::string& ns, const std::string& name) const;
  void DamageHandover();
  bool HandoverIsDamaged() const;

  // Has a write on a member reviewed and stored.
  std::function<void(const Flight&)> review;

 private:
  struct Snapshot {
    std::vector<std::string> items;
    int64_t revision = 0;
  };

  static RestAnswer Discover(const RestCall& call);
  std::vector<const Json*> Objects(const RestCall& call) const;
  RestAnswer List(const RestCall& call);
  RestAnswer Patch(const RestCall& call);
  RestAnswer WriteOwn(const RestCall& call);

  ModelApi& api_;
  std::map<std::string, std::map<std::string, Json>> own_;  // by resource, and by namespace and name
  int64_t own_writes_ = 0;
  std::map<int64_t, Snapshot> snapshots_;  // of the lists that are under way
  int64_t lists_ = 0;
  std::map<std::string, std::condition_variable_any> changes_;  // by source id
};

}  // namespace fedquota::test
