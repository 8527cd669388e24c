#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <vector>

#include "host/profiling/binaries/elf_file.h"
#include "host/profiling/unwind/addresses.h"
#include "host/profiling/unwind/instruction.h"
#include "host/profiling/unwind/rule.h"

namespace flame::host::unwind {

// .ARM.exidx and .ARM.extab, as Arm's Exception Handling ABI defines them. They are found through
// the program headers. An entry describes its function only where that makes a call.
class ExceptionIndex {
 public:
  // Empty for null, or for a file of another architecture.
  explicit ExceptionIndex(std::shared_ptr<binaries::ElfFile> file);

  std::optional<Rule> rule_at(ReturnAddress address) const;
  // Sorted. Each is a function's start, but the linker gives like neighbours one entry.
  const std::vector<uint64_t>& starts() const { return starts_; }

 private:
  std::vector<uint8_t> opcodes_of(size_t entry) const;

  std::shared_ptr<binaries::ElfFile> file_;
  uint64_t table_address_ = 0;
  std::vector<uint64_t> starts_;
};

// Nothing if they refuse to unwind, are malformed, or do what no Rule can say.
std::optional<Rule> rule_from_unwind_opcodes(Bytes opcodes);

}  // namespace flame::host::unwind
