#pragma once

#include <set>
#include <string>

#include "tests/simulation/node.h"

namespace fedquota::test {

// A namespace whose pods are held to its limit on two members. One Deployment has paid for two pods on each.
class MemberModel {
 public:
  static constexpr const char* kNamespace = "running";
  static constexpr int kLimit = 12;

  explicit MemberModel(Network& network);

  // A pod of that Deployment or of none.
  Json RandomPod();
  // Makes or deletes a volume claim on a member, of a StatefulSet that has paid for one on m1, or of none.
  void ToggleVolume();
  int Volumes() const;

  // Without the pods that were let in unchecked, unless `all`. It shares no code with the ledger.
  int Cpu(bool all) const;
  // No replica was ready for it.
  void NoteUnchecked(const Json& pod);

 private:
  ModelApi& api_;
  Timeline& chance_;
  std::set<std::string> unchecked_;  // by uid
};

}  // namespace fedquota::test
