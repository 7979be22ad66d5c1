#include "webhook/server.h"

#include <spdlog/spdlog.h>

#include <atomic>
#include <boost/asio/dispatch.hpp>
#include <boost/asio/ip/tcp.hpp>
#include <boost/asio/ip/v6_only.hpp>
#include <boost/asio/ssl/stream.hpp>
#include <boost/asio/steady_timer.hpp>
#include <boost/asio/strand.hpp>
#include <boost/asio/write.hpp>
#include <boost/beast/core/flat_buffer.hpp>
#include <boost/beast/http/parser.hpp>
#include <boost/beast/http/string_body.hpp>
#include <list>
#include <optional>
#include <thread>

#include "base/contained.h"
#include "webhook/asio_context.h"

namespace fedquota::webhook {
namespace {

namespace asio = boost::asio;
namespace http = boost::beast::http;
using asio::ip::tcp;
using ErrorCode = boost::system::error_code;
using Strand = asio::strand<asio::io_context::executor_type>;
using Socket = asio::basic_stream_socket<tcp, Strand>;
using Timer =
    asio::basic_waitable_timer<std::chrono::steady_clock, asio::wait_traits<std::chrono::steady_clock>, Strand>;

constexpr size_t kReadBytes = size_t{16} << 10U;
constexpr size_t kSmallBodyBytes = size_t{64} << 10U;

class Session;

// What a server's sessions have in common.
struct Sessions {
  ServerOptions options;
  std::atomic<bool> keep_alive = true;
  std::atomic<size_t> buffered_bytes = 0;
  std::atomic<size_t> requests = 0;  // begun and not yet answered
  std::mutex mutex{};                // guards `sessions`
  // The sessions that were last answered longest ago come first.
  std::list<std::weak_ptr<Session>> sessions{};
};

// A session's place among the sessions. The place is the last part of a session to go, so an empty list means that
// nothing uses the server's sockets or timers any more.
class Place {
 public:
  explicit Place(Sessions& shared) : shared_(shared) {
    const std::lock_guard lock(shared_.mutex);
    at_ = shared_.sessions.emplace(shared_.sessions.end());
  }
  Place(const Place&) = delete;
  Place& operator=(const Place&) = delete;
  ~Place() {
    const std::lock_guard lock(shared_.mutex);
    shared_.sessions.erase(at_);
  }

  void MoveToBack(std::weak_ptr<Session> session) {
    const std::lock_guard lock(shared_.mutex);
    *at_ = std::move(session);
    shared_.sessions.splice(shared_.sessions.end(), shared_.sessions, at_);
  }

 private:
  Sessions& shared_;
  decltype(Sessions::sessions)::iterator at_;
};

// A Session serves one connection. All its steps run on its strand.
class Session final : public Exchange, public std::enable_shared_from_this<Session> {
 public:
  Session(Socket socket, Sessions& shared)
      : shared_(shared), socket_(std::move(socket)), delay_(socket_.get_executor()) {}
  Session(const Session&) = delete;
  Session& operator=(const Session&) = delete;
  ~Session() override { EndRequest(); }

  void Start() {
    place_.MoveToBack(weak_from_this());
    Allow(limits().io_timeout);
    asio::dispatch(socket_.get_executor(), [self = shared_from_this()] { self->Greet(); });
  }

  // The server's sweep looks at these from outside the strand.
  bool Overdue(Instant now) const { return now > deadline_.load(); }
  bool Closable() const { return !handling_ && !closing_; }
  void CloseSoon() {
    closing_ = true;
    asio::post(socket_.get_executor(), [self = shared_from_this()] {
      ErrorCode ignored;
      self->closing_ = !self->handling_;
      if (self->closing_) self->socket_.close(ignored);
    });
  }

  const Request& request() const override { return request_; }

  void Reply(Response response) override {
    asio::dispatch(socket_.get_executor(), [self = shared_from_this(), response = std::move(response)] {
      self->Send(response, self->keep_alive_ && self->shared_.keep_alive);
    });
  }

  void After(Duration delay, std::function<void()> step) override {
    asio::dispatch(socket_.get_executor(), [self = shared_from_this(), delay, step = std::move(step)] {
      self->delay_.expires_after(delay);
      self->delay_.async_wait([self, step](ErrorCode /*error*/) { step(); });
    });
  }

 private:
  const ServerLimits& limits() const { return shared_.options.limits; }
  void Allow(Duration time) { deadline_ = std::chrono::steady_clock::now() + time; }

  // The first byte tells TLS from plain HTTP.
  void Greet() {
    if (shared_.options.tls == nullptr) return NextRequest();
    if (!shared_.options.also_plain) return Handshake();
    socket_.async_receive(asio::buffer(&first_byte_, 1), tcp::socket::message_peek,
                          [self = shared_from_this()](ErrorCode error, size_t /*size*/) {
                            if (!error)
                              self->first_byte_ == SSL3_RT_HANDSHAKE ? self->Handshake() : self->NextRequest();
                          });
  }

  void Handshake() {
    const Tls* tls = shared_.options.tls;
    const Tls::Context current = tls->ServerContext();
    if (!current) return;
    context_.emplace(AsioContext(current));
    tls_.emplace(socket_, *context_);
    tls_->async_handshake(asio::ssl::stream_base::server, [self = shared_from_this(), tls](ErrorCode error) {
      if (error) return spdlog::debug("a TLS handshake failed: {}", error.message());
      self->request_.caller = tls->Identify(self->tls_->native_handle());
      self->request_.encrypted = true;
      self->NextRequest();
    });
  }

  void NextRequest() {
    parser_.emplace();
    parser_->header_limit(limits().header_bytes);
    parser_->body_limit(limits().body_bytes);
    Allow(limits().idle_timeout);
    Parse();
  }

  void Read(void (Session::*next)()) {
    auto received = [self = shared_from_this(), next](ErrorCode error, size_t size) {
      self->buffer_.commit(size);
      if (!error) ((*self).*next)();
    };
    if (tls_) {
      tls_->async_read_some(buffer_.prepare(kReadBytes), std::move(received));
    } else {
      socket_.async_read_some(buffer_.prepare(kReadBytes), std::move(received));
    }
  }

  void Write(void (Session::*next)()) {
    auto sent = [self = shared_from_this(), next](ErrorCode error, size_t /*size*/) {
      self->output_ = {};
      if (!error) ((*self).*next)();
    };
    if (tls_) {
      asio::async_write(*tls_, asio::buffer(output_), std::move(sent));
    } else {
      asio::async_write(socket_, asio::buffer(output_), std::move(sent));
    }
  }

  void Parse() {
    if (buffer_.size() > 0 && !std::exchange(in_request_, true)) {
      ++shared_.requests;
      Allow(limits().io_timeout);
    }
    while (buffer_.size() > 0 && !parser_->is_done()) {
      const bool had_headers = parser_->is_header_done();
      ErrorCode error;
      buffer_.consume(parser_->put(buffer_.data(), error));
      if (error == http::error::body_limit)
        return Refuse(413, "the body is larger than " + std::to_string(limits().body_bytes) + " bytes");
      if (error == http::error::header_limit ||
          (error == http::error::need_more && buffer_.size() > limits().header_bytes)) {
        return Refuse(431, "the headers are larger than " + std::to_string(limits().header_bytes) + " bytes");
      }
      if (error == http::error::need_more) break;
      if (error) return Refuse(400, "this is not an HTTP/1.1 request: " + error.message());
      if (!had_headers && parser_->is_header_done() && !AcceptHeaders()) return;
    }
    const size_t size = parser_->get().body().size();
    const size_t all = shared_.buffered_bytes += size - std::exchange(counted_bytes_, size);
    if (all > limits().buffered_bytes && size > kSmallBodyBytes)
      return Refuse(429, "too many large requests are under way");
    return parser_->is_done() ? Handle() : Read(&Session::Parse);
  }

  // Returns whether to go on with the body now.
  bool AcceptHeaders() {
    const Tls* tls = shared_.options.tls;
    if (tls != nullptr && !shared_.options.also_plain && tls->checks_clients() && !request_.caller.verified &&
        !request_.caller.peer) {
      Refuse(401, "a client certificate from the CA in --client-ca-file is required");
      return false;
    }
    Allow(limits().io_timeout);
    if (parser_->get()[http::field::expect] != "100-continue") return true;
    output_ = "HTTP/1.1 100 Continue\r\n\r\n";
    Write(&Session::Parse);
    return false;
  }

  void Handle() {
    http::request<http::string_body> message = parser_->release();
    const std::string target(message.target());
    const size_t mark = target.find('?');
    request_.method = std::string(message.method_string());
    request_.path = target.substr(0, mark);
    request_.query = mark == std::string::npos ? "" : target.substr(mark + 1);
    request_.authorization = std::string(message[http::field::authorization]);
    request_.body = std::move(message.body());
    keep_alive_ = message.keep_alive();
    handling_ = true;
    shared_.options.handler(shared_from_this());
  }

  void Refuse(int status, const std::string& reason) {
    if (shared_.options.on_refusal) shared_.options.on_refusal(status);
    Send({status, reason + '\n'}, false);
  }

  void Send(const Response& response, bool keep_alive) {
    Allow(limits().io_timeout);
    handling_ = false;
    parser_.reset();
    output_ = "HTTP/1.1 " + std::to_string(response.status) + ' ' +
              std::string(http::obsolete_reason(http::int_to_status(response.status))) +
              "\r\nContent-Type: " + response.content_type +
              "\r\nContent-Length: " + std::to_string(response.body.size()) +
              (keep_alive ? "\r\nConnection: keep-alive\r\n\r\n" : "\r\nConnection: close\r\n\r\n");
    if (request_.method != "HEAD") output_ += response.body;
    Write(keep_alive ? &Session::Reuse : &Session::Finish);
  }

  void EndRequest() {
    shared_.buffered_bytes -= std::exchange(counted_bytes_, 0);
    if (std::exchange(in_request_, false)) --shared_.requests;
    std::string().swap(request_.body);
  }

  void Reuse() {
    EndRequest();
    place_.MoveToBack(weak_from_this());
    NextRequest();
  }

  // Closing with input unread would reset the connection and lose the reply, so the rest is read and dropped first.
  void Finish() {
    EndRequest();
    Allow(std::chrono::seconds(2));
    ErrorCode ignored;
    socket_.shutdown(tcp::socket::shutdown_send, ignored);
    tls_.reset();
    Discard();
  }

  void Discard() {
    buffer_.clear();
    Read(&Session::Discard);
  }

  Sessions& shared_;
  Place place_{shared_};
  Socket socket_;
  Timer delay_;
  std::optional<asio::ssl::context> context_;
  std::optional<asio::ssl::stream<Socket&>> tls_;
  boost::beast::flat_buffer buffer_;
  std::optional<http::request_parser<http::string_body>> parser_;
  Request request_;
  std::string output_;
  size_t counted_bytes_ = 0;
  char first_byte_ = 0;
  bool in_request_ = false;
  bool keep_alive_ = false;
  std::atomic<Instant> deadline_{Instant::max()};
  std::atomic<bool> handling_ = false;
  std::atomic<bool> closing_ = false;
};

class AsioServer final : public Server {
 public:
  explicit AsioServer(ServerOptions options) : shared_{std::move(options)} {}
  AsioServer(const AsioServer&) = delete;
  AsioServer& operator=(const AsioServer&) = delete;
  // Another thread may be about to answer a request, so this waits for every session to end.
  ~AsioServer() override {
    SetKeepAlive(false);
    StopAccepting();
    while (connections() > 0) {
      Close(SIZE_MAX, [](const Session& /*session*/) { return true; });
      std::this_thread::sleep_for(std::chrono::milliseconds(2));
    }
    io_.stop();
    threads_.clear();
  }

  ErrorCode Open() {
    const Address& address = shared_.options.address;
    ErrorCode error;
    const auto found = tcp::resolver(io_).resolve(address.host, address.port, tcp::resolver::passive, error);
    // Every interface is best served by the IPv6 wildcard, which takes IPv4 too.
    std::vector<tcp::endpoint> endpoints(found.begin(), found.end());
    if (address.host.empty()) std::reverse(endpoints.begin(), endpoints.end());
    for (const tcp::endpoint& endpoint : endpoints) {
      acceptor_.close(error);
      if (acceptor_.open(endpoint.protocol(), error)) continue;
      acceptor_.set_option(tcp::acceptor::reuse_address(true), error);
      if (address.host.empty()) acceptor_.set_option(asio::ip::v6_only(false), error);
      if (!acceptor_.bind(endpoint, error) && !acceptor_.listen(tcp::acceptor::max_listen_connections, error)) break;
      if (error == asio::error::address_in_use) break;
    }
    if (error) return error;
    port_ = acceptor_.local_endpoint(error).port();
    Accept();
    Sweep();
    for (int i = 0; i < shared_.options.threads; ++i) {
      threads_.emplace_back([this] {
        while (!Contained("the server", [&] { io_.run(); })) continue;
      });
    }
    return error;
  }

  uint16_t port() const override { return port_; }
  size_t connections() const override {
    const std::lock_guard lock(shared_.mutex);
    return shared_.sessions.size();
  }
  void SetKeepAlive(bool keep_alive) override { shared_.keep_alive = keep_alive; }

  void Drain(Duration patience) override {
    SetKeepAlive(false);
    StopAccepting();
    const Instant deadline = std::chrono::steady_clock::now() + patience;
    // The first pause lets a connection that was just accepted begin its request.
    do {
      std::this_thread::sleep_for(std::chrono::milliseconds(50));
    } while (shared_.requests > 0 && std::chrono::steady_clock::now() < deadline);
  }

 private:
  // Closes up to `limit` of the sessions that wait for their callers and meet the condition. Returns how many.
  size_t Close(size_t limit, const std::function<bool(const Session&)>& condition) {
    // Declared before the lock, because a session that ends here takes the lock too.
    std::vector<std::shared_ptr<Session>> seen;
    size_t closed = 0;
    const std::lock_guard lock(shared_.mutex);
    for (auto next = shared_.sessions.begin(); next != shared_.sessions.end() && closed < limit; ++next) {
      Session* session = seen.emplace_back(next->lock()).get();
      if (session == nullptr || !session->Closable() || !condition(*session)) continue;
      session->CloseSoon();
      ++closed;
    }
    return closed;
  }

  void StopAccepting() {
    asio::post(strand_, [this] {
      ErrorCode ignored;
      acceptor_.close(ignored);
    });
  }

  bool MakeRoom() {
    return Close(1, [](const Session& /*session*/) { return true; }) > 0;
  }

  void Accept() {
    acceptor_.async_accept(asio::make_strand(io_), [this](ErrorCode error, Socket socket) {
      if (!acceptor_.is_open()) return;
      if (error) {  // most likely out of file descriptors
        MakeRoom();
        pause_.expires_after(std::chrono::milliseconds(5));
        return pause_.async_wait([this](ErrorCode /*error*/) { Accept(); });
      }
      if (connections() < shared_.options.limits.connections || MakeRoom()) {
        socket.set_option(tcp::no_delay(true), error);
        Contained("the server", [&] { std::make_shared<Session>(std::move(socket), shared_)->Start(); });
      }
      Accept();
    });
  }

  // A single timer serves all timeouts, which spares each request the cost of its own.
  void Sweep() {
    const Instant now = std::chrono::steady_clock::now();
    Contained("the server", [&] { Close(SIZE_MAX, [&](const Session& session) { return session.Overdue(now); }); });
    sweep_.expires_after(shared_.options.limits.io_timeout / 10);
    sweep_.async_wait([this](ErrorCode /*error*/) { Sweep(); });
  }

  mutable Sessions shared_;
  asio::io_context io_;
  Strand strand_ = asio::make_strand(io_);
  asio::basic_socket_acceptor<tcp, Strand> acceptor_{strand_};
  Timer sweep_{strand_};
  Timer pause_{strand_};
  uint16_t port_ = 0;
  std::vector<std::jthread> threads_;
};

}  // namespace

Result<std::unique_ptr<Server>> Server::Listen(ServerOptions options) {
  const std::string where = options.address.host + ':' + options.address.port;
  auto server = std::make_unique<AsioServer>(std::move(options));
  if (const ErrorCode error = server->Open()) return Failure("cannot listen on " + where + ": " + error.message());
  return server;
}

}  // namespace fedquota::webhook
