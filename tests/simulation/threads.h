#pragma once

#include "tests/simulation/timeline.h"

namespace fedquota::test {

// Puts this program's threads and clocks on a timeline, so that the real controller runs in simulated time with no hook
// in it. threads.cpp replaces the C library's calls that start a thread, wait or read a clock. Only one thread runs at
// a time, until it waits, and the timeline chooses the next. So a run follows from its seed.
//
// The thread that runs the timeline must never wait.
class SimulatedThreads {
 public:
  explicit SimulatedThreads(Timeline& timeline);
  SimulatedThreads(const SimulatedThreads&) = delete;
  SimulatedThreads& operator=(const SimulatedThreads&) = delete;
  ~SimulatedThreads();

  // How many have not ended.
  static size_t Running();
  // Of the process that is running, for the log. It is empty for the outside world.
  static std::string ProcessName();
};

}  // namespace fedquota::test
