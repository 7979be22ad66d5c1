#include "controller/controller.h"

#include "controller/taint_rules.h"

namespace fedquota::controller {

using std::chrono::milliseconds;

Controller::Controller(const Clients& clients, service::Service& service, const Options& options)
    : mirrors_(clients, service, counters_, options.mirrors),
      denials_(clients.at(""), service, counters_),
      refused_works_(clients.at(""), service, counters_),
      expiry_(clients, service, counters_),
      status_(clients.at(""), service, counters_),
      budget_status_(clients.at(""), service, counters_),
      dispatcher_(clients.at(""), service, counters_) {
  if (options.election) {
    replica_calls_.emplace(clients.at(""), options.place, *options.election, service.leadership, counters_);
  }
  // These only hand work to their pools.
  workers_.push_back(Repeat(milliseconds(1000), [this](const std::stop_token& /*stop*/) { expiry_.Step(); }));
  workers_.push_back(Repeat(milliseconds(500), [this, options](const std::stop_token& /*stop*/) {
    if (options.write_status) status_.Step();
    // No other controller writes these.
    budget_status_.Step();
    denials_.Step();
    refused_works_.Step(Now());
  }));
  // Each has a thread, so that one slow server holds up nothing else.
  for (const auto& [cluster, client] : clients) {
    const auto rules = std::make_shared<TaintRules>(cluster, client, service, counters_);
    workers_.push_back(Repeat(milliseconds(200), [rules](const std::stop_token& stop) { rules->Step(stop); }));
  }
}

Controller::~Controller() {
  for (std::jthread& worker : workers_) worker.request_stop();
}

void Controller::Record(const quota::Object& object, const quota::Verdict& verdict) {
  denials_.Record(object, verdict);
  refused_works_.Record(object, verdict, Now());
}

void Controller::Retire() {
  if (replica_calls_) replica_calls_->Retire();
}

}  // namespace fedquota::controller
