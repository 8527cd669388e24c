#include "tests/faults/mock_board.h"

#include <fcntl.h>
#include <sys/socket.h>

#include "common/net/plain_socket.h"

namespace flame::test {

void MockLink::send(const wire::Reply& reply) {
  write(wire::control_packet(reply.SerializeAsString()));
}

void MockLink::send(const wire::Batch& batch) {
  write(encoder_.encode(batch.SerializeAsString()));
}

void MockLink::read_more() {
  std::string bytes(4096, '\0');
  const ssize_t count = TEMP_FAILURE_RETRY(::recv(socket_.get(), bytes.data(), bytes.size(), 0));
  if (count <= 0) throw base::Error("the host has gone");
  splitter_.feed(channel_.receive(bytes.substr(0, count)));
  flush();
}

void MockLink::flush() {
  const std::string bytes = channel_.take_outgoing();
  for (std::string_view rest = bytes; !rest.empty();) {
    const ssize_t count =
        TEMP_FAILURE_RETRY(::send(socket_.get(), rest.data(), rest.size(), MSG_NOSIGNAL));
    if (count <= 0) throw base::Error("the host has gone");
    rest.remove_prefix(count);
  }
}

void MockLink::write(std::string_view plaintext) {
  channel_.send(plaintext);
  flush();
}

MockBoard::MockBoard(wire::Hello hello, Answer answer)
    : hello_(std::move(hello)),
      answer_(std::move(answer)),
      listener_(net::SocketAddress::loopback().listen()),
      address_(net::SocketAddress::own(listener_.get()).value_or(net::SocketAddress()).text()) {
  ::fcntl(listener_.get(), F_SETFL, 0);
  thread_ = std::thread([this] {
    while (base::UniqueFd socket{
        static_cast<int>(TEMP_FAILURE_RETRY(::accept4(listener_.get(), {}, {}, SOCK_CLOEXEC)))}) {
      MockLink link(std::move(socket));
      try {
        serve(link);
      } catch (const base::Error&) {
        continue;  // Every conversation ends with the host going.
      }
    }
  });
}

MockBoard::~MockBoard() {
  ::shutdown(listener_.get(), SHUT_RDWR);
  thread_.join();
}

void MockBoard::serve(MockLink& link) const {
  while (!link.channel_.established()) link.read_more();
  link.write(wire::preamble());
  wire::Reply greeting;
  *greeting.mutable_hello() = hello_;
  link.send(greeting);
  for (;; link.read_more()) {
    while (const std::optional<wire::Packet> packet = link.splitter_.next()) {
      wire::Request request;
      if (!request.ParseFromString(std::string(packet->payload)) || request.has_hello()) continue;
      request.has_heartbeat() ? link.send(wire::Reply()) : answer_(request, link);
    }
  }
}

}  // namespace flame::test
