#include "quota/model/rollout.h"

#include <algorithm>
#include <nlohmann/json.hpp>

namespace fedquota::quota {

bool Rollout::ShowsChange() const {
  return observed && reported_template_generation >= earlier.template_generation &&
         (earlier.member_generation == 0 || member_generation != earlier.member_generation);
}

int64_t Rollout::NewPods() const {
  if (update == Update::kUnknown || earlier.pod.empty()) return pods;
  if (!earlier.shown) return 0;
  return update == Update::kLeavesAlone ? pods - std::min(pods, earlier.count) : std::min(updated, pods);
}

bool Rollout::Finished() const { return earlier.shown && pods > 0 && NewPods() == pods && !reverts; }

int64_t Rollout::OldPods(int64_t replicas) const {
  if (update == Update::kUnknown || earlier.pod.empty()) return 0;
  const int64_t fresh = NewPods();
  const int64_t old = earlier.shown ? pods - fresh : std::max(pods, earlier.count);
  const bool scales = update == Update::kStartsOld ? !Finished() : update == Update::kScalesOld && (old > 0 || reverts);
  return scales ? std::max(old, replicas - fresh) : old;
}

std::string WriteEarlierPods(const EarlierPods& earlier, const std::string& version) {
  Json buckets = Json::array();
  for (const auto& [bucket, amount] : earlier.pod) {
    const Scope& scope = bucket.scope;
    buckets.push_back(
        {{"resource", bucket.resource},
         {"amount", amount.ToDecimal()},
         {"scope", {scope.pod, scope.best_effort, scope.terminating, scope.priority_class, scope.nodes}}});
  }
  return DumpJson({{"version", version},
                   {"pod", buckets},
                   {"count", earlier.count},
                   {"templateGeneration", earlier.template_generation},
                   {"memberGeneration", earlier.member_generation}});
}

std::optional<EarlierPods> ReadEarlierPods(const Field& annotation, const std::string& version) {
  Result<Document> document = Document::Parse(annotation.Text());
  if (!document || document->Root()["version"].Text() != version) return std::nullopt;
  const Field root = document->Root();
  EarlierPods earlier{{},
                      root["count"].Count().value_or(0),
                      root["templateGeneration"].Count().value_or(0),
                      root["memberGeneration"].Count().value_or(0)};
  for (const Field& bucket : root["pod"].Items()) {
    const std::vector<Field> scope = bucket["scope"].Items();
    if (scope.size() != 5) return std::nullopt;
    earlier.pod.Add({bucket["resource"].Text(),
                     "",
                     {scope[0].Flag(), scope[1].Flag(), scope[2].Flag(), scope[3].Text(), scope[4].Text()}},
                    bucket["amount"].Amount().value_or(Quantity()));
  }
  return document->problems().empty() ? std::optional(earlier) : std::nullopt;
}

}  // namespace fedquota::quota
