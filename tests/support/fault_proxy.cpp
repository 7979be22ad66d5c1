#include "tests/support/fault_proxy.h"

#include <fmt/format.h>

#include "tests/support/waiting.h"

namespace fedquota::test {

FaultProxy::FaultProxy(const Cluster& cluster)
    : relay_({cluster.port()}, {cluster.certificate(), cluster.key(), std::bind_front(&FaultProxy::Pass, this)}) {
  dir_.Write("kubeconfig", cluster.KubeconfigText("", relay_.port()));
}

void FaultProxy::Add(const std::string& pattern, int status) {
  const std::lock_guard lock(mutex_);
  faults_.emplace_back(pattern, status);
}

void FaultProxy::Heal() {
  const std::lock_guard lock(mutex_);
  faults_.clear();
}

std::optional<int> FaultProxy::FaultFor(const std::string& line) const {
  const std::lock_guard lock(mutex_);
  for (const auto& [pattern, status] : faults_) {
    if (std::regex_search(line, pattern)) return status;
  }
  return std::nullopt;
}

bool FaultProxy::Pass(const std::string& bytes, const Socket& caller, const std::stop_token& stop) {
  const std::string line = bytes.substr(0, bytes.find('\r'));
  if (line.ends_with(" HTTP/1.1")) std::this_thread::sleep_for(delay_.load());
  const std::optional<int> status = line.ends_with(" HTTP/1.1") ? FaultFor(line) : std::nullopt;
  if (!status) return true;
  ++struck_;
  if (*status != kNoAnswer && *status != kHeadersOnly) {
    caller.Send(fmt::format("HTTP/1.1 {} Fault\r\nConnection: close\r\nContent-Length: 5\r\n\r\nfault", *status));
    // To close with a body unread would reset the connection before the caller has read the answer.
    while (!caller.Receive().empty()) continue;
    return false;
  }
  if (*status == kHeadersOnly) caller.Send("HTTP/1.1 200 OK\r\nTransfer-Encoding: chunked\r\n\r\n");
  while (FaultFor(line) && !stop.stop_requested()) std::this_thread::sleep_for(20ms);
  return *status == kNoAnswer;
}

}  // namespace fedquota::test
