#pragma once

#include <cstdint>
#include <cstdlib>
#include <string_view>

namespace fedquota::test {

// Each fuzzer defines this.
void Fuzz(std::string_view input);

inline void Check(bool holds) {
  if (!holds) std::abort();
}

}  // namespace fedquota::test

// NOLINTNEXTLINE(misc-definitions-in-headers): each fuzzer is a program of one file
extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  fedquota::test::Fuzz({reinterpret_cast<const char*>(data), size});
  return 0;
}
