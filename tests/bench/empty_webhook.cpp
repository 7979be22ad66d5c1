// The least that a webhook can do: fedquota's HTTPS server, with a handler that copies the uid and parses nothing.
// A GET tells how many reviews it has allowed.
//
//   empty_webhook PORT CERTIFICATE KEY

#include <unistd.h>

#include <atomic>
#include <iostream>

#include "webhook/server.h"

namespace webhook = fedquota::webhook;

int main(int argc, char** argv) try {
  if (argc != 4) throw std::invalid_argument("it needs a port, a certificate and a key");
  std::atomic<int> reviews = 0;
  const auto allow = [&](const std::shared_ptr<webhook::Exchange>& exchange) {
    if (exchange->request().method == "GET") return exchange->Reply({200, std::to_string(reviews)});
    ++reviews;
    // The request's uid is the first in a review.
    const std::string& body = exchange->request().body;
    const size_t uid = std::min(body.find(R"("uid":)"), body.size());
    exchange->Reply({200,
                     R"({"apiVersion":"admission.k8s.io/v1","kind":"AdmissionReview","response":{"allowed":true,)" +
                         body.substr(uid, body.find(',', uid) - uid) + "}}",
                     "application/json"});
  };
  webhook::Tls tls({argv[2], argv[3], ""});
  tls.Reload().value();
  const auto server = webhook::Server::Listen({{"127.0.0.1", argv[1]}, &tls, allow, nullptr, 3}).value();
  pause();
  return 0;
} catch (const std::exception& error) {
  std::cerr << "error: " << error.what() << '\n';
  return 1;
}
