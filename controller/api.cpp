#include "controller/api.h"

#include <spdlog/spdlog.h>

#include <nlohmann/json.hpp>

namespace fedquota::controller {

kube::Result<quota::Document> ParseStored(std::string_view text) {
  Result<quota::Document> document = quota::Document::Parse(text, TooDeep::kPrune);
  if (!document) return kube::Failure("the answer is not JSON");
  return std::move(*document);
}

kube::Result<quota::Revision> NewestIn(const kube::Client& client, const quota::Source& source, const std::string& ns) {
  quota::Revision newest;
  const auto page = [&](const Json& items) {
    for (const Json& item : items) newest = std::max(newest, {TextAt(item, {"metadata", "resourceVersion"})});
  };
  const kube::Result<std::string> listed = client.List(ResourceOf(source).Path(ns), page, {"", kube::kMetadataList});
  if (!listed && listed.error().code != kube::kNotFound) return kube::Failure(listed.error());
  return newest;
}

void Trouble::Report(const std::string& cause) {
  const Duration quiet = cause == cause_ ? std::chrono::seconds(60) : std::chrono::seconds(2);
  if (!cause_.empty() && Now() - logged_ < quiet) return;
  spdlog::warn("cannot {}: {}", activity_, cause);
  cause_ = cause;
  logged_ = Now();
}

void Trouble::Clear() {
  if (!std::exchange(cause_, "").empty()) spdlog::info("can {} again", activity_);
}

}  // namespace fedquota::controller
