#pragma once

#include <cstdint>

#include "common/arch/arch.h"
#include "host/profiling/unwind/instruction.h"

namespace flame::host::unwind {

// Decodes the start of `code`, which lies at `address`. The length is never zero.
using DecodeInstruction = Instruction(Bytes code, uint64_t address);

// All that the unwinder knows of one architecture: its facts, and the decoders of its directory.
struct Architecture : arch::ArchInfo {
  DecodeInstruction* decode = nullptr;
  DecodeInstruction* decode_thumb = nullptr;
  // No real register. Rounding sp down is decoded as a move from it, so that what is then stored on
  // the stack has an address.
  arch::Register realigned_sp = kZero;
};

DecodeInstruction decode_riscv64, decode_aarch64, decode_arm, decode_thumb, decode_x86_64;

inline constexpr Architecture kRiscv64{arch::riscv64::kInfo, decode_riscv64};
inline constexpr Architecture kAarch64{arch::aarch64::kInfo, decode_aarch64};
inline constexpr Architecture kArmv7{arch::armv7::kInfo, decode_arm, decode_thumb};
inline constexpr Architecture kX86_64{arch::x86_64::kInfo, decode_x86_64, nullptr, 18};

// Null for kUnknown. With no default, the compiler asks for the case of a new architecture.
constexpr const Architecture* find_architecture(arch::Arch arch) {
  switch (arch) {
    case arch::Arch::kRiscv64:
      return &kRiscv64;
    case arch::Arch::kAarch64:
      return &kAarch64;
    case arch::Arch::kArmv7:
      return &kArmv7;
    case arch::Arch::kX86_64:
      return &kX86_64;
    case arch::Arch::kUnknown:
      break;
  }
  return nullptr;
}

}  // namespace flame::host::unwind
