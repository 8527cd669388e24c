#pragma once

#include <cstdint>
#include <functional>
#include <optional>
#include <string>

namespace flame::agent::unwind {

// Bytes of one file; fewer where it ends.
using ReadBytes = std::function<std::string(uint64_t offset, size_t bytes)>;

struct FileRange {
  uint64_t offset = 0;
  uint64_t bytes = 0;
  uint64_t link_address = 0;

  bool holds(uint64_t address) const { return address - link_address < bytes; }
};

// What .eh_frame or .debug_frame says of one function: its FDE with its CIE.
struct FrameEntry {
  uint64_t start = 0;
  uint64_t bytes = 0;
  std::string alignment_factors;  // Two LEB128 numbers, as in the CIE.
  uint64_t return_column = 0;
  bool is_signal = false;
  std::string initial_instructions;
  std::string instructions;
  // Set by make_safe.
  bool has_expressions = false;
  bool needs_vector_length = false;
};

// Nothing for a CIE, or an entry that is damaged or of an unknown form. `at` is within `section`.
std::optional<FrameEntry> read_frame_entry(const ReadBytes& read, const FileRange& section,
                                           bool is_debug_frame, uint64_t at);

// libunwind trusts its tables: it indexes arrays with their register numbers, divides by their
// constants and follows their loops, and it reads the operands of an instruction that it does not
// know as instructions. Returns false unless the entry is free of all that. Also blanks the
// instruction that marks a signed return address, which libunwind 1.6 refuses, and puts a constant
// in the place of the register that holds the vector length, which it does not know.
bool make_safe(FrameEntry& entry, uint32_t vector_bytes = 0);

}  // namespace flame::agent::unwind
