#pragma once

#include <memory>
#include <optional>
#include <thread>
#include <vector>

#include "controller/denials.h"
#include "controller/leadership.h"
#include "controller/mirrors.h"

namespace fedquota::controller {

struct Options {
  Mirrors::Options mirrors;
  std::optional<kube::Lease::Options> election;  // without it, this is the only replica
  bool write_status = true;
};

// Everything that talks to API servers on the ledger's behalf. It runs from construction to destruction.
class Controller {
 public:
  Controller(const Clients& clients, quota::Ledger& ledger, const Options& options);
  Controller(const Controller&) = delete;
  Controller& operator=(const Controller&) = delete;
  ~Controller();

  bool Leading() const { return !leadership_ || leadership_->Current().self; }
  // Null without an election.
  Leadership* leadership() const { return leadership_.get(); }
  Denials& denials() { return denials_; }
  const Denials& denials() const { return denials_; }
  const Mirrors& mirrors() const { return mirrors_; }
  const Counters& counters() const { return counters_; }

 private:
  Counters counters_;
  Mirrors mirrors_;
  Denials denials_;
  std::unique_ptr<Leadership> leadership_;
  std::vector<std::jthread> workers_;
};

}  // namespace fedquota::controller
