#include "controller/controller.h"

#include "controller/expiry.h"
#include "controller/status_writer.h"
#include "controller/taint_rules.h"

namespace fedquota::controller {

using std::chrono::milliseconds;

Controller::Controller(const Clients& clients, quota::Ledger& ledger, const Options& options)
    : mirrors_(clients, ledger, counters_, options.mirrors), denials_(clients.at(""), ledger, counters_) {
  if (options.election) {
    leadership_ = std::make_unique<Leadership>(clients.at(""), *options.election, ledger, mirrors_, counters_);
  }
  const std::function<bool()> leading = [this] { return Leading(); };
  // Each has a thread, so that one slow server holds up nothing else.
  if (options.write_status) {
    workers_.push_back(Repeat(milliseconds(500), [writer = StatusWriter(clients.at(""), ledger, counters_, leading)](
                                                     const std::stop_token& stop) mutable { writer.Step(stop); }));
  }
  workers_.push_back(Repeat(milliseconds(1000), [expiry = Expiry(clients, ledger, counters_)](
                                                    const std::stop_token& stop) mutable { expiry.Step(stop); }));
  workers_.push_back(
      Repeat(milliseconds(500), [this](const std::stop_token& stop) { denials_.Step(Leading(), stop); }));
  for (const auto& [cluster, client] : clients) {
    workers_.push_back(
        Repeat(milliseconds(200), [rules = TaintRules(cluster, client, ledger, counters_),
                                   leading](const std::stop_token& stop) mutable { rules.Step(leading, stop); }));
  }
}

Controller::~Controller() {
  for (std::jthread& worker : workers_) worker.request_stop();
}

}  // namespace fedquota::controller
