#pragma once

#include <functional>
#include <nlohmann/json.hpp>
#include <set>
#include <string>
#include <vector>

#include "cli/query/snapshot.h"

// The checks of `doctor`.
namespace fedquota::cli {

enum class Health { kOk, kSkipped, kWarning, kFailed };

struct Finding {
  Health health;
  std::string check;
  std::string message;
  std::string fix{};  // for all but kOk
};

struct Examination {
  DoctorOptions options;
  Snapshot& snapshot;
  std::vector<Finding> findings{};
  // The control plane's ValidatingWebhookConfiguration, also while it is empty. Null if there is none.
  Json configuration{};
  bool leaves_status = false;                // to Karmada
  std::set<std::string> review_pods{};       // the members whose registration has the webhook for pods
  std::set<std::string> review_workloads{};  // and those whose registration has the webhooks for workloads
  std::vector<std::string> unfollowed{};     // the members whose pods fedquota cannot count
  std::vector<std::string> unchecked{};      // the members, or the list of them, that could not be examined
  Instant settled_at{};  // until then, the installation is so new that what is missing may be on its way

  // Whether the leader has said that it runs with a flag.
  bool RunsWith(const std::string& flag) const { return snapshot.connection().RunsWith(flag); }
  // Asks until `holds` does or the installation has had its time, and returns the last answer.
  bool Patiently(const std::function<bool()>& holds) const;

  // Records that a check could not be made.
  void Skip(const std::string& check, const kube::Error& error) {
    findings.push_back({Health::kSkipped, check, error.message,
                        error.code == kube::kForbidden ? "run doctor as an administrator" : "run doctor again"});
  }
};

// Joins the first few, and counts the rest.
std::string FirstFew(std::vector<std::string> all);

// Returns whether the CRDs that the other checks need are there.
bool ExamineCrds(Examination& exam);
// Returns the ValidatingWebhookConfiguration of a cluster, or null if it has none with any webhook.
Json ExamineRegistration(Examination& exam, const std::string& cluster);
// `registration` may be null.
void ExamineReach(Examination& exam, const std::string& cluster, const Json& registration);
void ExamineMembers(Examination& exam, const Json& registration);
// The user and groups that `serve` runs as, as in a SubjectAccessReview, or null if they are not known.
Json AccountOf(const Examination& exam, const Json& registration);
void ExamineHandovers(Examination& exam);
void ExamineCertificates(Examination& exam, const Json& registration);
void ExamineRbac(Examination& exam, const Json& registration);
// These need the quotas and bindings in the snapshot.
void ExamineCoverage(Examination& exam, const Json& registration);
void ExamineStatusWriters(Examination& exam, const Json& registration, const std::string& ns);
void ExamineStatus(Examination& exam, const std::string& ns);
void ExamineQueue(Examination& exam, const Json& registration);
void ExamineBudgets(Examination& exam);
void ExaminePods(Examination& exam);
void ExamineWorks(Examination& exam, const std::string& ns);

}  // namespace fedquota::cli
