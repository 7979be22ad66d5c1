#pragma once

#include <map>
#include <memory>
#include <string>
#include <vector>

#include "base/json.h"
#include "quota/model/field.h"

namespace fedquota::quota {

// How long a cluster is not Ready before it is lost.
inline constexpr int64_t kSecondsUntilLost = 300;

// A Cluster object of Karmada.
struct Cluster {
  // As JSON: the parts of the object by which Karmada's scheduler chooses it.
  std::string traits;
  std::vector<std::string> kinds;  // that it serves, as "batch/Job"; sorted, and empty if it has not said
  Amounts allocatable;             // by counted name
  int64_t unready_since = 0;       // in seconds since 1970; 0 while it is Ready, or has not said

  bool operator==(const Cluster&) const = default;
};

// A Cluster with its traits parsed, since every forecast of a placement reads those.
struct FleetCluster : Cluster {
  std::shared_ptr<const Json> json;
};

// By name. An empty fleet means that the Clusters are not known.
using Fleet = std::map<std::string, FleetCluster>;

Cluster ReadCluster(const Field& object);

}  // namespace fedquota::quota
