#include "controller/journal.h"

#include <zlib.h>

#include <nlohmann/json.hpp>

#include "kube/base64.h"

namespace fedquota::controller {
namespace {

constexpr size_t kMaxPackedBytes = 1'000'000;  // a ConfigMap holds 1 MiB
constexpr size_t kMaxUnpackedBytes = size_t{64} << 20U;

kube::Resource ConfigMaps() { return {"", "v1", "configmaps"}; }

}  // namespace

kube::Result<std::string> PackHandover(const quota::Handover& handover) {
  const std::string text = quota::Encode(handover);
  uLongf size = compressBound(text.size());
  std::string bytes(size, '\0');
  const int status = compress2(reinterpret_cast<Bytef*>(bytes.data()), &size,
                               reinterpret_cast<const Bytef*>(text.data()), text.size(), Z_BEST_SPEED);
  if (status != Z_OK || size > kMaxPackedBytes || text.size() > kMaxUnpackedBytes) {
    return kube::Failure(std::to_string(handover.holds.size()) + " unconfirmed writes are too many for one ConfigMap");
  }
  bytes.resize(size);
  return kube::ToBase64(bytes);
}

kube::Result<quota::Handover> UnpackHandover(const std::string& packed) {
  const std::string bytes = kube::FromBase64(packed).value_or("");
  std::string text;
  int status = Z_BUF_ERROR;
  for (uLongf room = 1U << 16U; status == Z_BUF_ERROR && room <= kMaxUnpackedBytes; room *= 4) {
    text.resize(room);
    uLongf size = room;
    status = uncompress(reinterpret_cast<Bytef*>(text.data()), &size, reinterpret_cast<const Bytef*>(bytes.data()),
                        bytes.size());
    text.resize(size);
  }
  if (status != Z_OK) return kube::Failure("it is damaged");
  Result<quota::Handover> handover = quota::Decode<quota::Handover>(text);
  if (!handover) return kube::Failure("it is damaged: " + handover.error());
  if (handover->format > quota::kFormatVersion) {
    return kube::Failure("it has format version " + std::to_string(handover->format) + ", from a newer fedquota");
  }
  return std::move(*handover);
}

kube::Result<Journal::Stored> Journal::Read(const kube::Client& client) {
  const kube::Result<Json> map = client.Get(ConfigMaps().Path(ns_, name_));
  if (!map && map.error().code != kube::kNotFound) return kube::Failure(map.error());
  version_ = map ? TextAt(*map, {"metadata", "resourceVersion"}) : "";
  const std::string packed = map ? TextAt(*map, {"binaryData", "handover"}) : "";
  if (packed.empty()) return Stored{};
  kube::Result<quota::Handover> handover = UnpackHandover(packed);
  if (!handover) {
    return kube::Failure("ConfigMap " + ns_ + '/' + name_ + " cannot be read, because " + handover.error().message +
                         "; delete it to go on without the writes that were in flight");
  }
  return Stored{TextAt(*map, {"data", "owner"}), std::move(*handover)};
}

kube::Result<> Journal::Put(const kube::Client& client, const std::string& packed) {
  const Json map = {{"metadata", {{"name", name_}, {"resourceVersion", version_}}},
                    {"data", {{"owner", identity_}}},
                    {"binaryData", {{"handover", packed}}}};
  return (version_.empty() ? client.Create(ConfigMaps().Path(ns_), map)
                           : client.Replace(ConfigMaps().Path(ns_, name_), map))
      .map([&](const Json& stored) {
        version_ = TextAt(stored, {"metadata", "resourceVersion"});
      });
}

kube::Result<> Journal::Write(const kube::Client& client, const quota::Handover& handover) {
  const kube::Result<std::string> packed = PackHandover(handover);
  if (!packed) return kube::Failure(packed.error());
  kube::Result<> written = Put(client, *packed);
  if (written || (written.error().code != kube::kConflict && written.error().code != kube::kNotFound)) return written;
  // A write of ours that timed out may have landed after all.
  const std::string ours = version_;
  const kube::Result<Stored> stored = Read(client);
  if (stored && stored->owner == identity_) return Put(client, *packed);
  version_ = ours;
  return stored ? kube::Failure("another replica has taken over", kube::kConflict) : kube::Failure(stored.error());
}

}  // namespace fedquota::controller
