#include "tests/bench/payloads.h"

#include <fmt/format.h>

#include <nlohmann/json.hpp>
#include <vector>

#include "quota/admission/evaluate.h"
#include "quota/admission/validate.h"
#include "quota/model/size_caps.h"
#include "tests/support/cluster.h"
#include "tests/support/objects.h"
#include "tests/support/paths.h"
#include "tests/support/works.h"

namespace fedquota::bench {
namespace {

// The API server's order of members is kept.
using Json = nlohmann::ordered_json;

constexpr char kNamespace = '^';
constexpr char kNumber = '~';
constexpr int64_t kFirstNumber = 100'000'000;  // so that all have one width, and names sort as numbers do

// Text with places for a namespace and a number. Filling it in costs the load generator little more than a copy.
class Form {
 public:
  explicit Form(const Json& json) : text_(json.dump()) {
    for (size_t at = 0; at < text_.size(); ++at) {
      if (text_[at] == kNamespace || text_[at] == kNumber) places_.push_back(at);
    }
  }

  void Append(std::string& out, const std::string& ns, int64_t number) const {
    const std::string digits = std::to_string(kFirstNumber + number);
    size_t from = 0;
    for (const size_t place : places_) {
      out.append(text_, from, place - from).append(text_[place] == kNamespace ? ns : digits);
      from = place + 1;
    }
    out.append(text_, from);
  }

  std::string Fill(const std::string& ns, int64_t number) const {
    std::string out;
    out.reserve(text_.size() + places_.size() * 16);
    Append(out, ns, number);
    return out;
  }

 private:
  std::string text_;
  std::vector<size_t> places_;
};

Json Recorded() {
  Json review = Json::parse(test::Slurp(test::SourcePath("tests/fixtures/binding-review.json")));
  Json& request = review["request"];
  request.update({{"name", "web-~-deployment"}, {"namespace", "^"}});
  for (const char* version : {"object", "oldObject"}) {
    request[version]["metadata"].update({{"name", "web-~-deployment"},
                                         {"namespace", "^"},
                                         {"resourceVersion", "~"},
                                         {"uid", "434c20c6-5602-4b1c-83aa-b06~"}});
    request[version]["spec"]["resource"].update({{"name", "web-~"}, {"namespace", "^"}});
  }
  return review;
}

Json OverriddenWork() {
  const int replicas = Recorded()["request"]["object"]["spec"]["clusters"][0]["replicas"];
  test::Json work = test::Overridden(test::WorkOf(test::Deployment("web-~", replicas), "", "^"),
                                     "spec: {replicas: " + std::to_string(replicas + 1) + '}');
  work["metadata"].erase("namespace");
  return work;
}

}  // namespace

std::string NewBinding(const std::string& ns, int64_t number) {
  static const Form kForm([] {
    Json binding = Recorded()["request"]["object"];
    for (const char* name : {"creationTimestamp", "generation", "managedFields", "resourceVersion", "uid"}) {
      binding["metadata"].erase(name);
    }
    return binding;
  }());
  return kForm.Fill(ns, number);
}

std::string WorkNamespace(int cluster) {
  return "karmada-es-" + Recorded()["request"]["object"]["spec"]["clusters"][cluster]["name"].get<std::string>();
}

std::string NewWork(const std::string& ns, int64_t number) {
  static const Form kForm(OverriddenWork());
  return kForm.Fill(ns, number);
}

void AppendStoredBinding(std::string& text, const std::string& ns, int64_t number) {
  static const Form kForm(Recorded()["request"]["object"]);
  kForm.Append(text, ns, number);
}

std::string PlacingReview(const std::string& ns, int64_t number) {
  static const Form kForm(Recorded());
  return kForm.Fill(ns, number);
}

std::string ScalingReview(const std::string& ns, int64_t number) {
  static const Form kForm([] {
    Json review = Recorded();
    Json& request = review["request"];
    request["oldObject"] = Json(request["object"]);
    request["object"]["spec"]["replicas"] = 12;
    request["object"]["spec"]["clusters"][0]["replicas"] = 7;
    return review;
  }());
  return kForm.Fill(ns, number);
}

std::vector<std::string> DearestReviews(const std::string& ns) {
  // The quota limits CPU, and refuses what states none.
  test::Strings names = {{"cpu", "1m"}};
  while (names.size() + 1 < quota::kResourceNames.most) names["example.com/r" + std::to_string(names.size())] = "1";
  test::Clusters clusters;
  // Each name counts as a request and as a limit, and the pod itself counts too.
  while (clusters.size() < quota::kMaxWidth / (2 * names.size() + 1))
    clusters["m" + std::to_string(clusters.size())] = 1;
  test::Json pod;
  for (size_t i = 0; i < quota::kContainers.most; ++i) {
    pod["containers"].push_back(test::Container("c" + std::to_string(i), names, names));
  }
  std::vector<std::string> reviews;
  for (const test::Json& object : {test::Binding("wide", names, clusters), test::Deployment("wide", 1, pod),
                                   test::Named("example.com/v1", "Spinner", "slow")}) {
    reviews.push_back(test::ReviewOf(test::With(test::InNamespace(object, ns), "metadata: {uid: u}"), nullptr).dump());
  }
  return reviews;
}

std::string EndlessScript() {
  const test::Strings scripts = {{"replicaResource", "function GetReplicas(o) while true do end end"}};
  return test::With(test::Customization("example.com/v1", "Spinner", scripts), "metadata: {resourceVersion: '1'}")
      .dump();
}

std::string RoomyQuota(const std::string& ns, const std::string& member_pods) {
  return R"({"apiVersion":"policy.karmada.io/v1alpha1","kind":"FederatedResourceQuota","metadata":{"name":"budget",)"
         R"("annotations":{"fedquota.io/member-pods":")" +
         member_pods + R"("},"namespace":")" + ns + R"(","resourceVersion":"1","uid":"quota-of-)" + ns +
         R"("},"spec":{"overall":{"cpu":"100M"}}})";
}

void AppendStoredWork(std::string& text, const std::string& ns, int64_t number) {
  static const Form kForm([] {
    Json work = OverriddenWork();
    work["metadata"].update(
        {{"namespace", WorkNamespace(0)}, {"resourceVersion", "~"}, {"uid", "534c20c6-5602-4b1c-83aa-b06~"}});
    return work;
  }());
  kForm.Append(text, ns, number);
}

std::string OwnerOfPods(int64_t number, bool replica_set) {
  const std::string name = "web-" + std::to_string(number);
  Json metadata = {{"name", name}, {"uid", "deployment-" + name}};
  if (replica_set) {
    metadata = {{"name", name + "-7d4b9"},
                {"uid", "set-" + name},
                {"ownerReferences",
                 {{{"apiVersion", "apps/v1"},
                   {"kind", "Deployment"},
                   {"name", name},
                   {"uid", metadata["uid"]},
                   {"controller", true}}}}};
  }
  return Json{{"metadata", metadata}}.dump();
}

void AppendStoredPod(std::string& text, const std::string& ns, int64_t number) {
  const std::string owner = "web-" + std::to_string(number / kPodsInDeployment);
  // Managed fields and status make up most of a real pod's 5 kB.
  static const std::string kBulk(4000, 'x');
  fmt::format_to(
      std::back_inserter(text),
      R"({{"metadata":{{"name":"{0}-7d4b9-{1}","namespace":"{2}","resourceVersion":"{1}","uid":"634c20c6-5602-4b1c-83aa-b06{1}",)"
      R"("ownerReferences":[{{"apiVersion":"apps/v1","kind":"ReplicaSet","name":"{0}-7d4b9","uid":"set-{0}","controller":true}}]}},)"
      R"("spec":{{"nodeName":"node","containers":[{{"name":"app","resources":{{"requests":{{"cpu":"1","memory":"1Gi"}},"limits":{{"memory":"1Gi"}}}}}}]}},)"
      R"("status":{{"phase":"Running","message":"{3}"}}}})",
      owner, kFirstNumber + number, ns, kBulk);
}

}  // namespace fedquota::bench
