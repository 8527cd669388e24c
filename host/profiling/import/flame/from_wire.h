#pragma once

#include <vector>

#include "host/profiling/binaries/binary_finder.h"
#include "host/profiling/stacks/binary_table.h"
#include "proto/recording.pb.h"

namespace flame::wire {
class AnalyzedBinary;
}

// A recording's messages as the Resolver takes them. Views in a result point into the message.
namespace flame::host::flame_file {

arch::Arch arch_from_wire(wire::Arch arch);
binaries::BoardBinary board_binary_from_wire(const wire::Binary& binary);
stacks::FilesQuality quality_from_wire(const wire::AnalyzedBinary& binary);
// The way back, for a binary whose files were sought.
wire::AnalyzedBinary analyzed_binary_of(const stacks::BinaryTable::Entry& entry, uint32_t id);
stacks::SampleConfig config_from_wire(const wire::Header& header);
stacks::KernelModuleRecord module_from_wire(const wire::KernelModule& module);

inline std::span<const uint64_t> span_of(const google::protobuf::RepeatedField<uint64_t>& field) {
  return {field.data(), static_cast<size_t>(field.size())};
}

// Without the outer stack and the board's stack, for which the caller must hold memory.
inline stacks::SampleRecord sample_from_wire(const wire::Sample& sample) {
  return {
      .pid = sample.pid(),
      .in_kernel = sample.in_kernel(),
      .is_32_bit = sample.is_32_bit(),
      .kernel_chain = span_of(sample.kernel_chain()),
      .user_chain = span_of(sample.user_chain()),
      .user = {
          sample.register_mask(), sample.registers(), sample.stack(), {}, sample.vector_bytes()}};
}

inline std::vector<unwind::StackPiece> outer_stack_of(const wire::Sample& sample) {
  std::vector<unwind::StackPiece> pieces;
  for (const wire::StackPiece& piece : sample.outer_stack()) {
    if (pieces.empty() || piece.address() > pieces.back().address) {
      pieces.push_back({piece.address(), piece.data()});
    }
  }
  return pieces;
}

}  // namespace flame::host::flame_file
