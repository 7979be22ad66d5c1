#pragma once

#include <concepts>
#include <string>
#include <string_view>

#include "quota/consumer/entry.h"

namespace fedquota::quota {

// The version of the store and of the handover. A change other than a new field at the end of a record needs a new
// version, with a step in migrations.cpp and fixtures.
inline constexpr int kFormatVersion = 2;

// Lets one list of a struct's fields serve for reading and for writing. See codec.h.
template <typename T, typename U>
concept Is = std::same_as<std::remove_const_t<T>, U>;

// Records as JSON text. An Entry's record leaves out its holds, which have records of their own.
template <typename Record>
std::string Encode(const Record& record);
template <typename Record>
Result<Record> Decode(std::string_view text);

}  // namespace fedquota::quota
