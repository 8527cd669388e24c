#include "host/profiling/import/flame/from_wire.h"

#include <climits>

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

stacks::SampleConfig config_from_wire(const wire::Header& header) {
  stacks::SampleConfig config{.arch = arch_from_wire(header.board().arch()),
                              .stack_copy_bytes = header.stack_copy_bytes()};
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
