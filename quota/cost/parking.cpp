#include "quota/cost/parking.h"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <nlohmann/json.hpp>

#include "base/text.h"
#include "quota/cost/exclusions.h"
#include "quota/model/size_caps.h"

namespace fedquota::quota {

namespace {

// Far enough from overflow that a duration can be added to such a time.
int64_t NumberIn(std::string_view text) { return std::clamp<int64_t>(IntegerIn(text), 0, int64_t{1} << 60); }

// Of a list with commas, each item as what is before its "=" and what is after.
std::vector<std::pair<std::string, std::string>> PairsIn(std::string_view text) {
  std::vector<std::pair<std::string, std::string>> pairs;
  for (const std::string& item : Split(text, ',')) {
    if (item.empty() || pairs.size() == kClusters.most) continue;
    pairs.emplace_back(Shortened(item.substr(0, item.find('='))), item.substr(item.find('=') + 1));
  }
  return pairs;
}

std::vector<Target> TargetsIn(std::string_view text) {
  std::vector<Target> targets;
  for (const auto& [cluster, replicas] : PairsIn(text)) targets.push_back({cluster, NumberIn(replicas)});
  return targets;
}

std::vector<std::string> WordsIn(const Field& annotation, size_t count) {
  std::vector<std::string> words = Split(annotation.Text(), ' ');
  words.resize(count);
  return words;
}

Surcharge ReadSurcharge(const Field& annotation) {
  const std::vector<std::string> words = WordsIn(annotation, 2);
  const std::vector<std::string> digests = Split(Shortened(words[0]), '/');
  Surcharge surcharge{digests.front(), digests.size() > 1 ? digests[1] : ""};
  for (const auto& [resource, amount] : PairsIn(words[1]))
    surcharge.amounts.Raise(resource, Quantity::Parse(amount).value_or(Quantity()));
  surcharge.amounts.Cap();
  return surcharge;
}

Timeouts ReadTimeouts(const Field& annotation) {
  const std::vector<std::string> words = WordsIn(annotation, 3);
  Timeouts timeouts{NumberIn(words[0]), NumberIn(words[1])};
  for (const auto& [cluster, nothing] : PairsIn(words[2])) timeouts.clusters.push_back(cluster);
  return timeouts;
}

}  // namespace

std::optional<Parking> ReadParking(const Field& object, const Binding& binding) {
  const Field annotations = object["metadata"]["annotations"];
  const auto has = [&](const char* name) { return static_cast<bool>(annotations[name]); };
  static constexpr std::array kLasting = {kParkedAnnotation,    kHomeAnnotation,     kReturnedAnnotation,
                                          kSurchargeAnnotation, kTimedOutAnnotation, kSteeredAnnotation};
  if (!binding.Unplaced() && binding.suspended != true && std::ranges::none_of(kLasting, has)) return std::nullopt;
  Parking parking;
  parking.parked = binding.suspended == true && annotations[kParkedAnnotation].Text() == "true";
  parking.annotated = has(kParkedAnnotation);
  parking.api_version = Shortened(object["spec"]["resource"]["apiVersion"].Text());
  parking.created = object["metadata"]["creationTimestamp"].Seconds();
  parking.taken_back = NumberIn(annotations[kTakenBackAnnotation].Text());
  parking.arrived = NumberIn(annotations[kArrivedAnnotation].Text());
  for (const Field& condition : object["status"]["conditions"].Items()) {
    const std::string reason = condition["type"].Text() == "Scheduled" ? condition["reason"].Text() : "";
    parking.unplaceable |= reason == "NoClusterFit" || reason == "Unschedulable";
  }
  parking.policy = PolicyDigest(object["spec"]["placement"].ToJson());
  if (const std::vector<std::string> refused = WordsIn(annotations[kRefusedAnnotation], 2);
      refused[0] == parking.policy)
    parking.refused = TargetsIn(refused[1]);
  parking.priority = IntegerIn(annotations[kPriorityAnnotation].Text());
  parking.home = TargetsIn(annotations[kHomeAnnotation].Text());
  parking.returned = NumberIn(annotations[kReturnedAnnotation].Text());
  parking.surcharge = ReadSurcharge(annotations[kSurchargeAnnotation]);
  parking.timeouts = ReadTimeouts(annotations[kTimedOutAnnotation]);
  parking.steered = Shortened(annotations[kSteeredAnnotation].Text());
  return parking;
}

std::string AnnotationOf(const std::vector<Target>& targets) {
  std::vector<std::string> items;
  items.reserve(targets.size());
  for (const Target& target : targets) items.push_back(fmt::format("{}={}", target.cluster, target.replicas));
  return Join(items, ",");
}

std::string AnnotationOf(const Surcharge& surcharge) {
  std::vector<std::string> items;
  for (const auto& [resource, amount] : surcharge.amounts) items.push_back(resource + '=' + amount.ToDecimal());
  return fmt::format("{}/{} {}", surcharge.price, surcharge.overrides, Join(items, ","));
}

std::string AnnotationOf(const Timeouts& timeouts) {
  return fmt::format("{} {} {}", timeouts.count, timeouts.last, Join(timeouts.clusters, ","));
}

std::string PolicyDigest(Json placement) {
  TakeExclusions(placement);
  return Digest(DumpJson(placement));
}

}  // namespace fedquota::quota
