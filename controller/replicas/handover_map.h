#pragma once

#include <string>

#include "controller/api.h"

namespace fedquota::controller {

// The ConfigMap in which the leader keeps the handover. Every write is a compare-and-swap, so once a successor has
// claimed it, its predecessor can store nothing more: this, not the Lease, is the fence.
class HandoverMap {
 public:
  // The ConfigMap is named after the replicas' Lease.
  HandoverMap(std::string ns, const std::string& lease_name) : ns_(std::move(ns)), name_(lease_name + "-holds") {}

  std::string Name() const { return ns_ + '/' + name_; }
  // An absent ConfigMap is an empty handover with no owner.
  kube::Result<quota::StoredHandover> Read(const kube::Client& client) const;
  // Replaces `version`, or creates it. Returns the new version.
  kube::Result<std::string> Write(const kube::Client& client, const std::string& version, const std::string& owner,
                                  const quota::Handover& handover) const;

 private:
  const std::string ns_;
  const std::string name_;
};

// A handover as the ConfigMap holds it: deflated JSON in base64.
Result<std::string> PackHandover(const quota::Handover& handover);
Result<quota::Handover> UnpackHandover(const std::string& packed);

}  // namespace fedquota::controller
