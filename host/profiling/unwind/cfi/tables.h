#pragma once

#include <memory>
#include <optional>
#include <vector>

#include "host/profiling/binaries/elf_file.h"
#include "host/profiling/unwind/architecture.h"
#include "host/profiling/unwind/cfi/fde_index.h"
#include "host/profiling/unwind/rule.h"

struct Dwarf_CFI_s;

namespace flame::host::unwind {

// .eh_frame, or one file's .debug_frame.
class CfiTable {
 public:
  // The file may be null. Once made, this touches nothing that the file's other readers share.
  static CfiTable of_eh_frame(const Architecture& architecture, const binaries::ElfFile* file);
  static CfiTable of_debug_frame(const Architecture& architecture, const binaries::ElfFile& file);

  std::optional<Rule> rule_at(uint64_t link_address) const;
  // The code of the entry that covers an address: a function, or its cold part.
  std::optional<AddressRange> function_at(uint64_t link_address) const;
  AddressRange gap_around(uint64_t link_address) const;
  uint64_t covered_bytes() const { return index_.covered_bytes(); }

 private:
  explicit CfiTable(const Architecture& architecture) : architecture_(&architecture) {}

  const Architecture* architecture_;
  std::shared_ptr<Dwarf_CFI_s> table_;
  FdeIndex index_;
  uint64_t moved_by_ = 0;  // From the table's addresses to link addresses.
};

// The rules that a binary states itself: .eh_frame, then the .debug_frame of each of its files.
class CfiTables {
 public:
  CfiTables(const Architecture& architecture, binaries::BinaryFiles files);

  const CfiTable& eh_frame() const { return eh_frame_; }
  // Null if none does.
  const CfiTable* covering(uint64_t link_address) const;
  std::optional<Rule> rule_at(uint64_t link_address) const;
  // The code around an address that none covers.
  AddressRange gap_around(uint64_t link_address) const;

 private:
  const std::vector<CfiTable>& debug_frames() const;

  const Architecture& architecture_;
  binaries::BinaryFiles files_;
  CfiTable eh_frame_;
  mutable std::optional<std::vector<CfiTable>> debug_frames_;
};

}  // namespace flame::host::unwind
