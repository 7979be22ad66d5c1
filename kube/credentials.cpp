#include "kube/credentials.h"

#include <algorithm>

#include "base/text.h"
#include "kube/exec_plugin.h"

namespace fedquota::kube {
namespace {

constexpr std::chrono::seconds kFileLifetime{5};

Result<Renewed<Credential>::Fetched> LoadCredential(const Config& config, const std::stop_token& stop) {
  Renewed<Credential>::Fetched loaded{{}, kFileLifetime, kFileLifetime};
  Credential& credential = loaded.value;
  for (const auto& [material, text] : {std::pair{&config.token, &credential.token},
                                       {&config.certificate, &credential.certificate},
                                       {&config.key, &credential.key},
                                       {&config.ca, &credential.ca}}) {
    Result<std::string> read = material->Read();
    if (!read) return Failure(read.error());
    if (read->empty() && !material->file.empty()) return Failure(material->file + " is empty");
    *text = std::move(*read);
  }
  if (config.exec) {
    const Result<std::chrono::seconds> lifetime = RunExecPlugin(config, credential, stop);
    if (!lifetime) return Failure(lifetime.error());
    loaded.renew_after = Duration(*lifetime) / 2;
    loaded.usable_for = *lifetime;
  }
  std::string& token = credential.token;
  token = std::string(Trimmed(WithoutByteOrderMark(token)));
  if (std::any_of(token.begin(), token.end(), [](char c) { return c < ' ' || c > '~'; })) {
    return Failure("the token has characters that cannot be sent in a header");
  }
  return loaded;
}

}  // namespace

Credentials::Credentials(const Config& config)
    : credential_([config](const std::stop_token& stop) { return LoadCredential(config, stop); },
                  "the credential has not been loaded in time") {}

}  // namespace fedquota::kube
