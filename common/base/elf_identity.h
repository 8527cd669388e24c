#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "common/arch/arch.h"

namespace flame::base {

struct LoadSegment {
  uint64_t file_offset = 0;
  uint64_t file_bytes = 0;
  uint64_t link_address = 0;
  bool executable = false;

  bool operator==(const LoadSegment&) const = default;
};

// What identifies a build. It comes only from the program headers, so it survives strip and sstrip,
// and agent and host compute it with this same code.
struct ElfIdentity {
  arch::Arch arch = arch::Arch::kUnknown;
  std::string build_id;  // Raw bytes; empty if there is none.
  std::vector<LoadSegment> segments;
};

// Fills the whole of `out` from `offset`, or returns false.
using ReadAt = std::function<bool(uint64_t offset, void* out, size_t bytes)>;
ReadAt read_from_fd(int fd);
ReadAt read_from_memory(std::string_view image);

// Nothing unless it is a little-endian ELF program or library.
std::optional<ElfIdentity> read_elf_identity(const ReadAt& read);

// The GNU build id among ELF notes, as a segment or sysfs holds them. Raw bytes; empty if none.
std::string build_id_in_notes(std::string_view notes, uint64_t alignment = 4);

// The dynamic loader that a program names. Empty for a static one.
std::string read_interpreter(const ReadAt& read);

// A substitute for a missing build id: SHA-256 of the read-only and executable segments, without
// the ELF and program headers, which stripping rewrites. Raw bytes; empty for a truncated file.
std::string read_code_hash(const ReadAt& read);

// The same for what GNU strip would make of the file. That differs only if a segment holds bytes of
// no loaded section, as Go's hold the section headers and their names: strip clears or drops those.
std::string read_stripped_code_hash(const ReadAt& read);

}  // namespace flame::base
