#pragma once

#include <optional>
#include <vector>

#include "quota/model/entry_key.h"

namespace fedquota::quota {

// The entry of the object that a template or a Work takes its size from, if it has one.
std::optional<EntryKey> ReferentOf(const Object& object);

// Prices such a template or Work by the dearest of these versions. Returns false if none is of the object that it
// names.
bool PriceWith(const std::vector<const Object*>& versions, const Scripts& scripts, Object& referrer);

// A referrer's pods go on running when the object that it names is deleted, so the referrer keeps the price of its
// `stored` version, if any.
void KeepPrice(const Object* stored, Object& referrer);

}  // namespace fedquota::quota
