#include "quota/karmada/forecast/selectors.h"

#include <algorithm>
#include <nlohmann/json.hpp>

namespace fedquota::quota {
namespace {

bool Lists(const Json& list, const std::string& text) {
  return std::ranges::any_of(list, [&](const Json& item) { return TextAt(item, {}) == text; });
}

// A value of `values` may be a list, as a cluster's zones are.
bool Satisfies(const Json& selector, const Json& values) {
  for (const auto& label : At(selector, {"matchLabels"}).items()) {
    if (At(values, {label.key()}).is_null() || TextAt(values, {label.key()}) != TextAt(label.value(), {})) return false;
  }
  return std::ranges::all_of(ItemsAt(selector, {"matchExpressions"}), [&](const Json& term) {
    const std::string op = TextAt(term, {"operator"});
    const Json& value = At(values, {TextAt(term, {"key"})});
    if (op == "Exists" || op == "DoesNotExist") return value.is_null() == (op == "DoesNotExist");
    const bool listed =
        std::ranges::any_of(value, [&](const Json& one) { return Lists(ItemsAt(term, {"values"}), TextAt(one, {})); });
    return listed == (op == "In");
  });
}

Match MatchOfOne(const Json& selector, const Json& object) {
  const std::string ns = TextAt(selector, {"namespace"});
  if (TextAt(selector, {"apiVersion"}) != TextAt(object, {"apiVersion"}) ||
      TextAt(selector, {"kind"}) != TextAt(object, {"kind"}) ||
      (!ns.empty() && ns != TextAt(object, {"metadata", "namespace"}))) {
    return Match::kNone;
  }
  if (const std::string name = TextAt(selector, {"name"}); !name.empty())
    return name == TextAt(object, {"metadata", "name"}) ? Match::kName : Match::kNone;
  const Json& labels = At(selector, {"labelSelector"});
  if (labels.is_null()) return Match::kAll;
  return Satisfies(labels, At(object, {"metadata", "labels"})) ? Match::kLabels : Match::kNone;
}

}  // namespace

Match MatchOf(const Json& selectors, const Json& object) {
  Match best = Match::kNone;
  for (const Json& selector : selectors) best = std::max(best, MatchOfOne(selector, object));
  return best;
}

bool Guesses(const Json& affinity, const Json& cluster) {
  return !cluster.contains("kind") &&
         !(At(affinity, {"labelSelector"}).empty() && At(affinity, {"fieldSelector"}).empty());
}

bool HasCluster(const Json& affinity, const Json& cluster) {
  const std::string name = TextAt(cluster, {"metadata", "name"});
  const Json& names = ItemsAt(affinity, {"clusterNames"});
  if (Lists(ItemsAt(affinity, {"exclude"}), name) || (!names.empty() && !Lists(names, name))) return false;
  const Json fields = {{"provider", At(cluster, {"spec", "provider"})},
                       {"region", At(cluster, {"spec", "region"})},
                       {"zone", At(cluster, {"spec", "zones"})}};
  return Guesses(affinity, cluster) ||
         (Satisfies(At(affinity, {"labelSelector"}), At(cluster, {"metadata", "labels"})) &&
          Satisfies(At(affinity, {"fieldSelector"}), fields));
}

}  // namespace fedquota::quota
