#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <span>
#include <vector>

#include "host/profiling/binaries/elf_file.h"
#include "host/profiling/stacks/records.h"
#include "host/profiling/symbolize/symbol_table.h"
#include "host/profiling/symbolize/symbolizer.h"

namespace flame::host::stacks {

// A vmlinux of the board's build, and how far the running kernel lies from its link addresses.
class Vmlinux {
 public:
  Vmlinux(const binaries::BinaryFiles& files, const KernelImageRecord& image);

  // Nothing until the offset is known.
  std::optional<uint64_t> link_address(uint64_t address) const;
  bool is_placed() const { return offset_.has_value(); }
  // Without an anchor: takes the offset to be 0 if this stack proves it.
  void learn_from(std::span<const uint64_t> kernel_chain);

  std::vector<symbolize::SourceFrame> symbolize(uint64_t link_address) {
    return symbolizer_.symbolize(link_address);
  }

 private:
  bool follows_call_of(uint64_t return_address, uint64_t function) const;

  binaries::BinaryFiles files_;
  symbolize::Symbolizer symbolizer_;
  std::optional<symbolize::SymbolTable> symbols_;  // Only while the offset is sought.
  std::optional<uint64_t> offset_;
};

// A module's .ko of the board's build. The kernel places each of its sections by itself.
class ModuleFile {
 public:
  ModuleFile(const std::shared_ptr<binaries::ElfFile>& file, const KernelModuleRecord& module);

  // Empty unless its DWARF agrees that the address is in `function`.
  std::vector<symbolize::SourceFrame> symbolize(uint64_t address, std::string_view function);

 private:
  struct PlacedSection {
    uint64_t on_board;
    uint64_t in_file;
    uint64_t bytes;
  };

  symbolize::Symbolizer symbolizer_;
  std::vector<PlacedSection> sections_;
};

}  // namespace flame::host::stacks
