#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "quota/model/cluster.h"
#include "quota/model/workload.h"

namespace fedquota::quota {

using ClusterNames = std::vector<std::string>;  // sorted

// Divides replicas by the weights that `shares` has in their place. Returns whether nothing had to be rounded.
bool DivideByWeight(int64_t replicas, std::vector<Target>& shares);

// Where Karmada's scheduler can put a binding, by its placement and the Clusters.
class Outlook {
 public:
  struct Spread {
    std::vector<Target> targets;
    bool certain = false;  // otherwise the scheduler may choose other clusters or shares
  };

  // Both must outlive it.
  Outlook(const Binding& binding, const Fleet& fleet);

  // False if the policy does not name its clusters and the Clusters are not known.
  bool known() const { return known_; }
  // Whether the clusters share the replicas. Otherwise each has a copy.
  bool divides() const { return binding_.divided && binding_.replicas > 0 && !binding_.has_components; }
  // Whether the scheduler chooses by clusters alone, and not by their regions or the like.
  bool plain() const { return plain_; }
  // What steering has excluded so far.
  const ClusterNames& excluded() const { return excluded_; }
  // The clusters that the policy allows, and those of them that the scheduler would take now.
  ClusterNames Allowed() const;
  ClusterNames Usable() const;

  // The placement with these clusters excluded. It has no targets if no cluster fits.
  Spread Without(const ClusterNames& excluded, int64_t replicas) const;
  // Whether excluding these leaves the policy satisfied, with as many copies.
  bool MayExclude(const ClusterNames& excluded) const;

 private:
  struct Choice {
    std::string cluster;
    int64_t weight = 0;
    bool usable = true;
  };
  using Term = std::vector<Choice>;

  void AddTerm(const Json& placement, const Json& affinity);
  bool CanUse(const Json& placement, const FleetCluster& cluster) const;
  // Of the first term that has enough clusters left.
  std::vector<Target> Candidates(const ClusterNames& excluded, bool only_usable) const;

  const Binding& binding_;
  const Fleet& fleet_;
  std::vector<Term> terms_;
  ClusterNames excluded_;
  size_t least_ = 1;
  size_t most_ = SIZE_MAX;
  bool known_ = true;
  bool plain_ = true;
  bool by_room_ = false;  // the shares go by the clusters' free nodes
};

}  // namespace fedquota::quota
