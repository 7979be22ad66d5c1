#include "server/certificates/certificates.h"

#include <spdlog/spdlog.h>
#include <sys/mman.h>
#include <unistd.h>

#include "kube/files.h"
#include "server/certificates/serving_secret.h"

namespace fedquota::server {
namespace {

using std::chrono::seconds;

webhook::Tls::Files FilesOf(webhook::Tls::Files files, int memory_file) {
  if (memory_file >= 0) files.certificate = files.key = "/proc/self/fd/" + std::to_string(memory_file);
  return files;
}

Result<> MemoryFailure() { return Failure("cannot keep the key in memory: " + std::generic_category().message(errno)); }

}  // namespace

Certificates::Certificates(const CertificateOptions& options, int memory_file)
    : options_(options), memory_file_(memory_file), tls_(FilesOf(options.files, memory_file)) {}

Certificates::~Certificates() {
  thread_ = {};
  if (memory_file_ >= 0) close(memory_file_);
}

Result<std::unique_ptr<Certificates>> Certificates::Start(const CertificateOptions& options, const kube::Client& client,
                                                          const std::string& ns) {
  const bool managed = !options.secret.empty();
  const int memory_file = managed ? memfd_create("serving-pair", MFD_CLOEXEC) : -1;
  if (managed && memory_file < 0) return Failure(MemoryFailure().error());
  std::unique_ptr<Certificates> self(new Certificates(options, memory_file));
  if (const Result<> loaded = managed ? Result<>() : self->LoadFiles(); !loaded) return Failure(loaded.error());
  const auto failures = std::make_shared<controller::FailureLog>(
      managed ? "keep the serving certificate in Secret " + ns + '/' + options.secret
              : "load the new certificate, so the old one stays");
  self->thread_ = controller::Repeat(
      seconds(managed ? 2 : 1), [self = self.get(), managed, client, ns, failures](const std::stop_token& stop) {
        const Result<> loaded = managed ? self->LoadSecret(client.Until(stop), ns) : self->LoadFiles();
        failures->Check(loaded.map_error([](const std::string& cause) { return kube::Error{cause}; }), stop);
      });
  return self;
}

Result<> Certificates::Reload() {
  const bool first = !tls_.ServerContext();
  return tls_.Reload().map([&](bool changed) {
    if (changed && !first) spdlog::info("loaded new certificates");
  });
}

Result<> Certificates::LoadFiles() {
  if (Result<> reloaded = Reload(); !reloaded || options_.ca_file.empty()) return reloaded;
  const kube::Result<std::string> bundle = kube::ReadFile(options_.ca_file);
  if (!bundle) return Failure(bundle.error().message);
  if (!ValidityOf(*bundle)) return Failure(options_.ca_file + " has no PEM certificate");
  if (bundle->find("PRIVATE KEY") != std::string::npos) {
    return Failure(options_.ca_file + " has a private key, which registering would publish");
  }
  const std::lock_guard lock(mutex_);
  bundle_ = *bundle;
  return {};
}

Result<> Certificates::LoadSecret(const kube::Client& client, const std::string& ns) {
  kube::Result<SecretData> data = EnsureSecret(client, ns, options_.secret, [&](SecretData& stored) {
    return RenewServingSecret(stored, options_.hosts, std::chrono::ceil<seconds>(options_.lifetime),
                              std::chrono::system_clock::now());
  });
  if (!data) return Failure(data.error().message);
  const std::string pair = (*data)["tls.crt"] + (*data)["tls.key"];
  const auto size = static_cast<off_t>(pair.size());
  if (pwrite(memory_file_, pair.data(), pair.size(), 0) != size || ftruncate(memory_file_, size) != 0) {
    return MemoryFailure();
  }
  return Reload().map([&] {
    const std::lock_guard lock(mutex_);
    bundle_ = (*data)["ca.crt"];
  });
}

std::string Certificates::Bundle() const {
  const std::lock_guard lock(mutex_);
  return bundle_;
}

}  // namespace fedquota::server
