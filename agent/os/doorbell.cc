#include "agent/os/doorbell.h"

#include <sys/eventfd.h>

#include <csignal>

#include "common/base/error.h"

namespace flame::agent::os {

Doorbell::Doorbell() : fd_(::eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK)) {
  if (!fd_) throw base::errno_error("cannot create an eventfd");
}

void Doorbell::ring() {
  const int interrupted_errno = errno;
  ++rings_;
  ::eventfd_write(fd_.get(), 1);
  errno = interrupted_errno;
}

const Doorbell& catch_sigusr2() {
  static Doorbell bell;
  struct sigaction action {};
  action.sa_handler = [](int) { bell.ring(); };
  action.sa_flags = SA_RESTART;
  ::sigaction(SIGUSR2, &action, nullptr);
  return bell;
}

}  // namespace flame::agent::os
