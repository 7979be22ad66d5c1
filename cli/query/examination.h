#pragma once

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
  bool leaves_status = false;           // to Karmada
  std::set<std::string> review_pods{};  // the members whose registration has the webhook for pods

  // Whether the leader has said that it runs with a flag.
  bool RunsWith(const std::string& flag) const;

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
void ExamineMembers(Examination& exam);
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
