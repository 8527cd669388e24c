#include "host/profiling/symbolize/split_ranges.h"

#include "host/profiling/symbolize/dwarf_entries.h"
#include "host/profiling/symbolize/dwarf_numbers.h"

namespace flame::host::symbolize {
namespace {

std::string_view bytes_from(std::string_view bytes, uint64_t offset) {
  return bytes.substr(std::min<uint64_t>(offset, bytes.size()));
}

// 0 beyond the end, which is the address of no code.
uint64_t table_entry(std::string_view table, uint64_t index, size_t entry_bytes) {
  base::ByteReader in(table);
  in.bytes(index, entry_bytes);
  return take_number(in, entry_bytes);
}

}  // namespace

SplitRanges::SplitRanges(Dwarf_Die skeleton, const Tables& tables,
                         const binaries::SplitSections& unit)
    : unit_(unit) {
  dwarf_cu_info(skeleton.cu, &version_, nullptr, nullptr, nullptr, nullptr, &address_bytes_,
                &offset_bytes_);
  dwarf_lowpc(&skeleton, &base_);
  const auto first_address =
      number_of(skeleton, version_ >= 5 ? DW_AT_addr_base : DW_AT_GNU_addr_base);
  if (first_address) tables_.addresses = bytes_from(tables.addresses, *first_address);
  tables_.ranges =
      bytes_from(tables.ranges, number_of(skeleton, DW_AT_GNU_ranges_base).value_or(0));
}

base::ByteReader SplitRanges::value_of(const Dwarf_Attribute& attribute) const {
  const auto* value = reinterpret_cast<const char*>(attribute.valp);
  return base::ByteReader(bytes_from(unit_.info, value - unit_.info.data()));
}

uint64_t SplitRanges::address_at(uint64_t index) const {
  return table_entry(tables_.addresses, index, address_bytes_);
}

std::optional<uint64_t> SplitRanges::address_in(const Dwarf_Attribute& attribute) const {
  base::ByteReader value = value_of(attribute);
  if (attribute.form == DW_FORM_addrx || attribute.form == DW_FORM_GNU_addr_index) {
    return address_at(take_leb128(value));
  }
  if (attribute.form < DW_FORM_addrx1 || attribute.form > DW_FORM_addrx4) return std::nullopt;
  return address_at(take_number(value, attribute.form - DW_FORM_addrx1 + 1));
}

std::vector<AddressRange> SplitRanges::read_dwarf4_list(uint64_t offset, size_t& budget) const {
  const uint64_t new_base_mark = address_bytes_ == 4 ? UINT32_MAX : UINT64_MAX;
  std::vector<AddressRange> ranges;
  base::ByteReader in(bytes_from(tables_.ranges, offset));
  for (uint64_t base = base_; budget > 0; --budget) {
    const uint64_t begin = take_number(in, address_bytes_);
    const uint64_t end = take_number(in, address_bytes_);
    if (begin == 0 && end == 0) break;
    if (begin == new_base_mark) {
      base = end;
    } else {
      ranges.push_back({base + begin, base + end});
    }
  }
  return ranges;
}

// DWARF 5, section 2.17.3, less the kinds that need a relocation, which a .dwo file cannot have.
std::vector<AddressRange> SplitRanges::read_dwarf5_list(uint64_t offset, size_t& budget) const {
  std::vector<AddressRange> ranges;
  base::ByteReader in(bytes_from(unit_.range_lists, offset));
  for (uint64_t base = base_; budget > 0; --budget) {
    const auto kind = in.take<uint8_t>();
    const uint64_t first = take_leb128(in);
    if (kind == DW_RLE_base_addressx) {
      base = address_at(first);
    } else if (kind == DW_RLE_offset_pair) {
      ranges.push_back({base + first, base + take_leb128(in)});
    } else if (kind == DW_RLE_startx_length) {
      ranges.push_back({address_at(first), address_at(first) + take_leb128(in)});
    } else if (kind == DW_RLE_startx_endx) {
      ranges.push_back({address_at(first), address_at(take_leb128(in))});
    } else {
      break;
    }
  }
  return ranges;
}

std::vector<AddressRange> SplitRanges::ranges_of(Dwarf_Die entry, size_t& budget) const {
  Dwarf_Attribute attribute;
  if (dwarf_attr(&entry, DW_AT_ranges, &attribute) != nullptr) {
    base::ByteReader value = value_of(attribute);
    if (version_ < 5) return read_dwarf4_list(take_number(value, offset_bytes_), budget);
    if (attribute.form != DW_FORM_rnglistx) {
      return read_dwarf5_list(take_number(value, offset_bytes_), budget);
    }
    // The header is followed by the offset of each list, counted from there.
    const uint64_t header_bytes = offset_bytes_ == 8 ? 20 : 12;
    const std::string_view offsets = bytes_from(unit_.range_lists, header_bytes);
    return read_dwarf5_list(header_bytes + table_entry(offsets, take_leb128(value), offset_bytes_),
                            budget);
  }
  if (dwarf_attr(&entry, DW_AT_low_pc, &attribute) == nullptr) return {};
  const std::optional<uint64_t> begin = address_in(attribute);
  if (!begin || dwarf_attr(&entry, DW_AT_high_pc, &attribute) == nullptr) return {};
  if (const auto end = address_in(attribute)) return {{*begin, *end}};
  return {{*begin, *begin + number_of(entry, DW_AT_high_pc).value_or(0)}};
}

}  // namespace flame::host::symbolize
