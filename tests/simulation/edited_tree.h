#pragma once

#include <map>
#include <string>
#include <vector>

#include "tests/support/budgets.h"
#include "tests/support/model_api.h"

namespace fedquota::test {

// Checks the labs' writes while their Budgets and labels are edited. An edit may leave a Budget over its limit, and
// room that was granted outlasts an edit. So each write must fit some version of the tree that was stored during its
// review, beside all that was admitted before that. It shares no code with the ledger.
class EditedTree {
 public:
  struct Admission {
    Instant since;  // when the room was asked for, also by an earlier write of the object that was never stored
    Instant answered;
  };

  explicit EditedTree(const ModelApi& api) : api_(api) {}

  Admission Admit(const Flight& flight, Instant sent);
  // Takes a write that has just been stored, and returns whether it had room.
  bool Store(const Flight& flight, const Admission& admission);
  // Takes a binding that is deleted or replaced. Its name keeps its room until the watch shows that.
  void Release(const Json& stored);
  bool EditedSince(Instant time) const { return versions_.back().from > time; }

 private:
  struct Version {
    Instant from;
    BudgetModel model;
  };

  void AddVersion();

  const ModelApi& api_;
  std::vector<Version> versions_;
  // These three are by namespace and name.
  std::map<std::string, Admission> unstored_;
  std::map<std::string, Instant> answered_;  // of the version that is stored
  std::map<std::string, std::map<Instant, int>> released_;
};

}  // namespace fedquota::test
