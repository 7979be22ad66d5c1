#include "kube/credentials.h"

#include <algorithm>

#include "kube/exec_plugin.h"

namespace fedquota::kube {
namespace {

constexpr std::chrono::seconds kFileLifetime{5};

}  // namespace

Result<Credential> Credentials::Load() {
  Credential credential;
  for (const auto& [material, text] : {std::pair{&config_.token, &credential.token},
                                       {&config_.certificate, &credential.certificate},
                                       {&config_.key, &credential.key},
                                       {&config_.ca, &credential.ca}}) {
    Result<std::string> read = material->Read();
    if (!read) return Failure(read.error());
    if (read->empty() && !material->file.empty()) return Failure(material->file + " is empty");
    *text = std::move(*read);
  }
  if (config_.exec) {
    const Result<std::chrono::seconds> lifetime = RunExecPlugin(config_, credential);
    if (!lifetime) return Failure(lifetime.error());
    good_until_ = std::chrono::steady_clock::now() + *lifetime;
  }
  std::string& token = credential.token;
  if (constexpr std::string_view kMark = "\xef\xbb\xbf"; token.starts_with(kMark)) token.erase(0, kMark.size());
  token.erase(token.find_last_not_of(" \t\r\n") + 1);
  token.erase(0, token.find_first_not_of(" \t\r\n"));
  if (std::any_of(token.begin(), token.end(), [](char c) { return c < ' ' || c > '~'; })) {
    return Failure("the token has characters that cannot be sent in a header");
  }
  return credential;
}

Result<Credential> Credentials::Current() {
  const std::lock_guard lock(mutex_);
  const auto now = std::chrono::steady_clock::now();
  if (current_ && now < good_until_) return *current_;
  good_until_ = now + kFileLifetime;
  Result<Credential> loaded = Load();
  if (loaded) current_ = *loaded;
  return current_ ? *current_ : loaded;
}

void Credentials::Invalidate() {
  const std::lock_guard lock(mutex_);
  good_until_ = {};
}

}  // namespace fedquota::kube
