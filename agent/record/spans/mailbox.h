#pragma once

#include <sys/types.h>

#include <atomic>
#include <cstdint>
#include <memory>
#include <vector>

#include "agent/record/spans/span_memory.h"

namespace flame::agent::spans {

// The socket at which flame_span.h leaves its memory, which /proc shows only while the process
// lives. Anyone may write to it, so a delivery counts only with the kernel's record of its marker.
class Mailbox {
 public:
  // It receives nothing if other recordings have all the names, or the kernel has no such sockets.
  Mailbox();
  ~Mailbox();

  // To wait on; -1 while it takes no more.
  int fd() const;
  // Returns whether it holds any delivery, or could not take one.
  bool collect();
  // Null if the marker's process has left no such memory.
  SharedMemory claim(const target::CodeMapping& marker);
  // A marker is made before its delivery, so call this once the rings have been read up to then.
  void discard_through(uint64_t time_ns);

 private:
  struct Delivery {
    base::UniqueFd link;
    pid_t sender = 0;
    uint64_t collected_ns = 0;
    std::vector<base::UniqueFd> files;
  };

  void close_elsewhere(std::vector<Delivery> deliveries);

  base::UniqueFd listener_;
  std::vector<Delivery> deliveries_;
  std::shared_ptr<std::atomic<size_t>> closing_ = std::make_shared<std::atomic<size_t>>();
};

}  // namespace flame::agent::spans
