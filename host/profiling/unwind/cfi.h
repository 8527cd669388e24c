#pragma once

#include <memory>
#include <optional>

#include "host/profiling/binaries/elf_file.h"
#include "host/profiling/unwind/architecture.h"
#include "host/profiling/unwind/rule.h"

struct Dwarf_CFI_s;

namespace flame::host::unwind {

// The rules that a binary states itself: .eh_frame, then the .debug_frame of each of its files.
class CfiTables {
 public:
  CfiTables(const Architecture& architecture, binaries::BinaryFiles files);

  std::optional<Rule> rule_at(uint64_t link_address) const;
  // Unlike rule_at(), it touches nothing of libdw's that other readers of the files share.
  std::optional<Rule> eh_frame_rule_at(uint64_t link_address) const;

 private:
  const Architecture& architecture_;
  binaries::BinaryFiles files_;
  std::unique_ptr<Dwarf_CFI_s, int (*)(Dwarf_CFI_s*)> eh_frame_;
};

}  // namespace flame::host::unwind
