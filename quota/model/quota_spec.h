#pragma once

#include <array>
#include <map>
#include <string>
#include <vector>

#include "quota/model/field.h"
#include "quota/model/findings.h"
#include "quota/model/parking.h"
#include "quota/model/pod_mode.h"
#include "quota/model/run_time.h"
#include "quota/model/scope_selector.h"
#include "quota/model/served.h"

namespace fedquota::quota {

inline constexpr const char* kModeAnnotation = "fedquota.io/mode";
inline constexpr const char* kScopeAnnotation = "fedquota.io/scope-selector";
inline constexpr const char* kAssignmentsAnnotation = "fedquota.io/static-assignments";
inline constexpr const char* kUncountedAnnotation = "fedquota.io/uncounted";
inline constexpr const char* kWhenFullAnnotation = "fedquota.io/when-full";
inline constexpr const char* kPartialScaleAnnotation = "fedquota.io/partial-scale";
inline constexpr const char* kDryRunAnnotation = "fedquota.io/dry-run";
inline constexpr const char* kStartTimeoutAnnotation = "fedquota.io/start-timeout";
inline constexpr const char* kMinRunTimeAnnotation = "fedquota.io/min-run-time";
inline constexpr std::array kQuotaAnnotations = {kModeAnnotation,       kScopeAnnotation,      kAssignmentsAnnotation,
                                                 kUncountedAnnotation,  kWhenFullAnnotation,   kPartialScaleAnnotation,
                                                 kDryRunAnnotation,     kMemberPodsAnnotation, kStartTimeoutAnnotation,
                                                 kMinRunTimeAnnotation, kMaxRunTimeAnnotation};
// Karmada's labels on the Work that carries a quota's slice to a member.
inline constexpr const char* kWorkQuotaNamespaceLabel = "federatedresourcequota.karmada.io/namespace";
inline constexpr const char* kWorkQuotaNameLabel = "federatedresourcequota.karmada.io/name";

// How much a quota or a Budget allows of one key.
struct KeyLimit {
  std::string key;       // as the quota spells it
  std::string resource;  // the counted name
  Quantity amount;

  bool operator==(const KeyLimit&) const = default;
};

// A ResourceQuota's status, by quota key.
struct HardAndUsed {
  ResourceList hard;
  ResourceList used;

  bool operator==(const HardAndUsed&) const = default;
};

struct QuotaStatus {
  HardAndUsed overall;
  std::map<std::string, HardAndUsed> clusters;

  bool operator==(const QuotaStatus&) const = default;
};

// Under this name fedquota writes a status, which tells its own writes from those of Karmada's controller.
inline constexpr const char* kFieldManager = "fedquota";

// An amount as a quota's status shows it. Karmada refuses every edit of a quota whose status has a fraction under an
// extended key with no "requests." in front, and tests that in 64 bits of thousandths.
Quantity ForStatus(std::string_view key, Quantity amount);

// What an account does, instead of refusing, with some writes that do not fit.
struct WhenFull {
  bool queues = false;         // a new workload waits
  bool scales_partly = false;  // a write to `scale` gets what fits
  bool warns_of_dry_runs = false;
  bool admits_pods = true;  // the members' pods are admitted, and at most counted

  bool operator==(const WhenFull&) const = default;
};

// A FederatedResourceQuota.
struct QuotaSpec {
  std::vector<KeyLimit> overall;
  std::map<std::string, std::vector<KeyLimit>> assignments;  // by cluster
  ScopeSelector selector;
  bool audit = false;
  bool enforce_assignments = false;
  QuotaStatus status;  // as stored, to tell whether it needs writing
  bool refuses_uncounted = false;
  WhenFull when_full{};
  PodMode member_pods = PodMode::kOff;
  Timing timing{};

  bool operator==(const QuotaSpec&) const = default;
};

// What a member's own ResourceQuota says of one slice.
struct MemberReport {
  std::string quota_namespace;
  std::string quota_name;
  std::string cluster;
  ResourceList used;  // empty until the member has reported

  bool operator==(const MemberReport&) const = default;
};

// Nothing if the list does not name that resource.
std::optional<Quantity> AmountIn(const std::vector<KeyLimit>& limits, const std::string& resource);

// The parts that a Budget has too. `served` may be null.
// A key that is no resource is rejected, or with `lenient` left out with a warning there.
std::vector<KeyLimit> ReadLimits(const Field& list, const ServedResources* served, Findings* lenient = nullptr);
// The same, with one limit for each resource and warnings of keys that are misspelt.
std::vector<KeyLimit> ReadAmounts(const Field& list, const ServedResources* served, Findings& findings,
                                  bool lenient = false);
// Whether an annotation has the value that is not its default.
bool ReadSwitch(const Field& annotation, const std::string& off, const std::string& on);
// A duration in seconds that is not 0, or nothing.
std::optional<int64_t> ReadLength(const Field& field);
Timing ReadTiming(const Field& start_timeout, const Field& min_run_time, const Field& max_run_time);
// Rejects the members that are not known. The API server would drop them in silence, but a file has no server.
void CheckFields(const Field& object, const std::vector<std::string>& known, std::string_view of);
ResourceList ReadStatusList(const Field& list);

// `member_pods` applies if it has no such annotation.
QuotaSpec ReadQuota(const Field& object, const ServedResources* served, PodMode member_pods, Findings& findings);
MemberReport ReadMemberReport(const Field& work);

}  // namespace fedquota::quota
