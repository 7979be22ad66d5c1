#pragma once

#include <array>

#include "tests/simulation/timeline.h"
#include "tests/support/budgets.h"

namespace fedquota::test {

// What the tenants write, and what that truly uses. The figures come from the stored objects alone, and share no code
// with the ledger.

// This namespace has devices and is mostly full. Its templates keep their counts, so it is never over at any moment.
inline constexpr const char* kSteady = "steady";
// This namespace's templates are resized, and its limit is edited.
inline constexpr const char* kChanging = "changing";
// This namespace has bursts of small bindings, and so gets allowances.
inline constexpr const char* kBusy = "busy";
// This namespace's templates and bindings stay as they are, and overrides change its Works.
inline constexpr const char* kShipping = "shipping";
inline constexpr std::array kNamespaces = {kSteady, kChanging, kBusy, kShipping};

// This namespace has a limit of 10, and is empty but for one episode.
inline constexpr const char* kQuiet = "quiet";

// These have no quota, but one tree of Budgets. They have bursts, and so share allowances.
inline constexpr std::array kLabs = {"lab-a", "lab-b", "lab-c", "lab-d"};

inline constexpr const char* kClaimKey = "nic.deviceclass.resource.k8s.io/devices";

// Stores the quotas and the devices.
void Furnish(ModelApi& api);

Json RandomObject(Timeline& chance, const ModelApi& api, const std::string& ns);
Json RandomClaim(Timeline& chance, const ModelApi& api);
Json RandomQuota(Timeline& chance);

// A Budget, or the labels of one of their namespaces.
Json RandomTreeEdit(Timeline& chance);
BudgetModel TrueBudgets(const ModelApi& api);

int CpuLimit(const ModelApi& api, const std::string& ns);
// `settled` leaves out the replicas that a resize is about to remove.
int TrueCpu(const ModelApi& api, const std::string& ns, bool settled);
// Of a binding that has no template.
int OwnCpu(const Json& binding);
// What is wrong with the claims and their devices, or nothing.
std::string BrokenDevices(const ModelApi& api);

}  // namespace fedquota::test
