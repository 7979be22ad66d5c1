#include "webhook/keys.h"

#include <fmt/format.h>
#include <openssl/crypto.h>
#include <openssl/hmac.h>
#include <openssl/rand.h>

#include <algorithm>
#include <array>
#include <boost/algorithm/string.hpp>
#include <span>
#include <stdexcept>

#include "base/text.h"

namespace fedquota::webhook {
namespace {

constexpr std::string_view kBeforeKey = "/key/";
constexpr const char* kHexDigits = "0123456789abcdef";
constexpr size_t kKeyBytes = 16;
constexpr size_t kShortestSecret = 16;
constexpr size_t kMostSecrets = 8;
constexpr std::chrono::seconds kKeyOutlasts{5};

std::string Hex(std::span<const unsigned char> bytes) { return fmt::format("{:02x}", fmt::join(bytes, "")); }

bool SameKey(const std::string& a, const std::string& b) {
  return a.size() == b.size() && CRYPTO_memcmp(a.data(), b.data(), a.size()) == 0;
}

}  // namespace

std::string NewKey() {
  std::array<unsigned char, kKeyBytes> bytes{};
  if (RAND_bytes(bytes.data(), bytes.size()) != 1) throw std::runtime_error("the system gives no random numbers");
  return Hex(bytes);
}

std::string KeyFrom(const std::string& secret, const std::string& cluster) {
  std::array<unsigned char, EVP_MAX_MD_SIZE> mac{};
  HMAC(EVP_sha256(), secret.data(), static_cast<int>(secret.size()),
       reinterpret_cast<const unsigned char*>(cluster.data()), cluster.size(), mac.data(), nullptr);
  return Hex(std::span(mac).first(kKeyBytes));
}

Result<std::vector<std::string>> ReadSecrets(const std::string& text) {
  if (text.find('\0') != std::string::npos) return Failure("it is binary or UTF-16, and must be text in UTF-8");
  std::vector<std::string> lines;
  boost::split(lines, boost::erase_all_copy(text, "\xEF\xBB\xBF"), boost::is_any_of("\r\n"));
  std::vector<std::string> secrets;
  for (const std::string& line : lines) {
    if (!Trimmed(line).empty()) secrets.emplace_back(Trimmed(line));
  }
  const auto is_short = [](const std::string& secret) { return secret.size() < kShortestSecret; };
  if (secrets.empty() || secrets.size() > kMostSecrets || std::ranges::any_of(secrets, is_short)) {
    return Failure(fmt::format(
        "it must have 1 to {} lines, each a secret of at least {} characters; `openssl rand -hex 32` makes one",
        kMostSecrets, kShortestSecret));
  }
  return secrets;
}

std::string WithKey(const std::string& path, const std::string& key) {
  return key.empty() ? path : fmt::format("{}{}{}", path, kBeforeKey, key);
}

std::string KeyIn(const std::string& path) {
  const size_t at = path.rfind(kBeforeKey);
  const std::string key = at == std::string::npos ? "" : path.substr(at + kBeforeKey.size());
  return key.size() == 2 * kKeyBytes && key.find_first_not_of(kHexDigits) == std::string::npos ? key : "";
}

std::string WithoutKeys(const std::string& text) {
  constexpr size_t kSize = kBeforeKey.size() + 2 * kKeyBytes;
  std::string rest = text;
  for (size_t at = rest.find(kBeforeKey); at != std::string::npos; at = rest.find(kBeforeKey, at + 1)) {
    if (!KeyIn(rest.substr(at, kSize)).empty()) rest.erase(at, kSize);
  }
  return rest;
}

void Keys::SetRegistered(const std::string& cluster, const std::set<std::string>& keys, Instant now) {
  const std::lock_guard lock(mutex_);
  std::map<std::string, Instant>& ends = registered_[cluster];
  for (auto& [key, end] : ends) end = std::min(end, now + kKeyOutlasts);
  for (const std::string& key : keys) ends[key] = Instant::max();
  std::erase_if(ends, [&](const auto& one) { return one.second <= now; });
}

void Keys::SetSecrets(std::vector<std::string> secrets) {
  const std::lock_guard lock(mutex_);
  secrets_ = std::move(secrets);
}

bool Keys::Knows(const std::string& cluster) const {
  const std::lock_guard lock(mutex_);
  return registered_.contains(cluster);
}

bool Keys::Accepts(const std::string& cluster, const std::string& key, Instant now) const {
  const std::lock_guard lock(mutex_);
  const auto ends = registered_.find(cluster);
  const auto lasts = [&](const auto& one) { return now < one.second && SameKey(one.first, key); };
  return (ends != registered_.end() && std::ranges::any_of(ends->second, lasts)) ||
         std::ranges::any_of(secrets_,
                             [&](const std::string& secret) { return SameKey(KeyFrom(secret, cluster), key); });
}

}  // namespace fedquota::webhook
