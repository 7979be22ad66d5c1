#include <gmock/gmock.h>
#include <spdlog/pattern_formatter.h>
#include <spdlog/spdlog.h>

#include <cstdlib>

#include "tests/simulation/threads.h"

namespace {

struct ProcessFlag final : spdlog::custom_flag_formatter {
  void format(const spdlog::details::log_msg& /*record*/, const std::tm& /*time*/, spdlog::memory_buf_t& out) override {
    out.append(fedquota::test::SimulatedThreads::ProcessName());
  }
  std::unique_ptr<custom_flag_formatter> clone() const override { return std::make_unique<ProcessFlag>(); }
};

}  // namespace

// The simulation starts none of the HTTP library's threads, since every thread here is simulated.
int main(int argc, char** argv) {
  auto formatter = std::make_unique<spdlog::pattern_formatter>();
  formatter->add_flag<ProcessFlag>('*').set_pattern("%M:%S.%e %* %v");
  spdlog::set_formatter(std::move(formatter));
  const char* level = std::getenv("FEDQUOTA_SIMULATION_LOG");
  spdlog::set_level(spdlog::level::from_str(level != nullptr ? level : "error"));
  testing::InitGoogleMock(&argc, argv);
  return RUN_ALL_TESTS();
}
