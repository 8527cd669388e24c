#pragma once

#include <optional>
#include <string>
#include <vector>

#include "agent/unwind/frame_entry.h"

namespace flame::agent::unwind {

// Finds what one ELF file's own tables say of an address. The file is read piece by piece and never
// mapped, so that it may shrink meanwhile. Addresses are link-time ones.
class UnwindTables {
 public:
  explicit UnwindTables(ReadBytes read);

  std::optional<uint64_t> link_address(uint64_t file_offset) const;
  // From .eh_frame, else from an uncompressed .debug_frame.
  std::optional<FrameEntry> frame_entry(uint64_t address);
  // What .ARM.exidx says, in the form of an entry of .ARM.extab. Empty for nothing.
  std::string exception_entry(uint64_t address) const;
  // In a stub that jumps on, and touches neither the stack nor the return address.
  bool is_in_plt_stub(uint64_t address) const;

  size_t memory_bytes() const;

 private:
  // As in .eh_frame_hdr.
  struct IndexEntry {
    int32_t start;
    int32_t at;
  };
  // A section that has no index in the file, as in a static program.
  struct ScannedSection {
    FileRange range;
    bool is_debug_frame = false;
    bool is_scanned = false;
    std::vector<IndexEntry> index;  // `start` is counted from the first segment.
  };

  template <typename Value>
  Value read_as(uint64_t offset) const;
  void find_sections();
  const FileRange* segment_of(uint64_t address) const;
  uint32_t word_at(uint64_t address) const;
  std::optional<FrameEntry> search_header(uint64_t address) const;
  std::optional<FrameEntry> search(ScannedSection& section, uint64_t address) const;
  void scan(ScannedSection& section) const;

  ReadBytes read_;
  std::vector<FileRange> segments_;
  FileRange header_table_;  // The sorted part of .eh_frame_hdr.
  FileRange exception_index_;
  FileRange plt_;
  FileRange indirect_plt_;
  ScannedSection eh_frame_;
  ScannedSection debug_frame_{.is_debug_frame = true};
};

}  // namespace flame::agent::unwind
