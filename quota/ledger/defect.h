#pragma once

namespace fedquota::quota {

// A safeguard that is left out, so that a test can show that the simulation or the soak notices.
enum class Defect {
  kNone,
  kSkipsHolds,              // an admitted write holds no room
  kLendsToNamesake,         // the hold of an object that has gone grants room to the next of its name
  kTrustsNotFound,          // one 404 makes a kind's objects be forgotten
  kForgetsSharedAllowance,  // a successor holds nothing for the allowance of a Budget
  kListsBlockLease,         // the Lease is not renewed while a takeover waits for a list
};

}  // namespace fedquota::quota
