#pragma once

#include <cstdint>
#include <exception>
#include <string_view>

namespace fedquota {

// Counts an exception that has been contained, and logs at most one a second.
void NoteException(std::string_view activity, const char* cause) noexcept;
uint64_t ExceptionCount();

// Runs one step of a thread, and returns false if it threw. An exception that left the thread would end the process.
template <typename Step>
bool Contained(std::string_view activity, const Step& step) noexcept {
  try {
    step();
    return true;
  } catch (const std::exception& error) {
    NoteException(activity, error.what());
  } catch (...) {
    NoteException(activity, "an exception of no standard type");
  }
  return false;
}

}  // namespace fedquota
