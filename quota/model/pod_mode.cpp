#include "quota/model/pod_mode.h"

#include <string>

#include "base/text.h"

namespace fedquota::quota {

PodMode ReadPodMode(const Field& annotation) {
  const std::string value = Lowercase(Trimmed(annotation.Text("off")));
  if (value == "count") return PodMode::kCount;
  if (value == "enforce") return PodMode::kEnforce;
  // YAML reads an `off` without quotes as false.
  if (value != "off" && value != "false") annotation.Reject(Quoted(value) + " is none of off, count and enforce");
  return PodMode::kOff;
}

const char* NameOf(PodMode mode) {
  if (mode == PodMode::kOff) return "off";
  return mode == PodMode::kCount ? "count" : "enforce";
}

std::optional<PodMode> PodModeNamed(std::string_view name) {
  for (const PodMode mode : {PodMode::kOff, PodMode::kCount, PodMode::kEnforce}) {
    if (name == NameOf(mode)) return mode;
  }
  return std::nullopt;
}

}  // namespace fedquota::quota
