#include "tests/support/e2e.h"

#include "quota/model/quantity.h"

namespace fedquota::test {

Etcd& SharedEtcd() {
  static Etcd etcd;
  return etcd;
}

Cluster& ControlPlane() {
  static Cluster cluster(SharedEtcd(), "control-plane");
  static std::once_flag installed;
  std::call_once(installed, [] { cluster.InstallKarmadaCrds(); });
  return cluster;
}

testing::Environment* SkipWithout(const char* variable) {
  struct Needs final : testing::Environment {
    explicit Needs(const char* name) : variable(name) {}
    void SetUp() override {
      if (std::getenv(variable) != nullptr) return;
      std::cout << "skipped, because " << variable << " is not set\n" << std::flush;
      std::_Exit(77);  // SKIP_RETURN_CODE in tests/CMakeLists.txt
    }
    const char* variable;
  };
  return testing::AddGlobalTestEnvironment(new Needs(variable));
}

void ExpectSameAmounts(const Json& ours, const Json& theirs, const std::string& context) {
  const auto exact = [](const std::string& text) {
    return quota::Quantity::Parse(text.empty() ? "0" : text)->ToDecimal();
  };
  for (const auto& item : theirs.items()) {
    EXPECT_EQ(exact(TextAt(ours, {item.key()})), exact(item.value())) << item.key() << ", " << context;
  }
}

NamespaceTest::NamespaceTest() {
  static int count = 0;
  ns_ = "team-" + std::to_string(++count);
  Must(api_.Create(Named("v1", "Namespace", ns_)));
}

Answer NamespaceTest::Edit(const Json& object) const {
  return api_.Patch(Here(object), {{"spec", object["spec"]}, {"metadata", object["metadata"]}});
}

Answer NamespaceTest::Allocate(const Json& allocated, const Cluster& cluster) const {
  return cluster.Patch(Here(allocated), {{"status", allocated["status"]}}, "status");
}

Json NamespaceTest::UnstoredReview(const Json& object) const {
  Json created = object["metadata"].contains("namespace") ? object : Here(object);
  created["metadata"]["uid"] = created["metadata"]["name"];
  return ReviewOf(created, nullptr);
}

std::string NamespaceTest::Neighbour(const std::string& suffix, int cpu) const {
  std::string ns = ns_ + '-' + suffix;
  Must(api_.Create(Named("v1", "Namespace", ns)));
  Must(api_.Create(InNamespace(Quota({{"cpu", std::to_string(cpu)}}), ns)));
  return ns;
}

std::string NamespaceTest::Used(const std::string& key, const std::string& quota) const {
  return TextAt(api_.Get(Here(Quota({}, quota))).object, {"status", "overallUsed", key});
}

void ServingTest::SetUp() {
  fedquota_.Start();
  Register(api_, api_, fedquota_.webhook_port());
}

void ServingTest::TearDown() {
  if (fedquota_.process().Running()) {
    EXPECT_EQ(fedquota_.Metric("fedquota_drift_total"), 0);
  }
  EXPECT_EQ(fedquota_.Stop(), 0);
  Unregister(api_);
}

}  // namespace fedquota::test
