#pragma once

#include <optional>

#include "host/profiling/binaries/elf_file.h"
#include "host/profiling/golang/function_table.h"
#include "host/profiling/unwind/addresses.h"
#include "host/profiling/unwind/code_map.h"
#include "host/profiling/unwind/rule.h"

namespace flame::host::unwind {

// The rules for Go code, from the frame sizes in its function table. They go before .debug_frame,
// which Go derives from the same sizes without regard to where the runtime changes stacks.
class GoFrames {
 public:
  // `file` may be null. It and `code` must outlive this.
  GoFrames(const Code& code, const binaries::ElfFile* file);

  // Both give nothing outside Go code. Addresses are link-time addresses.
  std::optional<AddressRange> function_at(uint64_t address) const;
  std::optional<Rule> rule_at(CodeAddress address) const;

 private:
  std::optional<Rule> rule_from_table(const golang::Function& function, CodeAddress address) const;

  const Code& code_;
  std::optional<golang::FunctionTable> table_;
};

}  // namespace flame::host::unwind
