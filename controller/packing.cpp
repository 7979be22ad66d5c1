#include "controller/packing.h"

#include <zlib.h>

#include "base/base64.h"

namespace fedquota::controller {
namespace {

constexpr size_t kMaxPackedBytes = 1'000'000;  // a ConfigMap holds 1 MiB
constexpr size_t kMaxUnpackedBytes = size_t{64} << 20U;

}  // namespace

std::optional<std::string> Deflate(const std::string& text) {
  uLongf size = compressBound(text.size());
  std::string bytes(size, '\0');
  const int status = compress2(reinterpret_cast<Bytef*>(bytes.data()), &size,
                               reinterpret_cast<const Bytef*>(text.data()), text.size(), Z_BEST_SPEED);
  if (status != Z_OK || size > kMaxPackedBytes || text.size() > kMaxUnpackedBytes) return std::nullopt;
  bytes.resize(size);
  return ToBase64(bytes);
}

std::optional<std::string> Inflate(const std::string& packed) {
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
  return status == Z_OK ? std::optional(std::move(text)) : std::nullopt;
}

}  // namespace fedquota::controller
