#include "controller/replicas/handover_map.h"

#include <nlohmann/json.hpp>

#include "controller/api.h"
#include "controller/packing.h"
#include "quota/storage/migrations.h"

namespace fedquota::controller {

Result<std::string> PackHandover(const quota::Handover& handover) {
  std::optional<std::string> packed = Deflate(quota::Encode(handover));
  if (!packed)
    return Failure(std::to_string(handover.holds.size()) + " unconfirmed writes are too many for one ConfigMap");
  return std::move(*packed);
}

Result<quota::Handover> UnpackHandover(const std::string& packed) {
  const std::optional<std::string> text = Inflate(packed);
  if (!text) return Failure("it is damaged");
  Result<quota::Handover> handover = quota::MigrateHandover(*text).and_then(quota::Decode<quota::Handover>);
  if (!handover) return Failure("it is damaged: " + handover.error());
  if (handover->format > quota::kFormatVersion) {
    return Failure("it has format version " + std::to_string(handover->format) + ", from a newer fedquota");
  }
  return handover;
}

kube::Result<quota::StoredHandover> HandoverMap::Read(const kube::Client& client) const {
  const kube::Result<Json> map = client.Get(ConfigMaps().Path(ns_, name_));
  if (!map && map.error().code == kube::kNotFound) return quota::StoredHandover();
  if (!map) return kube::Failure(map.error());
  const std::string packed = TextAt(*map, {"binaryData", "handover"});
  return quota::StoredHandover{TextAt(*map, {"metadata", "resourceVersion"}), TextAt(*map, {"data", "owner"}),
                               packed.empty() ? quota::Handover() : UnpackHandover(packed)};
}

kube::Result<std::string> HandoverMap::Write(const kube::Client& client, const std::string& version,
                                             const std::string& owner, const quota::Handover& handover) const {
  const Result<std::string> packed = PackHandover(handover);
  if (!packed) return kube::Failure(packed.error());
  Json map = {{"metadata", {{"name", name_}, {"resourceVersion", version}}},
              {"data", {{"owner", owner}}},
              {"binaryData", {{"handover", *packed}}}};
  ClaimObject(map);
  return (version.empty() ? client.Create(ConfigMaps().Path(ns_), map)
                          : client.Replace(ConfigMaps().Path(ns_, name_), map))
      .map([](const Json& stored) {
        return TextAt(stored, {"metadata", "resourceVersion"});
      });
}

}  // namespace fedquota::controller
