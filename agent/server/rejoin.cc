#include "agent/server/rejoin.h"

#include <poll.h>
#include <sys/socket.h>
#include <sys/un.h>

#include <array>
#include <cstring>

#include "common/base/error.h"

namespace flame::agent::server {
namespace {

constexpr int kWaitingLogins = 8;
// A login sends its descriptors as soon as it has connected.
constexpr int kHandOverMs = 1000;

// One byte, with a login's input and output.
class StreamsMessage {
 public:
  using Descriptors = std::array<int, 2>;

  StreamsMessage() {
    header_.msg_iov = &data_;
    header_.msg_iovlen = 1;
    header_.msg_control = control_.data();
    header_.msg_controllen = control_.size();
  }

  bool send(int socket, const Descriptors& descriptors) {
    cmsghdr* rights = CMSG_FIRSTHDR(&header_);
    rights->cmsg_len = CMSG_LEN(sizeof descriptors);
    rights->cmsg_level = SOL_SOCKET;
    rights->cmsg_type = SCM_RIGHTS;
    std::memcpy(CMSG_DATA(rights), descriptors.data(), sizeof descriptors);
    return ::sendmsg(socket, &header_, MSG_NOSIGNAL) == 1;
  }

  // -1 for each that did not come.
  Descriptors receive(int socket) {
    Descriptors descriptors = {-1, -1};
    if (::recvmsg(socket, &header_, MSG_DONTWAIT | MSG_CMSG_CLOEXEC) != 1) return descriptors;
    const cmsghdr* rights = CMSG_FIRSTHDR(&header_);
    if (rights != nullptr && rights->cmsg_type == SCM_RIGHTS) {
      std::memcpy(descriptors.data(), CMSG_DATA(rights),
                  std::min<size_t>(sizeof descriptors, rights->cmsg_len - CMSG_LEN(0)));
    }
    return descriptors;
  }

 private:
  char byte_ = 0;
  iovec data_{&byte_, 1};
  alignas(cmsghdr) std::array<char, CMSG_SPACE(sizeof(Descriptors))> control_{};
  msghdr header_{};
};

// `attach` is bind or connect. Empty if that fails.
base::UniqueFd open_abstract(const std::string& name, int flags,
                             int (*attach)(int, const sockaddr*, socklen_t)) {
  sockaddr_un address{AF_UNIX};
  const size_t length =
      ("flameagent-" + name).copy(&address.sun_path[1], sizeof address.sun_path - 1);
  base::UniqueFd socket(::socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC | flags, 0));
  const bool is_attached = attach(socket.get(), reinterpret_cast<const sockaddr*>(&address),
                                  offsetof(sockaddr_un, sun_path) + 1 + length) == 0;
  return is_attached ? std::move(socket) : base::UniqueFd();
}

bool leads_to_own_user(const base::UniqueFd& socket) {
  ucred peer{};
  socklen_t size = sizeof peer;
  return ::getsockopt(socket.get(), SOL_SOCKET, SO_PEERCRED, &peer, &size) == 0 &&
         peer.uid == ::geteuid();
}

}  // namespace

base::UniqueFd listen_for_logins(const std::string& name) {
  base::UniqueFd socket = open_abstract(name, SOCK_NONBLOCK, ::bind);
  if (!socket || ::listen(socket.get(), kWaitingLogins) != 0) {
    throw base::errno_error("a second login could not resume, for want of a Unix socket");
  }
  return socket;
}

std::optional<LoginStreams> accept_login(int listener) {
  base::UniqueFd socket(::accept4(listener, nullptr, nullptr, SOCK_CLOEXEC));
  pollfd message{socket.get(), POLLIN};
  if (!leads_to_own_user(socket) || ::poll(&message, 1, kHandOverMs) != 1) return std::nullopt;
  const auto [input, output] = StreamsMessage().receive(socket.get());
  LoginStreams login{base::UniqueFd(input), base::UniqueFd(output), std::move(socket)};
  if (!login.output) return std::nullopt;
  return login;
}

bool lend_stdio(const std::string& name) {
  const base::UniqueFd socket = open_abstract(name, 0, ::connect);
  if (!leads_to_own_user(socket)) return false;
  if (!StreamsMessage().send(socket.get(), {STDIN_FILENO, STDOUT_FILENO})) return false;
  char byte = 0;
  TEMP_FAILURE_RETRY(::read(socket.get(), &byte, 1));
  return true;
}

}  // namespace flame::agent::server
