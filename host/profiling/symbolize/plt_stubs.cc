#include "host/profiling/symbolize/plt_stubs.h"

#include <algorithm>
#include <bit>

namespace flame::host::symbolize {
namespace {

using Bytes = std::span<const uint8_t>;

constexpr uint64_t kMaxStubBytes = 24;

struct Stub {
  uint64_t slot = 0;
  uint64_t bytes = 0;
};

// auipc t3, hi; ld t3, lo(t3); jalr t1, t3; nop
std::optional<Stub> decode_riscv64(Bytes code, uint64_t address) {
  const auto auipc = value_at<int32_t>(code, 0);
  const auto load = value_at<int32_t>(code, 4);
  if ((auipc & 0xfff) != 0xe17 || (load & 0xfffff) != 0xe3e03 ||
      value_at<uint32_t>(code, 8) != 0x000e0367) {
    return std::nullopt;
  }
  return Stub{address + (auipc & ~0xfff) + (load >> 20), 16};
}

// [bti c;] adrp x16, page; ldr x17, [x16, lo]; add x16, x16, lo; [autia1716;] br x17
std::optional<Stub> decode_aarch64(Bytes code, uint64_t address) {
  constexpr uint32_t kBtiC = 0xd503245f;
  constexpr uint32_t kAutia1716 = 0xd503219f;
  constexpr uint32_t kBranchX17 = 0xd61f0220;
  const uint64_t adrp_at = value_at<uint32_t>(code, 0) == kBtiC ? 4 : 0;
  const uint64_t branch_at =
      adrp_at + (value_at<uint32_t>(code, adrp_at + 12) == kAutia1716 ? 16 : 12);
  const auto adrp = value_at<uint32_t>(code, adrp_at);
  const auto load = value_at<uint32_t>(code, adrp_at + 4);
  if ((adrp & 0x9f00001f) != 0x90000010 || (load & 0xffc003ff) != 0xf9400211 ||
      value_at<uint32_t>(code, branch_at) != kBranchX17) {
    return std::nullopt;
  }
  const uint32_t page_bits = (adrp >> 5 & 0x7ffff) << 2 | (adrp >> 29 & 3);
  const int64_t pages = static_cast<int32_t>(page_bits << 11) >> 11;
  const uint64_t page = ((address + adrp_at) & ~uint64_t{0xfff}) + pages * 4096;
  return Stub{page + (load >> 10 & 0xfff) * 8, branch_at + 4};
}

// [bx pc;] then add ip, pc, hi; add ip, ip, mid; ldr pc, [ip, lo]!
// or, for a far slot, ldr ip, [pc, 4]; add ip, ip, pc; ldr pc, [ip]; .word distance
std::optional<Stub> decode_armv7(Bytes code, uint64_t address) {
  constexpr uint16_t kThumbBxPc = 0x4778;
  uint64_t at = value_at<uint16_t>(code, 0) == kThumbBxPc ? 4 : 0;
  const auto word = [&](uint64_t offset = 0) { return value_at<uint32_t>(code, at + offset); };
  if (word() == 0xe59fc004 && word(4) == 0xe08cc00f && word(8) == 0xe59cf000) {
    return Stub{static_cast<uint32_t>(address + at + 12 + word(12)), at + 16};
  }
  if (word() >> 12 != 0xe28fc) return std::nullopt;
  uint32_t slot = address + at + 8;
  do {
    slot += std::rotr(word() & 0xff, static_cast<int>(word() >> 7 & 30));
    at += 4;
  } while (word() >> 12 == 0xe28cc && at < kMaxStubBytes);
  if (word() >> 12 != 0xe5bcf) return std::nullopt;
  return Stub{slot + (word() & 0xfff), at + 4};
}

// [endbr64;] [bnd] jmp *slot(%rip); then padding, or the push and jmp of lazy binding
std::optional<Stub> decode_x86_64(Bytes code, uint64_t address) {
  constexpr uint32_t kEndbr64 = 0xfa1e0ff3;
  constexpr uint8_t kBnd = 0xf2;
  constexpr uint8_t kPush = 0x68;
  const bool has_endbr = value_at<uint32_t>(code, 0) == kEndbr64;
  uint64_t jump_at = has_endbr ? 4 : 0;
  if (value_at<uint8_t>(code, jump_at) == kBnd) ++jump_at;
  if (address % 8 != 0 || value_at<uint16_t>(code, jump_at) != 0x25ff) return std::nullopt;
  const bool is_lazy = value_at<uint8_t>(code, jump_at + 6) == kPush;
  return Stub{address + jump_at + 6 + value_at<int32_t>(code, jump_at + 2),
              has_endbr || is_lazy ? 16U : 8U};
}

// With no default, the compiler asks for the case of a new architecture.
std::optional<Stub> decode_stub(const binaries::ElfFile& file, uint64_t address) {
  switch (file.identity().arch) {
    case arch::Arch::kRiscv64:
      return decode_riscv64(file.bytes_at(address), address);
    case arch::Arch::kAarch64:
      return decode_aarch64(file.bytes_at(address), address);
    case arch::Arch::kArmv7:
      return decode_armv7(file.bytes_at(address), address);
    case arch::Arch::kX86_64:
      return decode_x86_64(file.bytes_at(address), address);
    case arch::Arch::kUnknown:
      break;
  }
  return std::nullopt;
}

uint64_t resolver_of(const GElf_Rela& relocation, const binaries::ElfFile& code) {
  const arch::ArchInfo& arch = arch::arch_info(code.identity().arch);
  if (arch.relocations_have_addends) return relocation.r_addend + code.moved_by();
  const auto slot = code.bytes_at(relocation.r_offset + code.moved_by());
  return arch.code_at(value_at<uint32_t>(slot, 0) + code.moved_by());
}

}  // namespace

PltStubs::PltStubs(const binaries::ElfFile& code, const SymbolTable& symbols)
    : code_(code), sections_(binaries::sections_of(code.elf())) {
  const DynamicTables dynamic(code);
  const uint32_t irelative = arch::arch_info(code.identity().arch).irelative_relocation;
  const auto add = [&](const std::vector<GElf_Rela>& relocations) {
    for (const GElf_Rela& relocation : relocations) {
      const uint64_t slot = relocation.r_offset + code.moved_by();
      if (const uint32_t index = GELF_R_SYM(relocation.r_info); index != 0) {
        names_by_slot_[slot] = dynamic.symbol_name(index);
      } else if (GELF_R_TYPE(relocation.r_info) == irelative) {
        const uint64_t resolver = resolver_of(relocation, code);
        const FunctionSymbol* symbol = symbols.find(resolver);
        if (symbol != nullptr && symbol->address == resolver) names_by_slot_[slot] = symbol->name;
      }
    }
  };
  add(dynamic.plt_relocations());
  // For static programs, and for the stubs of .plt.got, whose slots are ordinary ones.
  for (const binaries::Section& section : sections_) {
    const uint32_t type = section.header.sh_type;
    if ((type == SHT_RELA || type == SHT_REL) && (section.header.sh_flags & SHF_ALLOC) != 0) {
      add(relocations_in(elf_getdata(section.handle, nullptr)));
    }
  }
}

std::string_view PltStubs::target_at(uint64_t address) const {
  // A tail call compiled with -fno-plt looks just like a stub.
  if (std::ranges::any_of(sections_, [&](const binaries::Section& section) {
        return section.is_code() && section.contains(address) &&
               section.name.find("plt") == std::string_view::npos;
      })) {
    return {};
  }
  for (uint64_t back = address % 4; back < kMaxStubBytes && back <= address; back += 4) {
    const auto stub = decode_stub(code_, address - back);
    if (!stub || back >= stub->bytes) continue;
    const auto name = names_by_slot_.find(stub->slot);
    if (name != names_by_slot_.end()) return name->second;
  }
  return {};
}

}  // namespace flame::host::symbolize
