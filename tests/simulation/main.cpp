#include <gmock/gmock.h>
#include <sched.h>
#include <spdlog/pattern_formatter.h>
#include <spdlog/spdlog.h>
#include <sys/file.h>

#include <cstdlib>

#include "tests/simulation/threads.h"

namespace {

struct ProcessFlag final : spdlog::custom_flag_formatter {
  void format(const spdlog::details::log_msg& /*record*/, const std::tm& /*time*/, spdlog::memory_buf_t& out) override {
    out.append(fedquota::test::SimulatedThreads::ProcessName());
  }
  std::unique_ptr<custom_flag_formatter> clone() const override { return std::make_unique<ProcessFlag>(); }
};

// Only one thread runs at a time, and waking the next on another core takes longer than most of its steps. So the
// process keeps to one core, which it locks against other simulations. With no core free, it runs anywhere.
void KeepToOneCore() {
  cpu_set_t cores;
  if (sched_getaffinity(0, sizeof cores, &cores) != 0) return;
  for (int core = 0; core < CPU_SETSIZE; ++core) {
    if (!CPU_ISSET(core, &cores)) continue;
    const int lock = open(("/sys/devices/system/cpu/cpu" + std::to_string(core)).c_str(), O_RDONLY | O_CLOEXEC);
    if (flock(lock, LOCK_EX | LOCK_NB) != 0) continue;
    CPU_ZERO(&cores);
    CPU_SET(core, &cores);
    sched_setaffinity(0, sizeof cores, &cores);
    return;
  }
}

}  // namespace

// The simulation starts none of the HTTP library's threads, since every thread here is simulated.
int main(int argc, char** argv) {
  KeepToOneCore();
  auto formatter = std::make_unique<spdlog::pattern_formatter>();
  formatter->add_flag<ProcessFlag>('*').set_pattern("%M:%S.%e %* %v");
  spdlog::set_formatter(std::move(formatter));
  const char* level = std::getenv("FEDQUOTA_SIMULATION_LOG");
  spdlog::set_level(spdlog::level::from_str(level != nullptr ? level : "error"));
  testing::InitGoogleMock(&argc, argv);
  return RUN_ALL_TESTS();
}
