#include "agent/record/marked_memory/mailbox.h"

#include <flame_span.h>
#include <sys/socket.h>
#include <sys/un.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <cstring>
#include <thread>

#include "agent/os/system.h"

namespace flame::agent::marked_memory {
namespace {

constexpr size_t kMostDeliveries = 256;
constexpr size_t kMostClosingThreads = 4;
// The kernel's limit for one message. It would close those beyond our room in this thread.
constexpr size_t kMostFilesInMessage = 253;

base::UniqueFd listen_at(std::string_view name) {
  base::UniqueFd listener(::socket(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0));
  sockaddr_un address{.sun_family = AF_UNIX};
  name.copy(address.sun_path + 1, name.size());
  for (int box = 0; listener && box < FLAME_SPAN_MAILBOXES_; ++box) {
    address.sun_path[name.size()] = static_cast<char>(name.back() + box);
    if (::bind(listener.get(), reinterpret_cast<const sockaddr*>(&address),
               offsetof(sockaddr_un, sun_path) + 1 + name.size()) == 0 &&
        ::listen(listener.get(), kMostDeliveries) == 0) {
      return listener;
    }
  }
  return {};
}

std::vector<base::UniqueFd> receive_files(const base::UniqueFd& link) {
  alignas(cmsghdr) std::array<char, CMSG_SPACE(kMostFilesInMessage * sizeof(int))> control{};
  char byte = 0;
  iovec text{&byte, 1};
  msghdr message{.msg_iov = &text,
                 .msg_iovlen = 1,
                 .msg_control = control.data(),
                 .msg_controllen = control.size()};
  std::vector<base::UniqueFd> files;
  if (::recvmsg(link.get(), &message, MSG_DONTWAIT | MSG_CMSG_CLOEXEC) <= 0) return files;
  cmsghdr* rights = CMSG_FIRSTHDR(&message);
  if (rights == nullptr || rights->cmsg_type != SCM_RIGHTS) return files;
  for (size_t i = 0; CMSG_LEN((i + 1) * sizeof(int)) <= rights->cmsg_len; ++i) {
    int file = -1;
    std::memcpy(&file, CMSG_DATA(rights) + i * sizeof file, sizeof file);
    files.emplace_back(file);
  }
  return files;
}

}  // namespace

Mailbox::Mailbox(std::string_view first_name) : listener_(listen_at(first_name)) {}

Mailbox::~Mailbox() {
  ::shutdown(listener_.get(), SHUT_RDWR);
  if (!collect() && fd() >= 0) return;
  if (listener_) deliveries_.push_back({std::move(listener_)});
  close_elsewhere(std::move(deliveries_));
}

int Mailbox::fd() const {
  const bool has_room = deliveries_.size() < kMostDeliveries && *closing_ < kMostClosingThreads;
  return has_room ? listener_.get() : -1;
}

bool Mailbox::collect() {
  while (fd() >= 0) {
    base::UniqueFd link(::accept4(fd(), nullptr, nullptr, SOCK_NONBLOCK | SOCK_CLOEXEC));
    if (!link) return errno != EAGAIN || !deliveries_.empty();
    ucred sender{};
    socklen_t bytes = sizeof sender;
    ::getsockopt(link.get(), SOL_SOCKET, SO_PEERCRED, &sender, &bytes);
    deliveries_.push_back({std::move(link), sender.pid, os::now_ns()});
  }
  return !deliveries_.empty();
}

base::UniqueFd Mailbox::claim(const target::CodeMapping& marker, size_t bytes) {
  collect();
  for (Delivery& delivery : deliveries_) {
    if (delivery.sender != marker.pid) continue;
    if (delivery.files.empty()) delivery.files = receive_files(delivery.link);
    if (delivery.files.empty()) continue;
    if (base::UniqueFd file = reopen(delivery.files.front(), marker, bytes)) return file;
  }
  return {};
}

void Mailbox::discard_through(uint64_t time_ns) {
  const auto end = std::ranges::upper_bound(deliveries_, time_ns, {}, &Delivery::collected_ns);
  std::vector<Delivery> old(std::move_iterator(deliveries_.begin()), std::move_iterator(end));
  deliveries_.erase(deliveries_.begin(), end);
  close_elsewhere(std::move(old));
}

// Closing what a stranger sent, such as a socket that lingers, can take as long as they like.
void Mailbox::close_elsewhere(std::vector<Delivery> deliveries) {
  if (deliveries.empty()) return;
  ++*closing_;
  try {
    std::thread([closing = closing_, own = std::move(deliveries)]() mutable {
      own.clear();
      --*closing;
    }).detach();
  } catch (const std::system_error&) {
    --*closing_;
  }
}

}  // namespace flame::agent::marked_memory
