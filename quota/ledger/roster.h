#pragma once

#include <set>
#include <string>

#include "quota/ledger/pricing.h"

namespace fedquota::quota {

// The entries that concern the queue, and what has happened since it last looked.
struct Roster {
  // Whether its binding is not placed or is parked, or its room may be taken back.
  static bool Lists(const Entry& entry);

  std::set<EntryKey> entries;
  std::set<EntryKey> changed;  // also those that have left
  // The namespaces that may have gained room. Telling takes time, so it is done only while someone is listening.
  std::set<std::string> freed;
  ResourceNames freed_resources;  // of those, what other namespaces may now have
  bool listening = false;
};

// What an entry counts for less after a change, with its holds.
Charge Freed(const Entry& before, const Entry& after);

}  // namespace fedquota::quota
