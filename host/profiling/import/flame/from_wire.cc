#include "host/profiling/import/flame/from_wire.h"

#include <climits>

#include "proto/analysis.pb.h"

namespace flame::host::flame_file {

static_assert(std::size(arch::kArchTable) == wire::Arch_MAX, "wire::Arch needs a value for each");

arch::Arch arch_from_wire(wire::Arch arch) {
  return wire::Arch_IsValid(arch) ? static_cast<arch::Arch>(arch) : arch::Arch::kUnknown;
}

binaries::BoardBinary board_binary_from_wire(const wire::Binary& binary) {
  binaries::BoardBinary board{.path = binary.path().substr(0, PATH_MAX),
                              .identity = {arch_from_wire(binary.arch()), binary.build_id()},
                              .code_hash = binary.code_hash(),
                              .file_bytes = binary.file_bytes()};
  for (const wire::Segment& segment : binary.segments()) {
    board.identity.segments.push_back({segment.file_offset(), segment.file_bytes(),
                                       segment.link_address(), segment.executable()});
  }
  return board;
}

stacks::FilesQuality quality_from_wire(const wire::AnalyzedBinary& binary) {
  const bool is_known = wire::AnalyzedBinary::Symbols_IsValid(binary.symbols());
  const bool is_known_place = wire::AnalyzedBinary::FoundIn_IsValid(binary.found_in());
  return {static_cast<stacks::FilesQuality::Symbols>(is_known ? binary.symbols() : 0),
          binary.had_code(),
          binary.richest_file_bytes(),
          binary.lacked_split_dwarf(),
          binary.had_split_units() || binary.lacked_split_dwarf(),
          static_cast<model::FoundIn>(is_known_place ? binary.found_in() : 0)};
}

wire::AnalyzedBinary analyzed_binary_of(const stacks::BinaryTable::Entry& entry, uint32_t id) {
  wire::AnalyzedBinary analyzed;
  wire::Binary& binary = *analyzed.mutable_binary();
  binary.set_path(entry.board.path);
  if (!entry.rules || !entry.found) {
    analyzed.set_kind(wire::AnalyzedBinary::KIND_FILELESS);
    return analyzed;
  }
  binary.set_id(id);
  binary.set_build_id(entry.board.identity.build_id);
  binary.set_code_hash(entry.board.code_hash);
  binary.set_arch(static_cast<wire::Arch>(entry.board.identity.arch));
  binary.set_file_bytes(entry.board.file_bytes);
  binary.set_unreadable_reason(entry.unreadable_reason);
  for (const base::LoadSegment& segment : entry.board.identity.segments) {
    wire::Segment& added = *binary.add_segments();
    added.set_file_offset(segment.file_offset);
    added.set_file_bytes(segment.file_bytes);
    added.set_link_address(segment.link_address);
    added.set_executable(segment.executable);
  }
  const stacks::FilesQuality quality = stacks::best_of(
      stacks::quality_of(*entry.found), entry.stored.value_or(stacks::FilesQuality{}));
  analyzed.set_symbols(static_cast<wire::AnalyzedBinary::Symbols>(quality.symbols));
  analyzed.set_had_code(quality.has_code);
  analyzed.set_richest_file_bytes(quality.richest_file_bytes);
  analyzed.set_lacked_split_dwarf(quality.lacks_split_dwarf);
  analyzed.set_had_split_units(quality.has_split_units);
  analyzed.set_found_in(static_cast<wire::AnalyzedBinary::FoundIn>(quality.found_in));
  return analyzed;
}

stacks::SampleConfig config_from_wire(const wire::Header& header) {
  stacks::SampleConfig config{.arch = arch_from_wire(header.board().arch()),
                              .stack_copy_bytes = header.stack_copy_bytes(),
                              .is_packed = header.packed()};
  if (header.call_graph() == wire::CALL_GRAPH_FRAME_POINTER) {
    config.call_graph = stacks::CallGraphMode::kFramePointer;
  }
  if (header.unwind() == wire::UNWIND_BOARD) config.unwind = stacks::UnwindSite::kBoard;
  if (header.unwind() == wire::UNWIND_BOTH) config.unwind = stacks::UnwindSite::kBoth;
  for (const wire::Event& event : header.events()) {
    if (event.role() == wire::Event::ROLE_ALLOC) config.has_allocations = true;
    if (event.role() == wire::Event::ROLE_SAMPLED && config.period == 0) {
      config.period = event.period();
    }
  }
  return config;
}

stacks::KernelModuleRecord module_from_wire(const wire::KernelModule& module) {
  stacks::KernelModuleRecord record{module.name(), module.build_id()};
  for (const wire::KernelModule::Section& section : module.sections()) {
    record.section_addresses.emplace(section.name(), section.address());
  }
  return record;
}

}  // namespace flame::host::flame_file
