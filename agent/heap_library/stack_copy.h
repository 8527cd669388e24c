#pragma once

#include <cstdint>

namespace flame::agent::heap_library {

// The calling thread's stack, from some stack pointer up. Its functions change errno.
class StackCopy {
 public:
  explicit StackCopy(uintptr_t sp);

  uint32_t most_bytes() const { return most_bytes_; }
  // Returns how many bytes it could read.
  uint32_t copy_to(void* out) const;

 private:
  uintptr_t sp_;
  uint32_t most_bytes_;
  bool is_thread_stack_;
};

}  // namespace flame::agent::heap_library
