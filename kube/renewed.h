#pragma once

#include <condition_variable>
#include <functional>
#include <memory>
#include <mutex>
#include <optional>
#include <stop_token>
#include <string>
#include <thread>

#include "base/contained.h"
#include "base/time.h"
#include "kube/error.h"

namespace fedquota::kube {

// A value that may be slow to get, such as a plugin's token or a name's addresses. It is fetched on a thread of its
// own, so a caller waits only while there is no usable value, and only for as long as it chooses. Any thread may call
// it.
template <typename T>
class Renewed {
 public:
  struct Fetched {
    T value;
    Duration renew_after;
    Duration usable_for;
  };
  // A Fetch may outlive this object, so it must own all that it uses.
  using Fetch = std::function<Result<Fetched>(const std::stop_token&)>;

  // `too_slow` is the error for a caller that gives up.
  Renewed(Fetch fetch, std::string too_slow) : fetch_(std::move(fetch)), too_slow_(std::move(too_slow)) {}
  Renewed(const Renewed&) = delete;
  Renewed& operator=(const Renewed&) = delete;
  ~Renewed() { ended_.request_stop(); }

  // If a fetch fails, the last value is used. With `refused`, this caller alone waits for a new one.
  Result<T> Get(Duration patience, const std::stop_token& stop, bool refused = false) {
    State& state = *state_;
    std::unique_lock lock(state.mutex);
    const Instant now = std::chrono::steady_clock::now();
    if (!state.fetching && (refused || !state.value || now >= state.renew_at)) Start();
    if (refused || !state.value || now >= state.usable_until)
      state.fetched.wait_for(lock, stop, patience, [&] { return !state.fetching; });
    if (state.value) return *state.value;
    return state.fetching ? Failure(too_slow_) : Failure(state.error);
  }

  // The value may have changed, so the next caller starts a fetch.
  void Outdate() {
    const std::lock_guard lock(state_->mutex);
    state_->renew_at = {};
  }

 private:
  static constexpr std::chrono::seconds kRetryInterval{5};

  struct State {
    std::mutex mutex;  // guards all below
    std::condition_variable_any fetched;
    bool fetching = false;
    std::optional<T> value;
    Error error;
    Instant renew_at;
    Instant usable_until;
  };

  // A name lookup cannot be cancelled, so nothing joins the thread.
  void Start() {
    std::thread([state = state_, fetch = fetch_, stop = ended_.get_token()] {
      Result<Fetched> result = Failure("an internal error");
      Contained("a renewal", [&] { result = fetch(stop); });
      const std::lock_guard lock(state->mutex);
      const Instant now = std::chrono::steady_clock::now();
      state->renew_at = now + (result ? result->renew_after : kRetryInterval);
      if (result) {
        state->value = std::move(result->value);
        state->usable_until = now + result->usable_for;
      } else {
        state->error = result.error();
      }
      state->fetching = false;
      state->fetched.notify_all();
    }).detach();
    state_->fetching = true;
  }

  const Fetch fetch_;
  const std::string too_slow_;
  const std::shared_ptr<State> state_ = std::make_shared<State>();
  std::stop_source ended_;
};

}  // namespace fedquota::kube
