#include "host/profiling/live/live_server.h"

#include <array>
#include <boost/asio/io_context.hpp>
#include <boost/asio/ip/tcp.hpp>
#include <boost/asio/post.hpp>
#include <boost/asio/steady_timer.hpp>
#include <boost/beast/core/flat_buffer.hpp>
#include <boost/beast/http/empty_body.hpp>
#include <boost/beast/http/read.hpp>
#include <boost/beast/http/string_body.hpp>
#include <boost/beast/http/write.hpp>
#include <future>
#include <optional>
#include <thread>
#include <utility>
#include <vector>

#include "common/base/error.h"
#include "common/base/random.h"
#include "host/support/text.h"

namespace flame::host::live {
namespace {

namespace asio = boost::asio;
namespace http = boost::beast::http;
using asio::ip::tcp;
using boost::system::error_code;
using Request = http::request<http::empty_body>;
using Response = http::response<http::string_body>;
using namespace std::chrono_literals;

// Room for the cookies that other servers on 127.0.0.1 have set.
constexpr uint32_t kMaxRequestBytes = 32 << 10;
constexpr size_t kMaxConnections = 32;
// Under the six connections that a browser's tabs share, or none would be left for the data.
constexpr size_t kMaxAwaitingEnd = 4;
constexpr auto kRequestTime = 5s;
constexpr auto kResponseTime = 15s;
constexpr auto kEndTime = 3s;
constexpr auto kAcceptRetry = 100ms;

std::string random_secret() {
  std::array<unsigned char, 16> bytes{};
  if (!base::fill_random(bytes.data(), bytes.size()))
    throw base::errno_error("cannot make a random URL");
  return support::to_hex({reinterpret_cast<const char*>(bytes.data()), bytes.size()});
}

// In a time that does not tell how much of the secret was right.
bool starts_with_secret(std::string_view text, std::string_view secret) {
  if (text.size() < secret.size()) return false;
  unsigned difference = 0;
  for (size_t i = 0; i < secret.size(); ++i) difference |= text[i] ^ secret[i];
  return difference == 0;
}

Response respond(http::status status, const char* type, std::string body) {
  Response response(status, 11, std::move(body));
  response.set(http::field::content_type, type + std::string("; charset=utf-8"));
  response.set(http::field::cache_control, "no-store");
  response.set("Content-Security-Policy", "frame-ancestors 'none'");
  response.set("Cross-Origin-Resource-Policy", "same-origin");
  response.set("Referrer-Policy", "no-referrer");
  response.set("X-Content-Type-Options", "nosniff");
  response.keep_alive(false);
  if (status != http::status::not_modified) response.prepare_payload();
  return response;
}

Response refuse(http::status status) {
  return respond(status, "text/plain", "Open the URL exactly as flamehost printed it.\n");
}

// One request and its response.
struct Connection : std::enable_shared_from_this<Connection> {
  explicit Connection(tcp::socket accepted)
      : socket(std::move(accepted)), deadline(socket.get_executor()) {
    parser.header_limit(kMaxRequestBytes);
  }

  void close() {
    error_code ignored;
    socket.close(ignored);
  }

  void close_after(std::chrono::seconds time) {
    deadline.expires_after(time);
    deadline.async_wait([weak = weak_from_this()](error_code cancelled) {
      if (const auto self = weak.lock(); self && !cancelled) self->close();
    });
  }

  // `sent` is released when the answer has gone, or cannot go.
  void send(Response answer, std::shared_ptr<void> sent = nullptr) {
    response = std::move(answer);
    close_after(kResponseTime);
    http::async_write(socket, response,
                      [self = shared_from_this(), sent = std::move(sent)](error_code, size_t) {});
  }

  // Lives on until it is sent an answer, or the peer closes it.
  void hold() {
    deadline.cancel();
    socket.async_wait(tcp::socket::wait_read, [self = shared_from_this()](error_code) {});
  }

  tcp::socket socket;
  asio::steady_timer deadline;
  boost::beast::flat_buffer buffer{kMaxRequestBytes};
  http::request_parser<http::empty_body> parser;
  Response response;
};

}  // namespace

class LiveServer::Impl {
 public:
  explicit Impl(Content content) : content_(std::move(content)) {
    error_code error;
    acceptor_.open(tcp::v4(), error);
    if (!error) acceptor_.bind({asio::ip::address_v4::loopback(), 0}, error);
    if (!error) acceptor_.listen(tcp::acceptor::max_listen_connections, error);
    if (error) {
      throw base::Error("cannot listen on 127.0.0.1: " + error.message() +
                        "; record without --live");
    }
    host_ = "127.0.0.1:" + std::to_string(acceptor_.local_endpoint().port());
    accept();
    thread_ = std::thread([this] { io_.run(); });
  }

  ~Impl() {
    io_.stop();
    thread_.join();
  }

  std::string origin() const { return "http://" + host_; }
  const std::string& directory() const { return directory_; }

  void end() {
    std::promise<void> promise;
    const std::future<void> is_sent = promise.get_future();
    // Destroying the promise readies the future.
    asio::post(io_, [this, sent = std::make_shared<std::promise<void>>(std::move(promise))] {
      has_ended_ = true;
      for (const auto& weak : std::exchange(awaiting_end_, {})) {
        const auto connection = weak.lock();
        if (!connection) continue;
        error_code ignored;
        connection->socket.cancel(ignored);
        connection->send(answer_end(), sent);
      }
    });
    is_sent.wait_for(kEndTime);
  }

 private:
  void accept() {
    acceptor_.async_accept([this](error_code error, tcp::socket socket) {
      if (!error) serve(std::make_shared<Connection>(std::move(socket)));
      retry_.expires_after(error ? kAcceptRetry : 0ms);
      retry_.async_wait([this](error_code) { accept(); });
    });
  }

  void serve(const std::shared_ptr<Connection>& connection) {
    // The oldest goes, so that idle connections cannot lock the owner out.
    std::erase_if(connections_, [](const auto& weak) { return weak.expired(); });
    if (connections_.size() == kMaxConnections) {
      connections_.front().lock()->close();
      connections_.erase(connections_.begin());
    }
    connections_.push_back(connection);

    connection->close_after(kRequestTime);
    http::async_read(connection->socket, connection->buffer, connection->parser,
                     [this, connection](error_code error, size_t) {
                       if (error) return connection->send(refuse(http::status::bad_request));
                       std::optional<Response> response = answer(connection->parser.get());
                       response ? connection->send(std::move(*response)) : await_end(connection);
                     });
  }

  // It has shown the secret, so it no longer counts among those that make way for others.
  void await_end(const std::shared_ptr<Connection>& connection) {
    std::erase_if(awaiting_end_, [](const auto& weak) { return weak.expired(); });
    if (awaiting_end_.size() == kMaxAwaitingEnd) {
      return connection->send(respond(http::status::service_unavailable, "text/plain", ""));
    }
    std::erase_if(connections_, [&](const auto& weak) { return weak.lock() == connection; });
    awaiting_end_.push_back(connection);
    connection->hold();
  }

  // Another Host is a site whose name was pointed at loopback. A link from anywhere may be
  // followed.
  bool is_foreign(const Request& request) const {
    const std::string_view site = request["Sec-Fetch-Site"];
    return request.count(http::field::host) != 1 || request[http::field::host] != host_ ||
           (request.count(http::field::origin) > 0 && request[http::field::origin] != origin()) ||
           (!site.empty() && site != "same-origin" && request["Sec-Fetch-Mode"] != "navigate");
  }

  // Nothing, for a request that has to wait for the end.
  std::optional<Response> answer(const Request& request) const {
    if (is_foreign(request)) return refuse(http::status::forbidden);
    std::string_view path = request.target();
    path = path.substr(0, path.find('?'));
    if (!starts_with_secret(path, directory_)) return refuse(http::status::not_found);
    path.remove_prefix(directory_.size());
    if (!path.empty() && path != "data" && path != "status" && path != "end") {
      return refuse(http::status::not_found);
    }
    if (request.method() != http::verb::get) return refuse(http::status::method_not_allowed);
    if (path == "end") return has_ended_ ? std::optional(answer_end()) : std::nullopt;
    try {
      if (path == "data") return answer_data(request);
      if (path == "status") return respond(http::status::ok, "application/json", content_.status());
      return respond(http::status::ok, "text/html", content_.page());
    } catch (const std::exception& error) {  // The recording matters more than the page.
      return respond(http::status::internal_server_error, "text/plain", error.what());
    }
  }

  Response answer_data(const Request& request) const {
    const Data data = content_.data();
    const std::string tag = '"' + data.tag + '"';
    const bool known = request[http::field::if_none_match] == tag;
    Response response = respond(known ? http::status::not_modified : http::status::ok, "text/plain",
                                known ? "" : data.json());
    response.set(http::field::etag, tag);
    return response;
  }

  Response answer_end() const {
    const std::string status = content_.status() + '\n';
    try {
      return respond(http::status::ok, "text/plain", status + content_.data().json());
    } catch (const std::exception&) {  // Then the status tells of that failure.
      return respond(http::status::ok, "text/plain", status);
    }
  }

  Content content_;
  bool has_ended_ = false;
  std::string directory_ = "/" + random_secret() + "/";
  std::string host_;
  asio::io_context io_{1};
  tcp::acceptor acceptor_{io_};
  asio::steady_timer retry_{io_};
  std::vector<std::weak_ptr<Connection>> connections_;
  std::vector<std::weak_ptr<Connection>> awaiting_end_;
  std::thread thread_;
};

LiveServer::LiveServer(Content content) : impl_(std::make_unique<Impl>(std::move(content))) {}

LiveServer::~LiveServer() = default;

std::string LiveServer::url() const {
  return impl_->origin() + impl_->directory();
}

void LiveServer::end() {
  impl_->end();
}

}  // namespace flame::host::live
