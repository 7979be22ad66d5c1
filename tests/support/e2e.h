#pragma once

#include <gmock/gmock.h>

#include <string>

#include "tests/support/replica.h"
#include "tests/support/waiting.h"

namespace fedquota::test {

using testing::HasSubstr;
using testing::Not;
using Codes = std::map<int, int>;

// The program's one etcd and control plane, with Karmada's CRDs, started when first asked for.
Etcd& SharedEtcd();
Cluster& ControlPlane();

// Ends the test program before its first test unless the variable is set, in a way that ctest reports as skipped.
testing::Environment* SkipWithout(const char* variable);

// Compares as quantities, for each key of `theirs`. A key that `ours` lacks is zero.
void ExpectSameAmounts(const Json& ours, const Json& theirs, const std::string& context);

// A test with a namespace of its own in the control plane.
class NamespaceTest : public testing::Test {
 protected:
  NamespaceTest();

  Json Here(Json object) const { return InNamespace(std::move(object), ns_); }
  Answer Create(const Json& object, const std::string& query = "") const { return api_.Create(Here(object), query); }
  Answer Delete(const Json& object) const { return api_.Delete(Here(object)); }
  Answer Patch(const Json& object, const std::string& yaml, const std::string& subresource = "") const {
    return api_.Patch(Here(object), Yaml(yaml), subresource);
  }
  // Patches the stored object to have this one's spec and labels.
  Answer Edit(const Json& object) const;
  // Writes the claim's allocation, as the scheduler would.
  Answer Allocate(const Json& allocated, const Cluster& cluster = ControlPlane()) const;
  // The review of a create, to be sent straight to a replica. Nothing stores the object.
  Json UnstoredReview(const Json& object) const;
  // Creates another namespace, with a quota of that many CPU, and returns its name.
  std::string Neighbour(const std::string& suffix, int cpu) const;
  // From the quota's status.
  std::string Used(const std::string& key = "cpu", const std::string& quota = "budget") const;
  // The label that picks this namespace's metrics.
  std::string Mine() const { return "namespace=\"" + ns_ + '"'; }

  Cluster& api_ = ControlPlane();
  std::string ns_;
};

// The same, with one fedquota in front of the control plane. At the end it must stop cleanly, having seen no drift.
class ServingTest : public NamespaceTest {
 protected:
  explicit ServingTest(Arguments flags = {}) : fedquota_(api_, std::move(flags)) {}
  void SetUp() override;
  void TearDown() override;

  Replica fedquota_;
};

}  // namespace fedquota::test
