#include "kube/following.h"

#include <mutex>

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

  // Connecting can run a credential plugin, so other requests go on with the old connections meanwhile.
  Result<> ReloadIfDue() {
    const std::unique_lock lock(reloading_, std::try_to_lock);
    if (!lock || Clock::now() < due_) return {};
    Result<> reloaded = load_().and_then([&](const Config& config) { return Use(config); });
    due_ = Clock::now() + interval_;
    return reloaded;
  }

 private:
  Result<> Use(const Config& config) {
    if (config == config_) return {};
    return Connect(config).map([&](std::shared_ptr<Transport> transport) {
      config_ = config;
      const std::lock_guard lock(mutex_);
      current_.swap(transport);
    });
  }

  std::shared_ptr<Transport> Current() {
    const std::lock_guard lock(mutex_);
    return current_;
  }

  const std::function<Result<Config>()> load_;
  const Duration interval_;
  std::mutex reloading_;  // guards the two below
  Clock::time_point due_;
  std::optional<Config> config_;
  std::mutex mutex_;  // guards current_
  std::shared_ptr<Transport> current_;
};

}  // namespace

Result<std::shared_ptr<Transport>> FollowConfig(std::function<Result<Config>()> load, Duration interval) {
  auto transport = std::make_shared<FollowingTransport>(std::move(load), interval);
  if (const Result<> loaded = transport->ReloadIfDue(); !loaded) return Failure(loaded.error());
  return transport;
}

}  // namespace fedquota::kube
