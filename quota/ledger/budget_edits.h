#pragma once

#include <string>
#include <vector>

#include "quota/ledger/budgets.h"

namespace fedquota::quota {

// A problem if the Budget is its own ancestor.
std::optional<Problem> CheckAncestors(const Budgets& budgets, const Object& budget);
// What is to be said of a write to a Budget or a Namespace, beside the Budgets that are stored or admitted.

// A cycle, or a tree that is too deep.
std::optional<Problem> CheckParent(const Budgets& budgets, const Object& budget, const Object* old);
std::vector<std::string> WarnOfBudget(const Budgets& budgets, const Object& budget);
std::vector<std::string> WarnOfNamespace(const Budgets& budgets, const Object& ns);
// For each of these limits whose Flavor does not exist.
void WarnOfFlavors(const Flavors& flavors, const std::vector<Limit>& limits, std::vector<std::string>& warnings);
// Whether a write to a Namespace can change which Budgets it is under, or make that known.
bool Reseats(const Budgets& budgets, const Object& ns, const Object* old);

// The Budgets that it moves the namespace into or out of, and on which its author therefore needs the verb `assign`. A
// Budget that selects a namespace with no labels asks for nothing.
std::vector<std::string> BudgetsToAssign(const Budgets& budgets, const Object& ns, const Object* old);

}  // namespace fedquota::quota
