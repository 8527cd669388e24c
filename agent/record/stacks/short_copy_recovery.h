#pragma once

#include <cstdint>
#include <span>
#include <vector>

namespace flame::agent::stacks {

// Recovers the part of a stack copy that the kernel wrote but left out of dyn_size.
//
// After a fault, RISC-V kernels before 6.5 report that none of the current piece was copied, though
// its bytes up to the fault are in the ring. A piece is the rest of a page of the ring, or with
// CONFIG_PERF_USE_VMALLOC of the whole ring. Past the fault lies stale data from an earlier lap,
// perhaps another process's stack, and the ring cannot be wiped because it is read-only.
//
// So this keeps a checksum of every 64 bytes of the ring. Bytes that have changed since the last
// lap were written by this copy, and so were all before them. So was the rest of a page of the
// stack that the kernel has counted a part of. Nothing else is trusted.
class ShortCopyRecovery {
 public:
  // A sample's stack area. Positions count the bytes written to the ring, and do not wrap.
  struct Copy {
    uint64_t position = 0;
    uint64_t area_bytes = 0;
    uint64_t counted_bytes = 0;  // The kernel's dyn_size.
    uint64_t stack_pointer = 0;
  };

  // No space in `ring` may have been released to the kernel yet.
  ShortCopyRecovery(std::span<const char> ring, uint64_t page_bytes);

  // Call one of these for every record, in order, before its space is released to the kernel.
  void on_record(uint64_t position, uint64_t bytes);
  // Returns how many bytes of the area belong to the stack.
  uint64_t on_sample(uint64_t position, uint64_t bytes, const Copy& copy);

 private:
  static constexpr uint64_t kChunkBytes = 64;

  enum class Kernel : uint8_t { kUnknown, kLosesUpToAPage, kCountsExactly };

  void learn_from(const Copy& copy);
  uint64_t end_of_page(uint64_t address) const;
  // From the start of the copy to the end of the stack's page that holds `offset`.
  uint64_t bytes_to_end_of_page(const Copy& copy, uint64_t offset) const;
  uint64_t most_written_bytes(const Copy& copy) const;
  uint64_t proven_bytes(const Copy& copy, uint64_t most_bytes) const;
  bool has_changed(uint64_t chunk_position) const;

  std::span<const char> ring_;
  uint64_t page_bytes_;
  std::vector<uint32_t> checksums_;
  Kernel kernel_ = Kernel::kUnknown;
};

}  // namespace flame::agent::stacks
