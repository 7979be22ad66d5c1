#include "kube/transport.h"

// Otherwise cpprestsdk defines a macro named U, which breaks fmt.
#define _TURN_OFF_PLATFORM_STRING

#include <cpprest/http_client.h>
#include <fmt/core.h>
#include <openssl/x509v3.h>
#include <pplx/threadpool.h>

#include <charconv>
#include <condition_variable>
#include <csignal>
#include <map>
#include <mutex>

#include "base/text.h"
#include "kube/addresses.h"
#include "kube/credentials.h"
#include "kube/impersonation.h"
#include "kube/proxy.h"
#include "kube/system_trust.h"

// This replaces the library's own, which outside Windows frees nothing: each connection through a proxy would leave a
// copy of the proxy's password behind.
void web::details::zero_memory_deleter::operator()(std::string* data) const { delete data; }

namespace fedquota::kube {
namespace {

namespace http = web::http;
namespace ssl = boost::asio::ssl;

// The socket is not read while this much waits for the reader.
constexpr size_t kMaxUnreadBytes = size_t{1} << 20U;
constexpr std::chrono::milliseconds kTimeToClose{200};

// Receives a response from the library's threads, and hands it to the one that waits for it.
class Inbox final : public Concurrency::streams::details::streambuf_state_manager<uint8_t> {
 public:
  Inbox() : streambuf_state_manager(std::ios_base::out) {}

  void Begin(const http::http_response& response) {
    int seconds = 0;
    if (const auto header = response.headers().find("Retry-After"); header != response.headers().end()) {
      std::from_chars(header->second.data(), header->second.data() + header->second.size(), seconds);
    }
    const std::lock_guard lock(mutex_);
    code_ = response.status_code();
    retry_after_ = std::chrono::seconds(std::clamp(seconds, 0, 300));
    changed_.notify_all();
  }

  // An empty `failure` is a clean end.
  void End(std::string failure) {
    const std::lock_guard lock(mutex_);
    ended_ = true;
    failure_ = std::move(failure);
    changed_.notify_all();
  }

  Result<std::pair<int, std::chrono::seconds>> AwaitHeaders(Duration patience, const std::stop_token& stop) {
    std::unique_lock lock(mutex_);
    changed_.wait_for(lock, stop, patience, [&] { return code_ != 0 || ended_; });
    if (code_ != 0) return std::pair(code_, retry_after_);
    return Failure(ended_ ? failure_ : "no answer in time");
  }

  Result<Stream::Status> Take(std::string& into, Duration patience, const std::stop_token& stop) {
    std::unique_lock lock(mutex_);
    changed_.wait_for(lock, stop, patience, [&] { return !unread_.empty() || ended_; });
    if (stop.stop_requested()) return Failure("stopped");
    if (unread_.empty()) {
      if (!failure_.empty()) return Failure(failure_);
      return ended_ ? Stream::Status::kEnd : Stream::Status::kIdle;
    }
    into += unread_;
    Resume(lock);
    return Stream::Status::kData;
  }

  void Abandon() {
    std::unique_lock lock(mutex_);
    abandoned_ = true;
    Resume(lock);
  }

  void AwaitEnd(Duration patience) {
    std::unique_lock lock(mutex_);
    changed_.wait_for(lock, patience, [&] { return ended_; });
  }

  // The library's stream buffer, of which only writing is used.
  bool can_seek() const override { return false; }
  bool has_size() const override { return false; }
  utility::size64_t size() const override { return 0; }
  size_t buffer_size(std::ios_base::openmode /*direction*/) const override { return 0; }
  void set_buffer_size(size_t /*size*/, std::ios_base::openmode /*direction*/) override {}
  size_t in_avail() const override { return 0; }
  pos_type getpos(std::ios_base::openmode /*direction*/) const override { return traits::eof(); }
  pos_type seekpos(pos_type /*position*/, std::ios_base::openmode /*direction*/) override { return traits::eof(); }
  pos_type seekoff(off_type /*offset*/, std::ios_base::seekdir /*way*/, std::ios_base::openmode /*mode*/) override {
    return traits::eof();
  }
  bool acquire(uint8_t*& /*block*/, size_t& /*size*/) override { return false; }
  void release(uint8_t* /*block*/, size_t /*size*/) override {}

 private:
  pplx::task<size_t> _putn(const uint8_t* bytes, size_t size) override {
    const std::lock_guard lock(mutex_);
    if (abandoned_) return pplx::task_from_result(size);
    unread_.append(reinterpret_cast<const char*>(bytes), size);
    changed_.notify_all();
    if (unread_.size() < kMaxUnreadBytes) return pplx::task_from_result(size);
    return pplx::create_task(drained_.emplace()).then([size] { return size; });
  }
  pplx::task<int_type> _putc(uint8_t byte) override {
    return _putn(&byte, 1).then([byte](size_t /*size*/) -> int_type { return byte; });
  }
  pplx::task<int_type> _bumpc() override { return pplx::task_from_result(traits::eof()); }
  int_type _sbumpc() override { return traits::eof(); }
  pplx::task<int_type> _getc() override { return _bumpc(); }
  int_type _sgetc() override { return traits::eof(); }
  pplx::task<int_type> _nextc() override { return _bumpc(); }
  pplx::task<int_type> _ungetc() override { return _bumpc(); }
  pplx::task<size_t> _getn(uint8_t* /*bytes*/, size_t /*size*/) override { return pplx::task_from_result<size_t>(0); }
  size_t _scopy(uint8_t* /*bytes*/, size_t /*size*/) override { return 0; }
  pplx::task<bool> _sync() override { return pplx::task_from_result(true); }
  uint8_t* _alloc(size_t /*size*/) override { return nullptr; }
  void _commit(size_t /*size*/) override {}

  void Resume(std::unique_lock<std::mutex>& lock) {
    unread_.clear();
    const std::optional<pplx::task_completion_event<void>> drained = std::exchange(drained_, std::nullopt);
    lock.unlock();
    if (drained) drained->set();
  }

  std::mutex mutex_;  // guards everything below
  std::condition_variable_any changed_;
  int code_ = 0;
  std::chrono::seconds retry_after_{0};
  std::string unread_;
  std::optional<pplx::task_completion_event<void>> drained_;
  bool ended_ = false;
  bool abandoned_ = false;
  std::string failure_;
};

std::string Describe(const std::exception& error) {
  const auto* http_error = dynamic_cast<const http::http_exception*>(&error);
  const std::string what = error.what();
  if (what.find("SSL handshake") != std::string::npos) {
    return "the TLS handshake failed; check that the server's certificate is signed by the given CA and names its host";
  }
  const bool has_errno = http_error != nullptr && http_error->error_code().value() > 2;
  return has_errno ? what + " (" + http_error->error_code().message() + ')' : what;
}

class HttpStream final : public Stream {
 public:
  explicit HttpStream(std::stop_token stop) : stop_(std::move(stop)) {}
  HttpStream(const HttpStream&) = delete;
  HttpStream& operator=(const HttpStream&) = delete;
  ~HttpStream() override {
    if (!complete_) cancellation_.cancel();
    inbox_->Abandon();
    // The process may be about to exit, and the library never frees a request that it has not ended by then.
    if (stop_.stop_requested()) inbox_->AwaitEnd(kTimeToClose);
  }

  Result<> Start(http::client::http_client& client, http::http_request message, Duration patience) {
    message.set_response_stream(Concurrency::streams::streambuf<uint8_t>(inbox_).create_ostream());
    client.request(message, cancellation_.get_token())
        .then([inbox = inbox_](const http::http_response& response) {
          inbox->Begin(response);
          return response.content_ready();
        })
        .then([inbox = inbox_](const pplx::task<http::http_response>& done) {
          try {
            done.get();
            inbox->End("");
          } catch (const std::exception& error) {
            inbox->End(Describe(error));
          }
        });
    return inbox_->AwaitHeaders(patience, stop_).map([&](const auto& headers) {
      std::tie(code_, retry_after_) = headers;
    });
  }

  int code() const override { return code_; }
  std::chrono::seconds retry_after() const override { return retry_after_; }
  Result<Status> Read(std::string& into, Duration patience) override {
    Result<Status> status = inbox_->Take(into, patience, stop_);
    complete_ = status == Status::kEnd;
    return status;
  }

 private:
  const std::stop_token stop_;
  const std::shared_ptr<Inbox> inbox_ = std::make_shared<Inbox>();
  pplx::cancellation_token_source cancellation_;
  int code_ = 0;
  std::chrono::seconds retry_after_{0};
  bool complete_ = false;
};

// As in Go, any certificate of the CA bundle may end the chain. This replaces the library's check, which takes the name
// from the Host header, port and brackets included.
bool VerifyAs(SSL_CTX* context, const std::string& name) {
  const auto verify = [](X509_STORE_CTX* chain, void* /*argument*/) {
    X509_STORE_CTX_set_verify_cb(chain, [](int verified, X509_STORE_CTX* /*chain*/) { return verified; });
    return X509_verify_cert(chain) == 1 ? 1 : 0;
  };
  SSL_CTX_set_cert_verify_callback(context, verify, nullptr);
  X509_VERIFY_PARAM* rules = SSL_CTX_get0_param(context);
  X509_VERIFY_PARAM_set_flags(rules, X509_V_FLAG_PARTIAL_CHAIN);
  X509_VERIFY_PARAM_set_hostflags(rules, X509_CHECK_FLAG_NO_PARTIAL_WILDCARDS);
  if (IsAddress(name)) return X509_VERIFY_PARAM_set1_ip_asc(rules, name.c_str()) == 1;
  // To OpenSSL, a leading dot means any subdomain, and no name means any name.
  const size_t size = name.size() - (name.ends_with('.') ? 1 : 0);
  return !name.starts_with('.') && size > 0 && X509_VERIFY_PARAM_set1_host(rules, name.data(), size) == 1;
}

// Returns what could not be used, without its text.
std::string Configure(ssl::context& context, const Credential& credential, const std::string& name) {
  boost::system::error_code error;
  if (!VerifyAs(context.native_handle(), name)) throw std::invalid_argument("its host or tls-server-name is not valid");
  SSL_CTX_set_min_proto_version(context.native_handle(), TLS1_2_VERSION);
  if (credential.ca.empty()) {
    context.load_verify_file(SystemTrustFile(), error);
  } else {
    SSL_CTX_set_cert_store(context.native_handle(), X509_STORE_new());  // trust nothing else
    if (context.add_certificate_authority(boost::asio::buffer(credential.ca), error)) return "certificate authority";
  }
  if (credential.certificate.empty()) return "";
  context.set_password_callback([](size_t, ssl::context::password_purpose) { return std::string(); });
  if (context.use_certificate_chain(boost::asio::buffer(credential.certificate), error)) return "client certificate";
  if (context.use_private_key(boost::asio::buffer(credential.key), ssl::context::pem, error)) return "client key";
  return "";
}

// The library gives a URL's host to the resolver as it is, so an IPv6 address must come without brackets. It takes the
// last colon for the port's.
std::string AtAddress(const Url& url, const std::string& address) {
  return fmt::format("{}://{}:{}{}", url.scheme, address, url.port, url.path);
}

// Whether a request has failed before any of it was sent.
bool NeverConnected(const Error& error) {
  return error.message.starts_with("Failed to connect") || error.message.starts_with("Error resolving");
}

web::web_proxy ProxyAt(const Url& url, const std::string& address) {
  web::web_proxy proxy{web::uri(AtAddress(url, address))};
  if (!url.user.empty() || !url.password.empty()) proxy.set_credentials({url.user, url.password});
  return proxy;
}

// The library joins the values of one name with commas, which the API server would take for a single group. So each
// further value is written as a line of its own.
void AddLines(http::http_headers& to, const Headers& headers) {
  for (const auto& [name, value] : headers) {
    to[name] = to.has(name) ? fmt::format("{}\r\n{}:{}", to[name], name, value) : value;
  }
}

class HttpTransport final : public Transport {
 public:
  HttpTransport(const Config& config, Url server, std::optional<Proxy> proxy, Headers headers)
      : config_(config),
        server_(std::move(server)),
        proxy_(std::move(proxy)),
        headers_(std::move(headers)),
        credentials_(config),
        addresses_(proxy_ ? proxy_->url.host : server_.host) {}

  Result<std::unique_ptr<Stream>> Open(const Request& request, const std::stop_token& stop) override try {
    const Instant began = std::chrono::steady_clock::now();
    const auto left = [deadline = began + request.timeout] { return deadline - std::chrono::steady_clock::now(); };
    const Result<Credential> credential = credentials_.Current(left(), stop);
    if (const Result<> usable = credential.and_then([&](const Credential& current) { return Use(current); }); !usable)
      return Failure(usable.error());
    const Result<std::vector<std::string>> addresses = addresses_.Get(left(), stop);
    if (!addresses) return Failure(Route() + ": " + addresses.error().message);
    for (auto address = addresses->begin();; ++address) {
      auto stream = std::make_unique<HttpStream>(stop);
      const Result<> started = stream->Start(*ClientAt(*address, *addresses), MessageOf(request, *credential), left());
      if (started) {
        addresses_.Worked(*address);
        if (stream->code() == kUnauthorized) credentials_.Renew(left(), stop);
        return stream;
      }
      if (!stop.stop_requested()) addresses_.Failed(*address, began);
      if (std::next(address) == addresses->end() || !NeverConnected(started.error()))
        return Failure(Route() + ": " + started.error().message);
    }
  } catch (const std::exception& error) {
    return Failure(Route() + ": " + error.what());
  }

  Result<> Check() try {
    return credentials_.Current().and_then([&](const Credential& current) { return Use(current); });
  } catch (const std::exception& error) {
    return Failure(fmt::format("{} cannot be used: {}", Route(), error.what()));
  }

 private:
  std::string Route() const {
    return proxy_ ? config_.server + " through the proxy in " + proxy_->setting : config_.server;
  }
  const std::string& CertifiedName() const { return config_.server_name.empty() ? server_.host : config_.server_name; }

  // The library sends this header as the TLS server name too, so a name must go without its port.
  std::string HostHeader() const {
    if (IsAddress(CertifiedName()) || (server_.scheme == "http" && config_.server_name.empty()))
      return server_.Authority();
    return proxy_ ? config_.server_name : CertifiedName();
  }

  http::http_request MessageOf(const Request& request, const Credential& credential) const {
    http::http_request message(request.method);
    message.set_request_uri(request.path);
    message.headers().add("Accept", request.accept);
    message.headers().add("User-Agent", "fedquota");
    if (const std::string host = HostHeader(); !host.empty()) message.headers().add("Host", host);
    AddLines(message.headers(), headers_);
    if (!credential.token.empty()) message.headers().add("Authorization", "Bearer " + credential.token);
    if (!request.body.empty()) {
      message.set_body(std::vector<unsigned char>(request.body.begin(), request.body.end()));
      message.headers().set_content_type(request.content_type);
    }
    return message;
  }

  // Connections carry their certificates, so new certificates need new pools. If those are bad, as when the
  // certificate has been replaced but the key not yet, the old pools stay.
  Result<> Use(const Credential& credential) {
    const std::string identity = credential.certificate + credential.key + credential.ca;
    const std::lock_guard lock(mutex_);
    if (in_use_ && identity == identity_) return {};
    identity_ = identity;
    ssl::context trial(ssl::context::tls_client);
    if (const std::string bad = Configure(trial, credential, CertifiedName()); !bad.empty()) {
      if (in_use_) return {};
      return Failure(fmt::format("the {} for {} is not valid PEM, or does not match", bad, config_.server));
    }
    in_use_ = credential;
    clients_.clear();
    return {};
  }

  // The pool of connections to one of the `known` addresses.
  std::shared_ptr<http::client::http_client> ClientAt(const std::string& address,
                                                      const std::vector<std::string>& known) {
    const std::lock_guard lock(mutex_);
    if (const auto client = clients_.find(address); client != clients_.end()) return client->second;
    std::erase_if(clients_, [&](const auto& client) { return std::ranges::count(known, client.first) == 0; });
    http::client::http_client_config settings;
    settings.set_timeout(std::chrono::hours(1));  // callers have their own, shorter limits
    settings.set_max_redirects(0);
    settings.set_validate_certificates(!config_.insecure);
    settings.set_tlsext_sni_enabled(!IsAddress(CertifiedName()));
    settings.set_ssl_context_callback([credential = *in_use_, name = CertifiedName()](ssl::context& context) {
      Configure(context, credential, name);
    });
    if (proxy_) settings.set_proxy(ProxyAt(proxy_->url, address));
    const std::string base =
        proxy_ ? server_.scheme + "://" + server_.Authority() + server_.path : AtAddress(server_, address);
    return clients_[address] = std::make_shared<http::client::http_client>(base, settings);
  }

  const Config config_;
  const Url server_;
  const std::optional<Proxy> proxy_;
  const Headers headers_;
  Credentials credentials_;
  Addresses addresses_;
  std::mutex mutex_;  // guards the three below
  std::optional<Credential> in_use_;
  std::string identity_;                                                       // of the last credential that was tried
  std::map<std::string, std::shared_ptr<http::client::http_client>> clients_;  // by address
};

}  // namespace

Result<std::shared_ptr<Transport>> Transport::Connect(const Config& config) {
  const Result<Url> server = ParseUrl(config.server);
  if (!server) return Failure("server " + server.error().message);
  if (!server->user.empty() || !server->password.empty()) return Failure("server must not hold a user or a password");
  if (Printable(config.server_name) != config.server_name) return Failure("tls-server-name is not a valid name");
  const Result<std::optional<Proxy>> proxy = ProxyFor(*server, config.proxy, OriginalEnvironment());
  if (!proxy) return Failure(proxy.error());
  Result<Headers> headers = ImpersonationHeaders(config.as);
  if (!headers) return Failure(headers.error());
  headers->insert(headers->end(), config.headers.begin(), config.headers.end());
  auto transport = std::make_shared<HttpTransport>(config, *server, *proxy, *headers);
  if (const Result<> usable = transport->Check(); !usable) return Failure(usable.error());
  return transport;
}

void InitializeTransport() {
  SkipSystemTrustByDefault();
  // The library's threads can still be closing connections as the process exits.
  OPENSSL_init_ssl(OPENSSL_INIT_NO_ATEXIT, nullptr);
  std::signal(SIGPIPE, SIG_IGN);
  // The library's threads must leave signals to main.
  sigset_t all;
  sigset_t before;
  sigfillset(&all);
  pthread_sigmask(SIG_BLOCK, &all, &before);
  crossplat::threadpool::initialize_with_threads(2);
  pthread_sigmask(SIG_SETMASK, &before, nullptr);
}

}  // namespace fedquota::kube
