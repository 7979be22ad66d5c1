#include "quota/cost/exclusions.h"

#include <algorithm>
#include <nlohmann/json.hpp>

#include "quota/model/parking.h"

namespace fedquota::quota {

namespace {

// Visits each affinity, overflows included.
template <typename Visit>
void ForEachAffinity(Json& placement, Visit visit) {
  if (At(placement, {"clusterAffinity"}).is_object()) visit(placement["clusterAffinity"]);
  if (!At(placement, {"clusterAffinities"}).is_array()) return;
  for (Json& term : placement["clusterAffinities"]) {
    if (term.is_object()) visit(term);
    if (!At(term, {"overflowAffinities"}).is_array()) continue;
    for (Json& overflow : term["overflowAffinities"]) {
      if (overflow.is_object()) visit(overflow);
    }
  }
}

}  // namespace

std::vector<std::string> TakeExclusions(Json& placement) {
  std::vector<std::string> clusters;
  ForEachAffinity(placement, [&](Json& affinity) {
    if (!At(affinity, {"exclude"}).is_array()) return;
    Json& names = affinity["exclude"];
    const auto mark = std::find(names.begin(), names.end(), kSteeredAnnotation);
    if (mark == names.end()) return;
    clusters.clear();
    for (auto name = std::next(mark); name != names.end(); ++name) clusters.push_back(TextAt(*name, {}));
    names.erase(mark, names.end());
    if (names.empty()) affinity.erase("exclude");
  });
  if (At(placement, {"clusterAffinity"}) == Json::object()) placement.erase("clusterAffinity");
  return clusters;
}

Json WithExclusions(Json placement, const std::vector<std::string>& clusters) {
  if (clusters.empty() || !placement.is_object()) return placement;
  if (ItemsAt(placement, {"clusterAffinities"}).empty() && !At(placement, {"clusterAffinity"}).is_object())
    placement["clusterAffinity"] = Json::object();
  ForEachAffinity(placement, [&](Json& affinity) {
    Json names = ItemsAt(affinity, {"exclude"});
    names.push_back(kSteeredAnnotation);
    for (const std::string& cluster : clusters) names.push_back(cluster);
    affinity["exclude"] = std::move(names);
  });
  return placement;
}

}  // namespace fedquota::quota
