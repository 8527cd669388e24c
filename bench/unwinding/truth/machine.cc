#include "bench/unwinding/truth/machine.h"

namespace flame::truth {

using arch::Arch;

std::span<const arch::Register> Machine::register_order() const {
  static constexpr arch::Register kX86[] = {0, 3,  2,  1,  4,  5,  6,  7,           8,
                                            9, 10, 11, 12, 13, 14, 15, arch::kRegPc};
  if (arch == Arch::kX86_64) return kX86;
  if (arch == Arch::kArmv7) return info.perf_registers.first(16);
  return arch::aarch64::kOrder;  // 0 to 31 and the pc, for riscv64 too.
}

arch::Register Machine::second_link() const {
  return arch == Arch::kRiscv64 ? 5 : arch::kRegNone;
}

arch::Register Machine::goroutine() const {
  if (arch == Arch::kRiscv64) return 27;
  if (arch == Arch::kAarch64) return 28;
  return arch == Arch::kArmv7 ? 10 : 14;
}

unsigned Machine::instruction_bytes(uint32_t code, const Registers& registers) const {
  if (arch == Arch::kX86_64) return 0;
  if (arch == Arch::kRiscv64) return (code & 3) == 3 ? 4 : 2;
  return registers.is_thumb && (code & 0xffff) < 0xe800 ? 2 : 4;
}

unsigned Machine::system_call_bytes(uint32_t code, const Registers& registers) const {
  if (arch == Arch::kX86_64) return (code & 0xffff) == 0x050f ? 2 : 0;
  if (arch == Arch::kRiscv64) return code == 0x00000073 ? 4 : 0;
  if (arch == Arch::kAarch64) return code == 0xd4000001 ? 4 : 0;
  if (registers.is_thumb) return (code & 0xffff) == 0xdf00 ? 2 : 0;
  return code == 0xef000000 ? 4 : 0;
}

bool Machine::is_exit(const Registers& at_system_call) const {
  if (arch == Arch::kX86_64) return at_system_call[0] == 60 || at_system_call[0] == 231;
  const uint64_t number = at_system_call[info.system_call_number];
  return number == info.final_system_calls.exit || number == info.final_system_calls.exit_group;
}

bool Machine::is_clone(const Registers& at_system_call) const {
  if (arch == Arch::kX86_64) return at_system_call[0] == 56;
  return at_system_call[info.system_call_number] == (arch == Arch::kArmv7 ? 120 : 220);
}

bool Machine::is_unsteppable_store(uint32_t code) const {
  return arch == Arch::kAarch64 && (code & 0x3fe00000) == 0x08000000;  // stxr and stlxr
}

}  // namespace flame::truth
