#include <gmock/gmock.h>
#include <spdlog/spdlog.h>

#include "kube/transport.h"

int main(int argc, char** argv) {
  fedquota::kube::InitializeTransport();
  spdlog::set_level(spdlog::level::err);
  testing::InitGoogleMock(&argc, argv);
  return RUN_ALL_TESTS();
}
