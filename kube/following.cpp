#include "kube/following.h"

#include <atomic>
#include <mutex>
#include <thread>

#include "base/contained.h"

namespace fedquota::kube {
namespace {

using Clock = std::chrono::steady_clock;

class FollowingTransport final : public Transport {
 public:
  FollowingTransport(std::function<Result<Config>()> load, Duration interval)
      : load_(std::move(load)), interval_(interval) {}

  Result<std::unique_ptr<Stream>> Open(const Request& request, const std::stop_token& stop) override {
    (void)ReloadIfDue();
    return Current()->Open(request, stop);
  }

  Result<> ReloadIfDue() {
    const std::unique_lock lock(reloading_, std::try_to_lock);
    if (!lock || Clock::now() < due_) return {};
    Result<> reloaded = load_().and_then([&](const Config& config) { return Use(config); });
    due_ = Clock::now() + interval_;
    return reloaded;
  }

 private:
  // Connecting can run a credential plugin, so requests go on with the old connections meanwhile.
  Result<> Use(const Config& config) {
    if (connecting_ || config == config_) return {};
    if (!config.exec || !config_) return Switch(config);
    connecting_ = true;
    connector_ = std::jthread([this, config] {
      Contained("a change of the kubeconfig", [&] { (void)Switch(config); });
      connecting_ = false;
    });
    return {};
  }

  Result<> Switch(const Config& config) {
    return Connect(config).map([&](std::shared_ptr<Transport> transport) {
      const std::lock_guard lock(mutex_);
      config_ = config;
      current_.swap(transport);
    });
  }

  std::shared_ptr<Transport> Current() {
    const std::lock_guard lock(mutex_);
    return current_;
  }

  const std::function<Result<Config>()> load_;
  const Duration interval_;
  std::mutex reloading_;  // guards due_ and connector_, and config_ unless connecting_ is set
  Clock::time_point due_;
  std::optional<Config> config_;
  std::atomic<bool> connecting_ = false;
  std::mutex mutex_;  // guards current_
  std::shared_ptr<Transport> current_;
  std::jthread connector_;
};

}  // namespace

Result<std::shared_ptr<Transport>> FollowConfig(std::function<Result<Config>()> load, Duration interval) {
  auto transport = std::make_shared<FollowingTransport>(std::move(load), interval);
  if (const Result<> loaded = transport->ReloadIfDue(); !loaded) return Failure(loaded.error());
  return transport;
}

}  // namespace fedquota::kube
