#pragma once

#include <prometheus/registry.h>

#include <functional>
#include <string>
#include <vector>

#include "controller/api.h"
#include "webhook/registration.h"

namespace fedquota::server {

// The names and addresses that a serving certificate needs for this registration, or what is wrong with it.
Result<std::vector<std::string>> HostsOf(const webhook::Registration& registration);

// Keeps the webhooks of each cluster's ValidatingWebhookConfiguration current, from construction to destruction.
//
// It never creates the configuration. An installer creates it empty, and deletes it to uninstall: so a replica that is
// still running cannot put it back, and needs no right to any other webhook.
class Registrar {
 public:
  struct Options {
    // The control plane uses its Service if it has one. Members use its URL.
    webhook::Registration registration;
    Duration delay;  // from being ready to the first write, so that traffic finds this replica by then
    std::function<bool()> ready;
    std::function<bool()> leading;
    std::function<std::string()> bundle;
  };

  Registrar(const controller::Clients& clients, prometheus::Registry& registry, const Options& options);

 private:
  std::vector<std::jthread> threads_;  // one a cluster, so that a dead member delays no other
};

// Deletes the configuration from every cluster that answers, and names those that did not.
Result<> Unregister(const controller::Clients& clients, const std::string& name);

}  // namespace fedquota::server
