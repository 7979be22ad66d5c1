#pragma once

#include <chrono>
#include <functional>

#include "quota/model/object.h"
#include "quota/model/served.h"

namespace fedquota::quota {

// What reading an object may have to know of other things. Without it, whatever depends on them is reported as unknown.
struct ReadContext {
  // An object that another refers to. The namespace is empty for one that has none.
  std::function<std::optional<Object>(const Source& source, const std::string& ns, const std::string& name)> find{};
  std::shared_ptr<const ServedResources> served{};
  std::function<std::chrono::system_clock::time_point()> wall_clock{};
  PodMode member_pods = PodMode::kOff;  // of a quota or a Budget that does not say
  bool has_karmada = true;              // on a hub without it, its label on an object means nothing
};

}  // namespace fedquota::quota
