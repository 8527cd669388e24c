// TCP without Asio or encryption, for the network probe and the agent's port.
#pragma once

#include <netinet/in.h>

#include <chrono>
#include <cstdint>
#include <functional>
#include <optional>
#include <string>

#include "common/base/unique_fd.h"

namespace flame::net {

using Deadline = std::chrono::steady_clock::time_point;
// Called many times a second during any wait. It throws to end the wait.
using StopCheck = std::function<void()>;

inline constexpr int kStopCheckMs = 20;

inline Deadline deadline_in(std::chrono::milliseconds time) {
  return std::chrono::steady_clock::now() + time;
}
inline bool has_passed(Deadline deadline) {
  return std::chrono::steady_clock::now() > deadline;
}

// An IPv4 address is held as IPv6 maps it, so that a dual-stack socket's compares equal.
class SocketAddress {
 public:
  SocketAddress() = default;
  explicit SocketAddress(const sockaddr& address);
  static SocketAddress loopback();
  // Numeric only: "10.0.0.2", "fe80::1%eth0".
  static std::optional<SocketAddress> parse(const std::string& text);
  // The two ends of an IP socket; empty for any other descriptor.
  static std::optional<SocketAddress> own(int socket);
  static std::optional<SocketAddress> peer(int socket);

  uint16_t port() const { return ntohs(address_.sin6_port); }
  SocketAddress with_port(uint16_t port) const;
  const in6_addr& ip() const { return address_.sin6_addr; }
  bool has_ip(const in6_addr& other) const { return IN6_ARE_ADDR_EQUAL(&ip(), &other); }
  // "10.0.0.2", "::1"
  std::string ip_text() const;
  // "10.0.0.2:7000", "[::1]:7000"
  std::string text() const;

  // Both give sockets that never block, and throw Error.
  base::UniqueFd listen() const;
  base::UniqueFd connect(Deadline deadline, const StopCheck& check) const;

 private:
  // A new socket, on which `attach` (bind or connect) has been called. errno tells how that went.
  base::UniqueFd open(int (*attach)(int, const sockaddr*, socklen_t)) const;

  sockaddr_in6 address_{};
};

bool is_loopback(const in6_addr& ip);

// These do nothing to a descriptor that lacks the option.
void set_socket_option(int socket, int level, int option, int value);
// The kernel gives the connection up once the peer's kernel has answered nothing for this long,
// whether or not there is anything to send.
void set_tcp_timeout(int socket, std::chrono::milliseconds time);

// A connection that can be interrupted, and that times out when it stalls. Methods throw Error.
class PlainSocket {
 public:
  PlainSocket(base::UniqueFd socket, StopCheck check);

  int fd() const { return socket_.get(); }
  // Applies to all later calls, even if bytes keep arriving.
  void set_deadline(Deadline deadline) { deadline_ = deadline; }

  void write(const void* data, size_t bytes);
  void read(void* data, size_t bytes);
  // At least one byte.
  size_t read_some(void* data, size_t bytes);

  // Segments that this end has sent again. Empty where the kernel does not say.
  std::optional<uint32_t> retransmits() const;

 private:
  // Takes what send or recv returned, and waits for `events` if that would have blocked.
  size_t progress(ssize_t result, short events);

  base::UniqueFd socket_;
  StopCheck check_;
  Deadline deadline_ = Deadline::max();
};

}  // namespace flame::net
