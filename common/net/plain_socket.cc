#include "common/net/plain_socket.h"

#include <arpa/inet.h>
#include <net/if.h>
#include <netinet/tcp.h>
#include <poll.h>

#include <algorithm>
#include <cstdlib>

#include "common/base/error.h"

namespace flame::net {
namespace {

// Longer than the gaps between the first five retransmissions of a segment.
constexpr std::chrono::seconds kStallTime{15};

bool wait_for(int socket, short events, Deadline deadline, const StopCheck& check) {
  pollfd wanted{socket, events, 0};
  while (::poll(&wanted, 1, kStopCheckMs) != 1) {
    check();
    if (has_passed(deadline)) return false;
  }
  return true;
}

std::optional<SocketAddress> end_of(int socket, int (*ask)(int, sockaddr*, socklen_t*)) {
  sockaddr_storage storage{};
  socklen_t size = sizeof storage;
  auto* address = reinterpret_cast<sockaddr*>(&storage);
  if (ask(socket, address, &size) != 0) return std::nullopt;
  if (storage.ss_family != AF_INET && storage.ss_family != AF_INET6) return std::nullopt;
  return SocketAddress(*address);
}

}  // namespace

SocketAddress::SocketAddress(const sockaddr& address) {
  if (address.sa_family == AF_INET6) {
    std::memcpy(&address_, &address, sizeof address_);
    return;
  }
  sockaddr_in v4{};
  std::memcpy(&v4, &address, sizeof v4);
  address_.sin6_port = v4.sin_port;
  address_.sin6_addr.s6_addr32[2] = htonl(0xffff);
  address_.sin6_addr.s6_addr32[3] = v4.sin_addr.s_addr;
}

SocketAddress SocketAddress::loopback() {
  return parse("127.0.0.1").value_or(SocketAddress());
}

std::optional<SocketAddress> SocketAddress::parse(const std::string& text) {
  const size_t percent = text.find('%');
  const std::string ip = (text.find(':') == text.npos ? "::ffff:" : "") + text.substr(0, percent);
  SocketAddress parsed;
  if (::inet_pton(AF_INET6, ip.c_str(), &parsed.address_.sin6_addr) != 1) return std::nullopt;
  if (percent != text.npos) {
    const char* scope = &text[percent + 1];
    const unsigned index = ::if_nametoindex(scope);
    parsed.address_.sin6_scope_id = index != 0 ? index : std::strtoul(scope, nullptr, 10);
  }
  return parsed;
}

std::optional<SocketAddress> SocketAddress::own(int socket) {
  return end_of(socket, ::getsockname);
}

std::optional<SocketAddress> SocketAddress::peer(int socket) {
  return end_of(socket, ::getpeername);
}

SocketAddress SocketAddress::with_port(uint16_t port) const {
  SocketAddress changed = *this;
  changed.address_.sin6_port = htons(port);
  return changed;
}

std::string SocketAddress::ip_text() const {
  char text[INET6_ADDRSTRLEN] = "";
  return IN6_IS_ADDR_V4MAPPED(&ip()) ? ::inet_ntop(AF_INET, &ip().s6_addr32[3], text, sizeof text)
                                     : ::inet_ntop(AF_INET6, &ip(), text, sizeof text);
}

std::string SocketAddress::text() const {
  const std::string suffix = ":" + std::to_string(port());
  return IN6_IS_ADDR_V4MAPPED(&ip()) ? ip_text() + suffix : "[" + ip_text() + "]" + suffix;
}

base::UniqueFd SocketAddress::open(int (*attach)(int, const sockaddr*, socklen_t)) const {
  const bool is_v4 = IN6_IS_ADDR_V4MAPPED(&ip());  // The kernel may have no IPv6.
  base::UniqueFd socket(
      ::socket(is_v4 ? AF_INET : AF_INET6, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0));
  if (!socket) throw base::errno_error("cannot make a TCP socket");
  set_socket_option(socket.get(), SOL_SOCKET, SO_REUSEADDR, 1);
  if (!is_v4) set_socket_option(socket.get(), IPPROTO_IPV6, IPV6_V6ONLY, 0);
  const sockaddr_in v4{AF_INET, address_.sin6_port, {ip().s6_addr32[3]}};
  sockaddr_in6 v6 = address_;
  v6.sin6_family = AF_INET6;
  const int result = is_v4 ? attach(socket.get(), reinterpret_cast<const sockaddr*>(&v4), sizeof v4)
                           : attach(socket.get(), reinterpret_cast<sockaddr*>(&v6), sizeof v6);
  if (result == 0) errno = 0;
  return socket;
}

base::UniqueFd SocketAddress::listen() const {
  base::UniqueFd socket = open(::bind);
  if (errno != 0 || ::listen(socket.get(), SOMAXCONN) != 0) {
    const int code = errno;
    throw base::errno_error("cannot listen on " + text(), code);
  }
  return socket;
}

base::UniqueFd SocketAddress::connect(Deadline deadline, const StopCheck& check) const {
  base::UniqueFd socket = open(::connect);
  int code = errno;
  if (code == EINPROGRESS) {
    code = ETIMEDOUT;
    socklen_t size = sizeof code;
    if (wait_for(socket.get(), POLLOUT, deadline, check)) {
      ::getsockopt(socket.get(), SOL_SOCKET, SO_ERROR, &code, &size);
    }
  }
  if (code != 0) throw base::errno_error("cannot connect to " + text(), code);
  return socket;
}

bool is_loopback(const in6_addr& ip) {
  return IN6_IS_ADDR_LOOPBACK(&ip) || (IN6_IS_ADDR_V4MAPPED(&ip) && ip.s6_addr[12] == 127);
}

void set_socket_option(int socket, int level, int option, int value) {
  ::setsockopt(socket, level, option, &value, sizeof value);
}

void set_tcp_timeout(int socket, std::chrono::milliseconds time) {
  const int time_ms = static_cast<int>(time.count());
  set_socket_option(socket, SOL_SOCKET, SO_KEEPALIVE, 1);
  set_socket_option(socket, IPPROTO_TCP, TCP_KEEPIDLE, std::max(1, time_ms / 4000));
  set_socket_option(socket, IPPROTO_TCP, TCP_KEEPINTVL, std::max(1, time_ms / 8000));
  set_socket_option(socket, IPPROTO_TCP, TCP_USER_TIMEOUT, time_ms);
}

PlainSocket::PlainSocket(base::UniqueFd socket, StopCheck check)
    : socket_(std::move(socket)), check_(std::move(check)) {
  set_socket_option(fd(), IPPROTO_TCP, TCP_NODELAY, 1);
}

size_t PlainSocket::progress(ssize_t result, short events) {
  const int code = errno;
  check_();
  if (result == 0) throw base::Error("the other end closed the connection");
  if (result < 0 && code != EAGAIN && code != EINTR) throw base::Error(std::strerror(code));
  if (has_passed(deadline_) ||
      (result < 0 &&
       !wait_for(fd(), events, std::min(deadline_, deadline_in(kStallTime)), check_))) {
    throw base::Error("the connection timed out");
  }
  return std::max<ssize_t>(result, 0);
}

void PlainSocket::write(const void* data, size_t bytes) {
  for (size_t done = 0; done < bytes;) {
    const char* rest = static_cast<const char*>(data) + done;
    done += progress(::send(fd(), rest, bytes - done, MSG_DONTWAIT | MSG_NOSIGNAL), POLLOUT);
  }
}

void PlainSocket::read(void* data, size_t bytes) {
  for (size_t done = 0; done < bytes;) {
    done += read_some(static_cast<char*>(data) + done, bytes - done);
  }
}

size_t PlainSocket::read_some(void* data, size_t bytes) {
  size_t count = 0;
  while (count == 0) count = progress(::recv(fd(), data, bytes, MSG_DONTWAIT), POLLIN);
  return count;
}

std::optional<uint32_t> PlainSocket::retransmits() const {
  tcp_info info{};
  socklen_t size = sizeof info;
  if (::getsockopt(fd(), IPPROTO_TCP, TCP_INFO, &info, &size) != 0 ||
      size < offsetof(tcp_info, tcpi_total_retrans) + sizeof info.tcpi_total_retrans) {
    return std::nullopt;
  }
  return info.tcpi_total_retrans;
}

}  // namespace flame::net
