#pragma once

#include <map>
#include <memory>
#include <optional>
#include <set>
#include <string>

#include "controller/api.h"
#include "kube/cluster_secrets.h"

namespace fedquota::controller {

// The members that the Secrets of one namespace on the hub name. Each Secret is tried on a thread of its own, so one
// that cannot be used delays no other. Only one thread may call this class.
class MemberSecrets {
 public:
  struct Options {
    std::string ns{};  // empty for none
    std::set<std::string> commands{};
  };

  struct Found {
    // By member. A member has no client until its cluster has answered, and then keeps the last credentials that
    // worked.
    std::map<std::string, kube::Client> clients;
    std::map<std::string, std::string> faults;  // of every member; empty if it has none
    std::map<std::string, std::string>
        aliases;  // names of clusters that are members under another name, with that name
    std::set<std::string> left_out;
  };

  explicit MemberSecrets(Options options);
  MemberSecrets(const MemberSecrets&) = delete;
  MemberSecrets& operator=(const MemberSecrets&) = delete;
  ~MemberSecrets();

  // `others` has the hub and the members that are known otherwise, which a Secret does not add again. The call waits
  // for answers for no longer than `patience`.
  kube::Result<Found> Refresh(const kube::Client& hub, const Clients& others, Duration patience);

  const Options& options() const { return options_; }

 private:
  class Credentials;
  class Attempt;

  struct Secret {
    std::string version;
    std::optional<kube::ClusterSecret> read{};
    std::unique_ptr<Attempt> attempt{};
    std::string fault{};
    bool wanted = true;
  };

  struct Member {
    std::string uid;
    std::shared_ptr<Credentials> credentials;
    kube::Client client;
  };

  kube::Result<> ReadSecrets(const kube::Client& hub, Found& found);
  void Try(const Clients& others, Duration patience);
  void Adopt(Secret& secret, std::set<std::string>& settled);

  const Options options_;
  std::map<std::string, Secret> secrets_;                   // by name
  std::map<std::string, std::unique_ptr<Attempt>> others_;  // by member
  std::map<std::string, Member> members_;                   // those that have answered
  std::map<std::string, std::string> former_;               // the uid behind each name, while that cluster is a member
};

}  // namespace fedquota::controller
