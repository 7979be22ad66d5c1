#include "tests/simulation/threads.h"

#include <dlfcn.h>
#include <pthread.h>
#include <semaphore.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <cerrno>
#include <cstdio>
#include <cstdlib>
#include <deque>
#include <optional>
#include <unordered_map>

namespace fedquota::test {
namespace {

struct Thread {
  void* (*start)(void*) = nullptr;
  void* argument = nullptr;
  std::shared_ptr<const Life> life;
  sem_t turn{};
  uint64_t waits = 0;  // tells a wake-up for the present wait from one for an earlier wait
  bool notified = false;
  bool ended = false;
};

struct Scheduler {
  Timeline& timeline;
  sem_t turn{};  // of the thread that runs the timeline
  std::shared_ptr<Thread> running{};
  std::unordered_map<pthread_t, std::shared_ptr<Thread>> threads{};
  std::unordered_map<const void*, std::deque<std::shared_ptr<Thread>>> waiters{};
  size_t unended = 0;
};

Scheduler* scheduler = nullptr;

void AwaitTurn(sem_t& turn) {
  while (sem_wait(&turn) != 0) continue;
}

void ResumeAfter(Duration delay, const std::shared_ptr<Thread>& thread) {
  const auto resume = [thread, wait = thread->waits] {
    if (thread->waits != wait) return;
    ++thread->waits;
    scheduler->running = thread;
    sem_post(&thread->turn);
    AwaitTurn(scheduler->turn);
    scheduler->running = nullptr;
  };
  scheduler->timeline.ResumeAfter(std::max(delay, Duration()), resume, thread->life);
}

// Returns whether it was notified. A null `event` never is.
bool Wait(const void* event, std::optional<Duration> patience) {
  if (scheduler == nullptr || !scheduler->running) {
    std::fputs("a thread that is not simulated has to wait\n", stderr);
    std::abort();
  }
  const std::shared_ptr<Thread> self = scheduler->running;
  self->notified = false;
  if (event != nullptr) scheduler->waiters[event].push_back(self);
  if (patience) ResumeAfter(*patience, self);
  sem_post(&scheduler->turn);
  AwaitTurn(self->turn);
  if (const auto others = scheduler->waiters.find(event); others != scheduler->waiters.end()) {
    std::erase(others->second, self);
    if (others->second.empty()) scheduler->waiters.erase(others);
  }
  return self->notified;
}

void Notify(const void* event, size_t most) {
  if (scheduler == nullptr) return;
  const auto waiters = scheduler->waiters.find(event);
  if (waiters == scheduler->waiters.end()) return;
  for (; most > 0 && !waiters->second.empty(); --most, waiters->second.pop_front()) {
    waiters->second.front()->notified = true;
    ResumeAfter({}, waiters->second.front());
  }
}

void* RunThread(void* argument) {
  Thread& thread = *static_cast<Thread*>(argument);
  AwaitTurn(thread.turn);
  void* result = thread.start(thread.argument);
  thread.ended = true;
  --scheduler->unended;
  Notify(&thread, SIZE_MAX);
  sem_post(&scheduler->turn);
  return result;
}

// A sanitizer has to see each thread start and end.
template <typename Function>
Function* Original(const std::string& name) {
  void* found = dlsym(RTLD_DEFAULT, ("__interceptor_" + name).c_str());
  return reinterpret_cast<Function*>(found != nullptr ? found : dlsym(RTLD_NEXT, name.c_str()));
}

Duration DurationOf(const timespec& time) {
  return std::chrono::seconds(time.tv_sec) + std::chrono::nanoseconds(time.tv_nsec);
}

int WaitFor(pthread_cond_t* condition, pthread_mutex_t* mutex, std::optional<Duration> patience) {
  pthread_mutex_unlock(mutex);
  const bool notified = Wait(condition, patience);
  pthread_mutex_lock(mutex);
  return notified ? 0 : ETIMEDOUT;
}

}  // namespace

SimulatedThreads::SimulatedThreads(Timeline& timeline) {
  scheduler = new Scheduler{timeline};
  sem_init(&scheduler->turn, 0, 0);
}

SimulatedThreads::~SimulatedThreads() { delete std::exchange(scheduler, nullptr); }

size_t SimulatedThreads::Running() { return scheduler->unended; }

std::string SimulatedThreads::ProcessName() {
  return scheduler != nullptr && scheduler->timeline.life() ? scheduler->timeline.life()->name : "";
}

}  // namespace fedquota::test

// NOLINTBEGIN(readability-identifier-naming, readability-inconsistent-declaration-parameter-name)
using fedquota::test::scheduler;

extern "C" int pthread_create(pthread_t* id, const pthread_attr_t* attributes, void* (*start)(void*),
                              void* argument) noexcept {
  static const auto create = fedquota::test::Original<decltype(pthread_create)>("pthread_create");
  if (scheduler == nullptr) return EPERM;
  const auto thread =
      std::make_shared<fedquota::test::Thread>(fedquota::test::Thread{start, argument, scheduler->timeline.life()});
  sem_init(&thread->turn, 0, 0);
  if (const int error = create(id, attributes, fedquota::test::RunThread, thread.get()); error != 0) return error;
  scheduler->threads[*id] = thread;
  ++scheduler->unended;
  fedquota::test::ResumeAfter({}, thread);
  return 0;
}

extern "C" int pthread_join(pthread_t id, void** result) {
  static const auto join = fedquota::test::Original<decltype(pthread_join)>("pthread_join");
  const std::shared_ptr<fedquota::test::Thread> thread = scheduler->threads.extract(id).mapped();
  while (!thread->ended) fedquota::test::Wait(thread.get(), std::nullopt);
  return join(id, result);
}

// A mutex is taken only if its holder is waiting for something else, which is rare.
extern "C" int pthread_mutex_lock(pthread_mutex_t* mutex) noexcept {
  while (pthread_mutex_trylock(mutex) == EBUSY) fedquota::test::Wait(nullptr, std::chrono::milliseconds(1));
  return 0;
}

extern "C" int pthread_cond_wait(pthread_cond_t* condition, pthread_mutex_t* mutex) {
  return fedquota::test::WaitFor(condition, mutex, std::nullopt);
}

extern "C" int pthread_cond_clockwait(pthread_cond_t* condition, pthread_mutex_t* mutex, clockid_t /*clock*/,
                                      const timespec* until) {
  return fedquota::test::WaitFor(condition, mutex,
                                 fedquota::test::DurationOf(*until) - scheduler->timeline.now().time_since_epoch());
}

extern "C" int pthread_cond_signal(pthread_cond_t* condition) noexcept {
  fedquota::test::Notify(condition, 1);
  return 0;
}

extern "C" int pthread_cond_broadcast(pthread_cond_t* condition) noexcept {
  fedquota::test::Notify(condition, SIZE_MAX);
  return 0;
}

// The wall clock and the monotonic one are the same.
extern "C" int clock_gettime(clockid_t clock, timespec* time) noexcept {
  if (scheduler == nullptr) return static_cast<int>(syscall(SYS_clock_gettime, clock, time));
  const int64_t nanoseconds = std::chrono::nanoseconds(scheduler->timeline.now().time_since_epoch()).count();
  *time = {nanoseconds / 1'000'000'000, nanoseconds % 1'000'000'000};
  return 0;
}

// The controller's jitter and names take their seeds from here.
std::random_device::result_type std::random_device::_M_getval() {
  return scheduler != nullptr ? scheduler->timeline.Below(INT32_MAX) : 1;
}
// NOLINTEND(readability-identifier-naming, readability-inconsistent-declaration-parameter-name)
