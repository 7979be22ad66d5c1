#include "quota/cost/unknown_kinds.h"

#include <fmt/format.h>

#include <nlohmann/json.hpp>

#include "quota/cost/kinds/kinds.h"
#include "quota/model/size_caps.h"

namespace fedquota::quota {
namespace {

bool DescribesPods(const std::string& name, const Json& value) {
  if (name == "containers") return value.is_array() && !value.empty();
  if (name == "container" || name == "script") return value.contains("image");
  if (name == "requests" || name == "limits")
    return value.contains("cpu") || value.contains("memory") || value.contains("nvidia.com/gpu");
  return name == "podTemplate" && value.is_object();
}

bool HoldsPods(const Json& value) {
  if (!value.is_structured()) return false;
  for (auto item = value.begin(); item != value.end(); ++item) {
    if ((value.is_object() && DescribesPods(item.key(), *item)) || HoldsPods(*item)) return true;
  }
  return false;
}

}  // namespace

std::optional<Uncountable> ReadUnknownKind(const Source& source, const Field& object) {
  const auto of_platform = [&](const char* suffix) { return source.group.ends_with(suffix); };
  const bool custom =
      source.group.find('.') != std::string::npos && std::ranges::none_of(kPlatformSuffixes, of_platform);
  if (!KnownToRunPods(source.group, source.kind) && !(custom && HoldsPods(object["spec"].ToJson())))
    return std::nullopt;
  return Uncountable{WhyUnknown(source.group, source.kind), Installs(source.group, source.kind)};
}

std::string WhyUnknown(const std::string& group, const std::string& kind) {
  return fmt::format(
      Installs(group, kind)
          ? fmt::runtime(
                "{}.{} makes pods on the members that its manifest does not show; propagate what it installs instead")
          : fmt::runtime("{}.{} describes pods but has no rule or script, so at most its binding's figures are "
                         "charged; give the kind "
                         "a ResourceInterpreterCustomization"),
      Shortened(kind), Shortened(group));
}

}  // namespace fedquota::quota
