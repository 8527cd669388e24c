// The table of architectures.
#pragma once

#include <string>
#include <utility>

#include "common/arch/aarch64.h"
#include "common/arch/armv7.h"
#include "common/arch/riscv64.h"
#include "common/arch/x86_64.h"

#ifndef FLAME_NATIVE_ARCH
#error "No header in common/arch describes the architecture that this compiler builds for."
#endif

namespace flame::arch {

// Numbered as wire::Arch, so that code without the generated headers can name an architecture.
enum class Arch : uint8_t { kUnknown, kRiscv64, kAarch64, kX86_64, kArmv7 };

inline constexpr std::pair<Arch, const ArchInfo*> kArchTable[] = {
    {Arch::kRiscv64, &riscv64::kInfo},
    {Arch::kAarch64, &aarch64::kInfo},
    {Arch::kArmv7, &armv7::kInfo},
    {Arch::kX86_64, &x86_64::kInfo},
};
inline constexpr ArchInfo kUnknownArch = {.name = "unknown", .triplet = "unknown-linux-gnu"};

constexpr const ArchInfo& arch_info(Arch arch) {
  for (const auto& [known, info] : kArchTable) {
    if (known == arch) return *info;
  }
  return kUnknownArch;
}

constexpr std::string_view arch_name(Arch arch) {
  return arch_info(arch).name;
}

// The first whose ArchInfo matches. Like the functions below, it gives kUnknown for none.
constexpr Arch find_arch(const auto& matches) {
  for (const auto& [arch, info] : kArchTable) {
    if (matches(*info)) return arch;
  }
  return Arch::kUnknown;
}

// By its name or an alias.
constexpr Arch arch_named(std::string_view name) {
  return find_arch([&](const ArchInfo& info) {
    return name == info.name || std::ranges::count(info.aliases, name) != 0;
  });
}

// By what uname -m prints, even on a core that is too old for the agent.
constexpr Arch arch_of_kernel(std::string_view machine) {
  return find_arch([&](const ArchInfo& info) {
    return machine == info.name ||
           (!info.uname_prefix.empty() && machine.starts_with(info.uname_prefix));
  });
}

constexpr Arch arch_of_elf(uint16_t machine, bool is_32_bit) {
  return find_arch([&](const ArchInfo& info) {
    return info.elf_machine == machine && info.is_32_bit() == is_32_bit;
  });
}

// That of the 32-bit programs that a kernel for `arch` also runs.
constexpr Arch compat_arch(Arch arch) {
  return find_arch([&](const ArchInfo& info) { return &info == arch_info(arch).compat; });
}

// That of the 64-bit kernels that also run programs for `arch`.
constexpr Arch wider_arch(Arch arch) {
  return find_arch([&](const ArchInfo& info) { return info.compat == &arch_info(arch); });
}

// "riscv64, aarch64, armv7 or x86_64"
inline std::string arch_choices() {
  std::string text;
  for (const auto& entry : kArchTable) {
    if (!text.empty()) text += &entry == std::end(kArchTable) - 1 ? " or " : ", ";
    text += entry.second->name;
  }
  return text;
}

// The one that this program is built for.
inline constexpr const ArchInfo& kNative = FLAME_NATIVE_ARCH::kInfo;
inline constexpr Arch kNativeArch = arch_named(kNative.name);

}  // namespace flame::arch
