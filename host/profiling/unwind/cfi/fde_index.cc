#include "host/profiling/unwind/cfi/fde_index.h"

#include <dwarf.h>
#include <elfutils/libdw.h>

#include <algorithm>
#include <boost/unordered/unordered_flat_map.hpp>
#include <string_view>

namespace flame::host::unwind {
namespace {

// Functions of one section follow each other, but for alignment.
constexpr uint64_t kMaxPaddingBytes = 64;

// 0 for the encodings of variable length, which no toolchain uses here.
size_t bytes_of(uint8_t encoding, uint8_t word_bytes) {
  switch (encoding & 7) {
    case DW_EH_PE_absptr:
      return word_bytes;
    case DW_EH_PE_udata4:
      return 4;
    case DW_EH_PE_udata8:
      return 8;
    default:
      return 0;
  }
}

uint8_t pointer_encoding(const Dwarf_CIE& cie, uint8_t word_bytes) {
  const Bytes data(cie.augmentation_data, cie.augmentation_data_size);
  size_t at = 0;
  for (const char letter : std::string_view(cie.augmentation)) {
    if (at >= data.size()) break;
    if (letter == 'R') return data[at];
    if (letter == 'P') at += 1 + bytes_of(data[at], word_bytes);
    if (letter == 'L') ++at;
  }
  return DW_EH_PE_absptr;
}

struct Fde {
  AddressRange code;
  size_t length_offset = 0;  // In the section.
  size_t length_bytes = 0;
};

std::vector<Fde> read_fdes(Bytes bytes, uint64_t address, uint8_t word_bytes, bool is_eh_frame) {
  unsigned char identity[EI_NIDENT] = {};
  identity[EI_CLASS] = word_bytes == 4 ? ELFCLASS32 : ELFCLASS64;
  identity[EI_DATA] = ELFDATA2LSB;
  Elf_Data data{.d_buf = const_cast<uint8_t*>(bytes.data()), .d_size = bytes.size()};
  boost::unordered_flat_map<Dwarf_Off, uint8_t> encodings;
  const auto encoding_of = [&](Dwarf_Off cie) {
    const auto [known, is_new] = encodings.try_emplace(cie, DW_EH_PE_omit);
    Dwarf_CFI_Entry entry;
    Dwarf_Off next = 0;
    if (is_new && dwarf_next_cfi(identity, &data, is_eh_frame, cie, &next, &entry) == 0 &&
        dwarf_cfi_cie_p(&entry)) {
      known->second = pointer_encoding(entry.cie, word_bytes);
    }
    return known->second;
  };

  std::vector<Fde> fdes;
  for (Dwarf_Off offset = 0, next = 0; offset < bytes.size(); offset = next) {
    Dwarf_CFI_Entry entry;
    const int status = dwarf_next_cfi(identity, &data, is_eh_frame, offset, &next, &entry);
    if (status > 0 || next <= offset) break;
    if (status < 0 || dwarf_cfi_cie_p(&entry)) continue;
    const uint8_t encoding = encoding_of(entry.fde.CIE_pointer);
    const size_t size = bytes_of(encoding, word_bytes);
    const Bytes fields(entry.fde.start, entry.fde.end);
    if (size == 0 || fields.size() < 2 * size) continue;
    const size_t at = fields.data() - bytes.data();
    uint64_t start = read_integer(fields, size);
    if ((encoding & DW_EH_PE_signed) != 0) start = sign_extend(start, static_cast<int>(8 * size));
    if ((encoding & 0x70) == DW_EH_PE_pcrel) start += address + at;
    if (word_bytes == 4) start = static_cast<uint32_t>(start);
    fdes.push_back({{start, start + read_integer(fields.subspan(size), size)}, at + size, size});
  }
  return fdes;
}

}  // namespace

FdeIndex FdeIndex::of_eh_frame(Bytes bytes, uint64_t address, uint8_t word_bytes) {
  FdeIndex index;
  for (const Fde& fde : read_fdes(bytes, address, word_bytes, true)) {
    if (fde.code.start < fde.code.end) index.ranges_.push_back(fde.code);
  }
  std::ranges::sort(index.ranges_, {}, &AddressRange::start);
  return index;
}

FdeIndex FdeIndex::of_debug_frame(std::span<uint8_t> bytes, std::span<const AddressRange> text,
                                  uint8_t word_bytes) {
  FdeIndex index;
  std::optional<uint64_t> dropped_until;
  for (const Fde& fde : read_fdes(bytes, 0, word_bytes, false)) {
    const auto holds_it = [&](const AddressRange& range) {
      return range.contains(fde.code.start) && fde.code.end <= range.end;
    };
    // gold gives each function of a dropped section its offset there, which can reach the text.
    const bool follows_dropped =
        dropped_until && fde.code.start - *dropped_until < kMaxPaddingBytes;
    if (fde.code.start != 0 && !follows_dropped && std::ranges::any_of(text, holds_it)) {
      if (fde.code.start < fde.code.end) index.ranges_.push_back(fde.code);
      dropped_until.reset();
    } else {
      std::ranges::fill(bytes.subspan(fde.length_offset, fde.length_bytes), 0);
      dropped_until = fde.code.end;
    }
  }
  std::ranges::sort(index.ranges_, {}, &AddressRange::start);
  return index;
}

std::optional<AddressRange> FdeIndex::find(uint64_t address) const {
  const auto next = std::ranges::upper_bound(ranges_, address, {}, &AddressRange::start);
  if (next == ranges_.begin() || !(next - 1)->contains(address)) return std::nullopt;
  return *(next - 1);
}

uint64_t FdeIndex::covered_bytes() const {
  uint64_t bytes = 0;
  for (const AddressRange& range : ranges_) bytes += range.end - range.start;
  return bytes;
}

AddressRange FdeIndex::gap_around(uint64_t address) const {
  const auto next = std::ranges::upper_bound(ranges_, address, {}, &AddressRange::start);
  return {next == ranges_.begin() ? 0 : (next - 1)->end,
          next == ranges_.end() ? UINT64_MAX : next->start};
}

}  // namespace flame::host::unwind
