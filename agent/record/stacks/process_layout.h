#pragma once

#include <sys/types.h>

#include <cstdint>
#include <optional>
#include <vector>

namespace flame::agent::stacks {

struct AddressRange {
  uint64_t start = 0;
  uint64_t end = 0;

  [[gnu::always_inline]] bool contains(uint64_t address) const {
    return address - start < end - start;
  }
};

// Where a process has its code and may have stacks, at one moment.
class ProcessLayout {
 public:
  // Private, writable and anonymous: reading it touches no file or device.
  struct Memory {
    AddressRange range;
    bool is_main_stack = false;
    bool has_guard_page = false;
  };

  // Empty if the thread has gone or its mappings may not be read.
  explicit ProcessLayout(pid_t tid);

  const Memory* memory_at(uint64_t address) const;
  // Pointer authentication may have signed `word`.
  [[gnu::always_inline]] bool is_code(uint64_t word) const {
    word &= address_mask_;
    return all_code_.contains(word) && (last_code_.contains(word) || find_code(word));
  }

 private:
  bool find_code(uint64_t address) const;

  std::vector<Memory> memories_;
  std::vector<AddressRange> code_;
  AddressRange all_code_;
  mutable AddressRange last_code_;
  uint64_t address_mask_ = UINT64_MAX;
};

// The top of a thread's stack, if the kernel knows it. It does for a process's first thread, and
// for other threads that glibc created.
std::optional<uint64_t> stack_top_of(pid_t pid, pid_t tid);
// An address in glibc's descriptor of the thread, which lies just above any stack that glibc made.
std::optional<uint64_t> thread_descriptor_of(pid_t tid);

}  // namespace flame::agent::stacks
