#pragma once

#include <memory>

#include "controller/api.h"
#include "service/pace.h"

namespace fedquota::controller {

// Reads the stored objects of one source. All namespaces share its thread, so one whose scripts are slow gets only a
// little time for each once it has used its share. One thread uses it.
class StoredReader {
 public:
  StoredReader(quota::Source source, std::shared_ptr<const quota::Scripts> scripts, quota::ReadContext around)
      : source_(std::move(source)), scripts_(std::move(scripts)), around_(std::move(around)) {}

  quota::Object operator()(const quota::Field& object);

 private:
  const quota::Source source_;
  const std::shared_ptr<const quota::Scripts> scripts_;
  const quota::ReadContext around_;
  service::Pace pace_{std::chrono::seconds(10)};
  Instant complained_;
};

}  // namespace fedquota::controller
