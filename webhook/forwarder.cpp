#include "webhook/forwarder.h"

#include <boost/asio/connect.hpp>
#include <boost/asio/executor_work_guard.hpp>
#include <boost/asio/ip/tcp.hpp>
#include <boost/asio/ssl/stream.hpp>
#include <boost/asio/steady_timer.hpp>
#include <boost/asio/write.hpp>
#include <boost/beast/core/flat_buffer.hpp>
#include <boost/beast/http/read.hpp>
#include <boost/beast/http/string_body.hpp>
#include <thread>

#include "base/contained.h"
#include "webhook/asio_context.h"

namespace fedquota::webhook {
namespace {

namespace asio = boost::asio;
namespace http = boost::beast::http;
using asio::ip::tcp;
using ErrorCode = boost::system::error_code;

constexpr size_t kMaxIdleLinks = 128;

struct Link {
  Link(asio::io_context& io, const Tls::Context& peer) : context(AsioContext(peer)), stream(io, context) {}

  asio::ssl::context context;
  asio::ssl::stream<tcp::socket> stream;
  boost::beast::flat_buffer buffer;
};

// The idle connections to the latest leader. Only the forwarder's thread uses it.
struct Links {
  std::string address;
  std::vector<std::unique_ptr<Link>> idle;
};

// A Call is a review on its way to another replica.
class Call final : public std::enable_shared_from_this<Call> {
 public:
  Call(asio::io_context& io, const Tls& tls, Links& links, std::string address, std::string message,
       Forwarder::Done done)
      : io_(io),
        tls_(tls),
        links_(links),
        address_(std::move(address)),
        message_(std::move(message)),
        done_(std::move(done)) {}

  void Start(Duration timeout) {
    timer_.expires_after(timeout);
    timer_.async_wait([self = shared_from_this()](ErrorCode cancelled) {
      if (!cancelled) self->Finish(Failure("no answer in time"));
    });
    if (std::exchange(links_.address, address_) != address_) links_.idle.clear();
    if (links_.idle.empty()) return Connect();
    link_ = std::move(links_.idle.back());
    links_.idle.pop_back();
    reused_ = true;
    Send();
  }

 private:
  // A completion handler that goes on to `next` unless the step failed or the call is over.
  auto Then(void (Call::*next)()) {
    return [self = shared_from_this(), next](ErrorCode error, auto&&... /*results*/) {
      if (!self->done_) return;
      if (!error) return ((*self).*next)();
      // The other end may have closed a kept connection. A review is safe to repeat.
      if (std::exchange(self->reused_, false)) return self->Connect();
      self->Finish(Failure(error.message()));
    };
  }

  void Connect() {
    const Tls::Context peer = tls_.PeerContext();
    const Result<Address> address = Address::Parse(address_);
    if (!peer || !address) return Finish(Failure(address ? "the peer key is not loaded yet" : address.error()));
    link_ = std::make_unique<Link>(io_, peer);
    resolver_.async_resolve(address->host, address->port,
                            [self = shared_from_this()](ErrorCode error, const tcp::resolver::results_type& found) {
                              if (error || !self->done_) return self->Finish(Failure(error.message()));
                              asio::async_connect(self->link_->stream.next_layer(), found,
                                                  self->Then(&Call::Handshake));
                            });
  }

  void Handshake() {
    ErrorCode ignored;
    link_->stream.next_layer().set_option(tcp::no_delay(true), ignored);
    Tls::AskForPeer(link_->stream.native_handle());
    link_->stream.async_handshake(asio::ssl::stream_base::client, Then(&Call::Send));
  }

  void Send() { asio::async_write(link_->stream, asio::buffer(message_), Then(&Call::Receive)); }

  void Receive() {
    response_ = {};
    http::async_read(link_->stream, link_->buffer, response_, Then(&Call::Received));
  }

  void Received() {
    if (response_.keep_alive() && links_.address == address_ && links_.idle.size() < kMaxIdleLinks) {
      links_.idle.push_back(std::move(link_));
    }
    Finish(Response{static_cast<int>(response_.result_int()), std::move(response_.body()),
                    std::string(response_[http::field::content_type])});
  }

  void Finish(Result<Response> result) {
    timer_.cancel();
    ErrorCode ignored;
    if (link_) link_->stream.next_layer().close(ignored);
    if (done_) std::exchange(done_, nullptr)(std::move(result));
  }

  asio::io_context& io_;
  const Tls& tls_;
  Links& links_;
  const std::string address_;
  const std::string message_;
  Forwarder::Done done_;  // empty once the call is over
  asio::steady_timer timer_{io_};
  tcp::resolver resolver_{io_};
  std::unique_ptr<Link> link_;
  bool reused_ = false;
  http::response<http::string_body> response_;
};

class AsioForwarder final : public Forwarder {
 public:
  explicit AsioForwarder(const Tls& tls)
      : tls_(tls), thread_([this] {
          while (!Contained("the forwarder", [&] { io_.run(); })) continue;
        }) {}
  AsioForwarder(const AsioForwarder&) = delete;
  AsioForwarder& operator=(const AsioForwarder&) = delete;
  // Each call under way ends by its own timeout.
  ~AsioForwarder() override { work_.reset(); }

  void Post(const std::string& address, const std::string& target, const std::string& body, Duration timeout,
            Done done) override {
    std::string message = "POST " + target +
                          " HTTP/1.1\r\nHost: fedquota\r\nContent-Type: application/json\r\nContent-Length: " +
                          std::to_string(body.size()) + "\r\n\r\n" + body;
    asio::post(io_, [call = std::make_shared<Call>(io_, tls_, links_, address, std::move(message), std::move(done)),
                     timeout] { call->Start(timeout); });
  }

 private:
  const Tls& tls_;
  asio::io_context io_{1};
  Links links_;
  asio::executor_work_guard<asio::io_context::executor_type> work_{io_.get_executor()};
  std::jthread thread_;
};

}  // namespace

std::unique_ptr<Forwarder> Forwarder::Start(const Tls& tls) { return std::make_unique<AsioForwarder>(tls); }

}  // namespace fedquota::webhook
