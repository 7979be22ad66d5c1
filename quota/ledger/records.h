#pragma once

#include <concepts>
#include <string>
#include <string_view>

#include "quota/ledger/entry.h"

namespace fedquota::quota {

// Raise this, and add a migration and a fixture, when an earlier release could misread what is stored.
inline constexpr int kFormatVersion = 1;

// Lets one list of a struct's fields serve for reading and for writing. See codec.h.
template <typename T, typename U>
concept Is = std::same_as<std::remove_const_t<T>, U>;

// Records as JSON text. An Entry's record leaves out its holds, which have records of their own.
template <typename Record>
std::string Encode(const Record& record);
template <typename Record>
Result<Record> Decode(std::string_view text);

}  // namespace fedquota::quota
