#pragma once

#include <sys/eventfd.h>

#include "common/base/error.h"
#include "common/base/unique_fd.h"

namespace flame::agent::os {

// Ends a recording from another thread or from a signal handler.
class StopSignal {
 public:
  StopSignal() : fd_(::eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK)) {
    if (!fd_) throw base::errno_error("cannot create an eventfd");
  }
  void raise() const { ::eventfd_write(fd_.get(), 1); }
  int fd() const { return fd_.get(); }

 private:
  base::UniqueFd fd_;
};

}  // namespace flame::agent::os
