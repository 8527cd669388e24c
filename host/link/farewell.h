#pragma once

#include <sys/types.h>

#include <string>

#include "common/base/unique_fd.h"

namespace flame::host::link {

// The bytes that tell an agent that its host has left for good, and not merely lost the link. If
// the host dies while this exists, even by SIGKILL, a waiting shell sends them in its place.
class Farewell {
 public:
  // `socket` must outlive this.
  Farewell(std::string text, int socket);
  Farewell(const Farewell&) = delete;
  Farewell& operator=(const Farewell&) = delete;
  // Says nothing.
  ~Farewell();

  // Never waits.
  void say() const;

 private:
  std::string text_;
  int socket_;
  base::UniqueFd lifeline_;  // The shell speaks when this is closed.
  pid_t shell_ = 0;
};

}  // namespace flame::host::link
