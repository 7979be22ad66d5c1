#pragma once

#include <optional>
#include <string>

#include "quota/model/charge.h"
#include "quota/model/field.h"

namespace fedquota::quota {

// On a Work: its EarlierPods as JSON. No other field of the API has their price, so the mutating webhook writes this
// annotation for a replica that starts with an empty disk.
inline constexpr const char* kEarlierPodsAnnotation = "fedquota.io/earlier-pods";

// What a member does with its pods when their template changes. The store records the number.
enum class Update {
  kUnknown,      // an operator decides, and the status does not say
  kReplaces,     // the member replaces the pods, and any pod that it adds meanwhile is a new one
  kScalesOld,    // the member replaces the pods, and a scale-up meanwhile adds old pods too
  kStartsOld,    // the rollout is paused or has a partition, so a scale-up adds old pods even where none is left
  kLeavesAlone,  // the old pods stay until something else deletes them
  kRecreates     // the member deletes all old pods before it starts any new one
};

// The pods of the versions that a Work had before its pod template last changed.
struct EarlierPods {
  Charge pod;  // the dearest that may still run; empty if the template has never changed
  int64_t count = 0;
  // The member's status is of the new version once it names this generation of the template or, if the template has
  // not changed, a generation of the member's copy other than this one.
  int64_t template_generation = 0;
  int64_t member_generation = 0;
  bool shown = false;  // such a status has come

  bool operator==(const EarlierPods&) const = default;
};

// What a Work says of the pods on its member.
struct Rollout {
  Update update = Update::kUnknown;
  std::string version;  // a digest of the pod template
  int64_t template_generation = 0;
  // Where a Work's `each` is a whole copy of identical pods: the cost of one, and how many the manifest asks for.
  Charge pod;
  int64_t wanted = 0;

  // These are from the status. A generation is 0 where the kind reports none.
  int64_t pods = 0;
  int64_t updated = 0;
  int64_t reported_template_generation = 0;
  int64_t member_generation = 0;
  bool observed = true;  // the member's controller has seen that generation
  bool reverts = false;  // the member still takes an earlier version for its stable one, and may start pods of that

  EarlierPods earlier;

  // Whether the status is of the version that followed `earlier`.
  bool ShowsChange() const;
  // Whether the member has finished with the earlier versions, so that it cannot start one again.
  bool Finished() const;
  // How many pods are, or can be started as, earlier ones, if the manifest asks for `replicas`.
  int64_t OldPods(int64_t replicas) const;
  int64_t NewPods() const;

  bool operator==(const Rollout&) const = default;
};

// The text of the annotation. `version` tells the manifest that it is written for from any later one.
std::string WriteEarlierPods(const EarlierPods& earlier, const std::string& version);
// Nothing if the annotation is absent, damaged or written for another version.
std::optional<EarlierPods> ReadEarlierPods(const Field& annotation, const std::string& version);

}  // namespace fedquota::quota
