#pragma once

#include <functional>
#include <map>
#include <memory>
#include <random>
#include <string>
#include <utility>

#include "base/time.h"

namespace fedquota::test {

// Whether a process runs. Its tasks wait while it is paused, and end with it.
struct Life {
  std::string name;
  bool over = false;
  Instant paused_until{};
};

// Simulated time and chance: tasks run in the order of their times, and all else follows from the seed.
class Timeline {
 public:
  using Task = std::function<void()>;

  Timeline(unsigned seed, Instant& now) : random_(seed), now_(now) {}

  Instant now() const { return now_; }
  int Below(size_t bound) { return static_cast<int>(random_() % bound); }
  bool OneIn(size_t count) { return Below(count) == 0; }
  Duration UpTo(Duration most) { return most * Below(1001) / 1000; }

  // Without a life, it is the outside world's.
  void After(Duration delay, Task task, std::shared_ptr<const Life> life = nullptr) {
    tasks_.emplace(now_ + delay, Pending{std::move(task), std::move(life), false});
  }
  // The same for a step of a thread, which still has to unwind once its process is over.
  void ResumeAfter(Duration delay, Task task, std::shared_ptr<const Life> life) {
    tasks_.emplace(now_ + delay, Pending{std::move(task), std::move(life), true});
  }

  // The process on whose behalf the present task runs, or null.
  const std::shared_ptr<const Life>& life() const { return life_; }
  void As(std::shared_ptr<const Life> life, const Task& task) {
    std::swap(life, life_);
    task();
    life_ = std::move(life);
  }

  // From now on only threads run, until they have unwound.
  void End() { ended_ = true; }

  // Runs what is due within `time`, for as long as `go_on`, which is asked after each task, says so.
  void Run(Duration time, const std::function<bool()>& go_on) {
    const Instant end = now_ + time;
    while (!tasks_.empty() && tasks_.begin()->first <= end) {
      auto next = tasks_.extract(tasks_.begin());
      now_ = next.key();
      const Pending& pending = next.mapped();
      const Life* life = pending.life.get();
      if ((ended_ || (life != nullptr && life->over)) && !pending.unwinds) continue;
      if (life != nullptr && !life->over && life->paused_until > now_) {
        next.key() = life->paused_until + UpTo(std::chrono::milliseconds(20));
        tasks_.insert(std::move(next));
        continue;
      }
      As(pending.life, pending.task);
      if (!go_on()) return;
    }
    now_ = end;
  }

 private:
  struct Pending {
    Task task;
    std::shared_ptr<const Life> life;
    bool unwinds = false;
  };

  std::mt19937 random_;
  Instant& now_;
  std::multimap<Instant, Pending> tasks_;
  std::shared_ptr<const Life> life_;
  bool ended_ = false;
};

}  // namespace fedquota::test
