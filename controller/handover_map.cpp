#include "controller/handover_map.h"

#include <zlib.h>

#include <nlohmann/json.hpp>

#include "base/base64.h"

namespace fedquota::controller {
namespace {

constexpr size_t kMaxPackedBytes = 1'000'000;  // a ConfigMap holds 1 MiB
constexpr size_t kMaxUnpackedBytes = size_t{64} << 20U;

kube::Resource ConfigMaps() { return {"", "v1", "configmaps"}; }

}  // namespace

Result<std::string> PackHandover(const quota::Handover& handover) {
  const std::string text = quota::Encode(handover);
  uLongf size = compressBound(text.size());
  std::string bytes(size, '\0');
  const int status = compress2(reinterpret_cast<Bytef*>(bytes.data()), &size,
                               reinterpret_cast<const Bytef*>(text.data()), text.size(), Z_BEST_SPEED);
  if (status != Z_OK || size > kMaxPackedBytes || text.size() > kMaxUnpackedBytes) {
    return Failure(std::to_string(handover.holds.size()) + " unconfirmed writes are too many for one ConfigMap");
  }
  bytes.resize(size);
  return ToBase64(bytes);
}

Result<quota::Handover> UnpackHandover(const std::string& packed) {
  const std::string bytes = FromBase64(packed).value_or("");
  std::string text;
  int status = Z_BUF_ERROR;
  for (uLongf room = 1U << 16U; status == Z_BUF_ERROR && room <= kMaxUnpackedBytes; room *= 4) {
    text.resize(room);
    uLongf size = room;
    status = uncompress(reinterpret_cast<Bytef*>(text.data()), &size, reinterpret_cast<const Bytef*>(bytes.data()),
                        bytes.size());
    text.resize(size);
  }
  if (status != Z_OK) return Failure("it is damaged");
  Result<quota::Handover> handover = quota::Decode<quota::Handover>(text);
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
  const Json map = {{"metadata", {{"name", name_}, {"resourceVersion", version}}},
                    {"data", {{"owner", owner}}},
                    {"binaryData", {{"handover", *packed}}}};
  return (version.empty() ? client.Create(ConfigMaps().Path(ns_), map)
                          : client.Replace(ConfigMaps().Path(ns_, name_), map))
      .map([](const Json& stored) {
        return TextAt(stored, {"metadata", "resourceVersion"});
      });
}

}  // namespace fedquota::controller
