#pragma once

#include <optional>
#include <string>

#include "controller/api.h"

namespace fedquota::controller {

// The ConfigMap in which the leader keeps what a successor needs. Every write is a compare-and-swap, so once a
// successor has claimed it, its predecessor can store nothing more: this, not the Lease, is the fence.
class Journal {
 public:
  struct Stored {
    std::string owner;
    quota::Handover handover;
  };

  Journal(std::string ns, std::string name, std::string identity)
      : ns_(std::move(ns)), name_(std::move(name)), identity_(std::move(identity)) {}

  // An absent ConfigMap is an empty handover with no owner.
  kube::Result<Stored> Read(const kube::Client& client);
  // Replaces what was last read or written. A 409 means that another replica owns it now.
  kube::Result<> Write(const kube::Client& client, const quota::Handover& handover);

 private:
  kube::Result<> Put(const kube::Client& client, const std::string& packed);

  const std::string ns_;
  const std::string name_;
  const std::string identity_;
  std::string version_;
};

// A handover as the ConfigMap holds it: deflated JSON in base64.
kube::Result<std::string> PackHandover(const quota::Handover& handover);
kube::Result<quota::Handover> UnpackHandover(const std::string& packed);

}  // namespace fedquota::controller
