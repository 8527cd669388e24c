#pragma once

#include <sys/types.h>

#include <atomic>
#include <cstdint>
#include <memory>
#include <vector>

#include "agent/record/marked_memory/marked_file.h"

namespace flame::agent::marked_memory {

// The socket at which a program leaves its memory, which /proc shows only while the process
// lives. Anyone may write to it, so a delivery counts only with the kernel's record of its marker.
class Mailbox {
 public:
  // It receives nothing if other recordings have all the names, or the kernel has no such sockets.
  // The last letter of `first_name` counts the recordings.
  explicit Mailbox(std::string_view first_name);
  ~Mailbox();

  // To wait on; -1 while it takes no more.
  int fd() const;
  // Returns whether it holds any delivery, or could not take one.
  bool collect();
  // Fails if the marker's process has left no such memory.
  base::UniqueFd claim(const target::CodeMapping& marker, size_t bytes);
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

}  // namespace flame::agent::marked_memory
